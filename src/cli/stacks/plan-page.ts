import type { OpResult } from "../../server/api.js";
import { terminalText } from "../../system/terminal-text.js";
import { plural } from "../../wording/counts.js";

export type Plan = OpResult<"stack/plan">;
type Change = Plan["changes"][number];

/** GitHub takes a comment of at most 65,536 characters. */
const markdownCharsMax = 60_000;

interface Section {
  readonly title: string;
  readonly sign: "+" | "-" | "!" | "~";
  readonly lines: readonly string[];
  /** It only spells out what the sections above have said. */
  readonly detail?: boolean;
}

const widening: readonly Change["action"][] = [
  "lift_approval",
  "gain",
  "add_role",
  "add_editor",
  "add_issuer",
  "add_route",
  "move_principal",
];
const narrowing: readonly Change["action"][] = [
  "require_approval",
  "lose",
  "remove_role",
  "remove_editor",
  "remove_issuer",
  "remove_route",
];
const ofPrincipals: readonly Change["action"][] = ["create_principal", "grant", "revoke"];
const ofRetention: readonly Change["action"][] = ["set_retention"];
const ofWitnesses: readonly Change["action"][] = ["add_witness", "remove_witness", "change_witness"];
const ofFiles: readonly Change["action"][] = ["add_stack", "change_stack", "remove_stack"];

function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${plural(count, noun)}`;
}

function refusalInWords({ count, secret, verb, who, principal, last_at, why }: Plan["refused"][number]): string {
  const whose = who === undefined ? principal : `${who} as ${principal}`;
  const when = last_at === undefined ? "" : `, ${count > 1 ? "the last " : ""}on ${last_at.slice(0, 10)}`;
  return `${counted(count, verb ?? "release")} of ${secret} ${verb ? "by" : "to"} ${whose}${when}: ${why}`;
}

function stopped(releases: Plan["refused"]): string {
  return releases.some(({ held }) => held) ? "refused or held" : "refused";
}

/** What a reviewer must not miss comes first. */
function sectionsOf({ changes, refused, warnings, notes }: Plan): Section[] {
  const texts = (wanted: (change: Change) => boolean): string[] => changes.filter(wanted).map(({ text }) => text);
  const doing = (actions: readonly Change["action"][]): string[] =>
    texts(({ action, drift }) => drift === undefined && actions.includes(action));
  const named = [widening, narrowing, ofPrincipals, ofRetention, ofWitnesses, ofFiles].flat();
  const sections: Section[] = [
    {
      title: "Drift: undoes what was tightened by hand, so it needs --overwrite-drift",
      sign: "!",
      lines: texts(({ drift }) => drift === "tightened"),
    },
    { title: "Who gains access", sign: "+", lines: doing(widening) },
    { title: "Who loses access", sign: "-", lines: doing(narrowing) },
    { title: `Releases that it would have ${stopped(refused)}`, sign: "!", lines: refused.map(refusalInWords) },
    { title: "Drift: undoes what was loosened by hand", sign: "!", lines: texts(({ drift }) => drift === "loosened") },
    { title: "Warnings", sign: "!", lines: warnings },
    { title: "Retention", sign: "~", lines: doing(ofRetention) },
    {
      title: "Terms of access",
      sign: "~",
      lines: texts(({ action, drift }) => drift === undefined && !named.includes(action)),
    },
    { title: "Witnesses", sign: "~", lines: doing(ofWitnesses) },
    { title: "Principals and their standing grants", sign: "~", lines: doing(ofPrincipals), detail: true },
    { title: "Files", sign: "~", lines: [...doing(ofFiles), ...notes], detail: true },
  ];
  return sections.filter(({ lines }) => lines.length > 0);
}

function summaryOf({ changes, would_refuse, unknown, days, refused: releases }: Plan): string {
  if (changes.length === 0) return "No changes.";
  const refused = would_refuse === 0 ? "none of the releases" : counted(would_refuse, "release");
  const past =
    unknown === 0
      ? `It would have ${stopped(releases)} ${refused} of the last ${days} days.`
      : `Of the last ${days} days' releases, it would have ${stopped(releases)} ${would_refuse.toLocaleString("en")}, and ` +
        `${unknown.toLocaleString("en")} could not be judged.`;
  return `${counted(changes.length, "change")}. ${past}`;
}

export function planAsText(plan: Plan): string {
  const blocks = sectionsOf(plan).map(({ title, sign, lines }) =>
    [title, ...lines.map((line) => `  ${sign} ${terminalText(line)}`)].join("\n"),
  );
  return `${[...blocks, summaryOf(plan)].join("\n\n")}\n`;
}

/** Text that makes no markup, link or mention. An underscore inside a word makes none, so names stay as they are. */
function markdownText(text: string): string {
  return terminalText(text)
    .replace(/[\\`*[\]<>|~&$!#]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|^[+-]|(?<=^\d+)[.)]/g, "\\$&")
    .replace(/(?<!\w)@|#(?=\d)|:(?=\/\/)|www(?=\.)/g, "$&<!-- -->");
}

/** A comment for a pull request. When it would be too long, each section keeps its share and says what it left out. */
export function planAsMarkdown(plan: Plan, tenant: string): string {
  const sections = sectionsOf(plan);
  let room = markdownCharsMax;
  const blocks = sections.map(({ title, lines, detail }, index) => {
    const items = lines.map((line) => `- ${markdownText(line)}\n`);
    const share = room / (index === sections.length - 1 ? 1 : 2);
    let size = 0;
    const shown = items.filter((item) => {
      size += item.length;
      return size <= share;
    });
    room -= shown.join("").length;
    const rest = items.length - shown.length;
    const list = shown.join("") + (rest === 0 ? "" : `- **and ${rest} more**, which \`txco plan\` lists\n`);
    return detail
      ? `<details><summary>${title} (${lines.length})</summary>\n\n${list}\n</details>\n`
      : `### ${title}\n\n${list}`;
  });
  return [`## Access plan for ${markdownText(tenant)}\n`, `**${summaryOf(plan)}**\n`, ...blocks].join("\n");
}
