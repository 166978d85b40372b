import type { ExposureAnswer } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { type Handed, nobody } from "../index/handovers.js";
import { secretLabel } from "../story/line.js";
import { currentVersion, inKeyOrder, versionRow } from "./lookups.js";

/** The hand-overs of each secret version or capability, in order of name, scope and version. */
export function grouped(handed: readonly Handed[]): [Handed, ...Handed[]][] {
  const groups = new Map<string, [Handed, ...Handed[]]>();
  for (const each of handed) {
    const key = `${each.name} ${each.scope} ${String(each.version).padStart(16, "0")}`;
    if (groups.get(key)?.push(each) === undefined) groups.set(key, [each]);
  }
  return inKeyOrder(groups);
}

export function principalsOf(handed: readonly Handed[]): string[] {
  const holders = handed.filter(({ profile }) => profile !== nobody);
  return [...new Set(holders.map(({ principal }) => principal))].sort();
}

/** `since` holds the suspects' hand-overs from the start of the period up to the head, past its end. */
export function rotation(
  index: AuditIndex,
  suspectIsSecret: boolean,
  head: number,
  handed: readonly Handed[],
  since: readonly Handed[],
): Pick<ExposureAnswer, "rotate" | "warnings"> {
  const rotate = new Map<string, ExposureAnswer["rotate"][number]>();
  const warnings = new Map<string, ExposureAnswer["warnings"][number]>();
  const versionKey = ({ name, scope, version }: Pick<Handed, "name" | "scope" | "version">): string =>
    `${name} ${scope} ${version}`;
  const later = new Map(grouped(since).map((group) => [versionKey(group[0]), group]));
  for (const group of grouped(handed)) {
    const [old] = group;
    const current = currentVersion(index, old, head);
    if (current === undefined) continue;
    const named = { secret: current.name, scope: current.scope, version: current.version };
    const sameValue = versionRow(index, old).mac === current.mac;
    if (sameValue) rotate.set(versionKey(current), named);
    if (current.version === old.version) continue;
    const warn = (kind: "same_value" | "received_replacement", message: string): unknown =>
      warnings.set(`${versionKey(current)} ${kind}`, { ...named, kind, message });
    const replacement = `${secretLabel(current)}, which replaced v${old.version}`;
    if (sameValue) warn("same_value", `${replacement}, has the same value; rotate it to a new one`);
    // Where a secret is the subject, the suspects are those who held its old version.
    const held = new Set(principalsOf(group));
    const takers = principalsOf(later.get(versionKey(current)) ?? []);
    const again = takers.filter((principal) => !suspectIsSecret || held.has(principal));
    if (again.length === 0) continue;
    const next = `${suspectIsSecret ? "if the leak came from there, " : ""}end that access, then rotate again`;
    warn("received_replacement", `${again.join(", ")} also received ${replacement}; ${next}`);
  }
  return { rotate: inKeyOrder(rotate), warnings: inKeyOrder(warnings) };
}
