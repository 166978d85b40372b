import type { Command } from "commander";
import type {
  Cause,
  Check,
  Explained,
  Explanation,
  RequestExplained,
  RulesExplained,
} from "../../audit/explain/shapes.js";
import { terminalText } from "../../system/terminal-text.js";
import { usageError } from "../io/errors.js";
import { act, addCommand } from "../session.js";

const ruleLinesShownMax = 60;
const margin = " ".repeat(20);

function row(mark: string, name: string, text: string): string {
  return `  ${mark.padEnd(6)}${name.padEnd(12)}${text}`;
}

function causeLine({ position, at, story }: Cause): string {
  return `@${position} ${at} ${story}`;
}

function checkLines({ name, passed, detail, causes }: Check): string[] {
  return [row(passed ? "pass" : "FAIL", name, detail), ...causes.map((cause) => `${margin}  ${causeLine(cause)}`)];
}

/** The bar keeps a rule's text from passing for a line of the explanation. */
function rulesLines({ detail, note, applied, text }: RulesExplained): string[] {
  const lines = text?.trimEnd().replaceAll("\t", "  ").split(/\r?\n/) ?? [];
  return [
    row("", "rules", note === undefined ? detail : `${detail}: ${JSON.stringify(note)}`),
    ...(applied ? [`${margin}  ${causeLine(applied)}`] : []),
    ...lines.slice(0, ruleLinesShownMax).map((line) => `${margin}  | ${line}`),
    ...(lines.length > ruleLinesShownMax ? [`${margin}  (--json has all ${lines.length} lines)`] : []),
  ];
}

function requestLines(request: RequestExplained): string[] {
  const { position, kind, name, sandbox, env, file, checks, proposal, rules, verdict, reason, charge } = request;
  return [
    "",
    `Request @${position}: the ${kind} ${name}${sandbox ? `, as ${env ?? `the file ${file}`} in the sandbox ${sandbox}` : ""}`,
    ...checks.flatMap(checkLines),
    ...(proposal ? [row("", "proposal", proposal === "allow" ? proposal : `refuse (${proposal})`)] : []),
    ...(rules ? rulesLines(rules) : []),
    row("", "verdict", reason ? `${reason === "approval_required" ? "hold" : verdict} (${reason})` : verdict),
    row("", "charge", charge ? `1, making ${charge.spent} of ${charge.budget} (@${charge.position})` : "none"),
  ];
}

/** The fix comes last, where the eye is once a long answer has scrolled by. */
function decisionLines(rid: string, decision: Explanation): string[] {
  const { verdict, reason, summary, position, unrecorded, at, checks, requests, outcome, fixes } = decision;
  return [
    `${verdict === "allow" ? "Allowed" : reason === "approval_required" ? "Held" : `Refused (${reason})`}: ${summary}`,
    `${unrecorded ? "(no event)" : `@${position}`} ${at} ${rid}`,
    "",
    ...checks.flatMap(checkLines),
    ...requests.flatMap(requestLines),
    "",
    ...(decision.approvals ? outcome : [outcome.join(" ")]),
    ...(fixes.length > 0 ? ["", decision.approvals ? "What to do next:" : "To fix it:"] : []),
    ...fixes.flatMap(({ text, command }) => [`  ${text}`, ...(command ? [`    ${command}`] : [])]),
  ];
}

function linesOf({ rid, items, omitted, events }: Explained): string[] {
  if (items.length === 0) return ["No decision was made here. The ledger holds:", ...events.map(causeLine)];
  return [
    ...items.flatMap((decision, index) => [
      ...(index > 0 ? ["", "-".repeat(20)] : []),
      ...decisionLines(rid, decision),
    ]),
    ...(omitted > 0 ? ["", `${omitted} more decisions are left out. For their positions: txco trace ${rid}`] : []),
  ];
}

export function explainCommand(audit: Command): void {
  const description = "say why one request was allowed, held or refused, and what to do next";
  addCommand(audit, "explain <rid|@position|approval>", description, "txco audit explain @412").action(
    act(async (session, _options, given: string) => {
      // A refusal prints the id at the end of a sentence, and a copy may take the full stop along.
      const [, rid, approval, position] =
        /^(?:(rid_[A-Za-z0-9]+)|(apr_[A-Za-z0-9]+)|@?(\d{1,15}))\.?$/.exec(given.trim()) ?? [];
      if ((rid ?? approval ?? position) === undefined) {
        throw usageError(
          "name a request id (rid_…) or a position (@412); `txco trace --verdict refuse` lists both. An approval's id (apr_…) will do too",
        );
      }
      const explained = await session.client.call(
        "audit/explain",
        rid ? { rid } : approval ? { approval } : { position: Number(position) },
      );
      if (session.json) session.record(explained);
      else console.log(linesOf(explained).map(terminalText).join("\n"));
    }),
  );
}
