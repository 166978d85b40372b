import { terminalText } from "../../system/terminal-text.js";
import type { TracedEvent } from "../story/index.js";
import { cutWithEllipsis } from "./ellipsis.js";

const sentenceCharsMax = 600;
const entities: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };

/** With these three escaped, no text can make a link with a label, or mention anyone. */
function escaped(text: string): string {
  return text.replace(/[&<>]/g, (character) => entities[character] as string);
}

/** A link needs a sign-in, and opening it changes nothing. */
function linkOf({ tenant, type, position, data }: TracedEvent): [path: string, label: string] {
  if (type.startsWith("Approval") && "approval" in data) return [`${tenant}/approvals?id=${data.approval}`, "Review"];
  return [`${tenant}/trace?before=${position + 1}&open=${position}`, "Details"];
}

/** The event's sentence, on one line whatever it quotes, and a link to the console. */
export function slackLine(event: TracedEvent, consoleUrl: string): string {
  const sentence = cutWithEllipsis(terminalText(event.story), sentenceCharsMax);
  const [path, label] = linkOf(event);
  return `${escaped(sentence)} <${escaped(`${consoleUrl}/console/${path}`)}|${label}>`;
}
