import type { ExposureAnswer } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { type Handed, nobody } from "../index/handovers.js";
import { union } from "../index/hands.js";
import { secretLabel } from "../story/line.js";
import { groupedBy, inKeyOrder } from "./collections.js";
import { currentVersion } from "./lookups.js";
import { isKnownEqual, type Values, type VersionName, whyNotComparable } from "./values.js";

/** The hand-overs of each secret version or capability, in order of name, scope and version. */
export function groupedByVersion(handed: readonly Handed[]): [Handed, ...Handed[]][] {
  return groupedBy(handed, ({ name, scope, version }) => `${name} ${scope} ${String(version).padStart(16, "0")}`);
}

export function principalsOf(handed: readonly Handed[]): string[] {
  const holders = handed.filter(({ profile }) => profile !== nobody);
  return union(holders.map(({ principal }) => principal));
}

export interface Suspicion {
  /** Set where a secret is the subject. */
  readonly secret: string | undefined;
  readonly head: number;
  /** The suspects' hand-overs of secrets in the period, and from its end up to the head. */
  readonly handed: readonly Handed[];
  readonly afterwards: readonly Handed[];
  /** The versions that the suspect set. */
  readonly stored: readonly VersionName[];
}

function knownVersions({ handed, stored }: Suspicion): VersionName[] {
  return [...groupedByVersion(handed).map(([first]) => first), ...stored];
}

type Warning = ExposureAnswer["warnings"][number];

function versionKey({ name, scope, version }: VersionName): string {
  return `${name} ${scope} ${version}`;
}

function warning({ name, scope, version }: VersionName, kind: Warning["kind"], message: string): Warning {
  return { secret: name, scope, version, kind, message };
}

function* valuesStillInUse(values: Values, suspicion: Suspicion): Generator<Warning> {
  for (const old of knownVersions(suspicion)) {
    const fate = values.fateOf(old);
    for (const current of [...fate.toRotate, ...fate.doubtful]) {
      if (current.stored === fate.version.stored) continue;
      const label = secretLabel(current);
      yield isKnownEqual(fate, current)
        ? warning(current, "same_value", `${label} has the same value as ${secretLabel(old)}; rotate it to a new one`)
        : warning(current, "not_comparable", `${label} may have the value of ${secretLabel(old)}: ${whyNotComparable}`);
    }
  }
}

/** Whoever was handed the subject's value under another name is not in the answer. */
function* otherNames({ sql }: AuditIndex, values: Values, { secret, head }: Suspicion): Generator<Warning> {
  if (secret === undefined) return;
  for (const own of sql.rows<VersionName>("SELECT * FROM versions WHERE name = ? AND stored <= ?", secret, head)) {
    for (const other of values.fateOf(own).equal.filter(({ name }) => name !== secret)) {
      const message = `${secretLabel(other)} has the same value as ${secretLabel(own)}; ask about ${other.name} too`;
      yield warning(other, "same_value", message);
    }
  }
}

function* replacementsReceived(index: AuditIndex, { secret, head, handed, afterwards }: Suspicion): Generator<Warning> {
  const since = new Map(groupedByVersion([...handed, ...afterwards]).map((group) => [versionKey(group[0]), group]));
  for (const group of groupedByVersion(handed)) {
    const [old] = group;
    const current = currentVersion(index, old, head);
    if (current === undefined || current.version === old.version) continue;
    // Where a secret is the subject, the suspects are those who held its old version.
    const held = new Set(principalsOf(group));
    const takers = principalsOf(since.get(versionKey(current)) ?? []);
    const again = takers.filter((principal) => secret === undefined || held.has(principal));
    if (again.length === 0) continue;
    const replacement = `${secretLabel(current)}, which replaced v${old.version}`;
    const next = `${secret === undefined ? "" : "if the leak came from there, "}end that access, then rotate again`;
    yield warning(current, "received_replacement", `${again.join(", ")} also received ${replacement}; ${next}`);
  }
}

export function rotation(
  index: AuditIndex,
  values: Values,
  suspicion: Suspicion,
): Pick<ExposureAnswer, "rotate" | "warnings"> {
  const toRotate = knownVersions(suspicion).flatMap((old) => values.fateOf(old).toRotate);
  const rotate = new Map(
    toRotate.map((row) => [versionKey(row), { secret: row.name, scope: row.scope, version: row.version }]),
  );
  const warnings = new Map<string, Warning>();
  for (const found of [
    valuesStillInUse(values, suspicion),
    otherNames(index, values, suspicion),
    replacementsReceived(index, suspicion),
  ]) {
    for (const each of found) warnings.set(`${versionKey({ ...each, name: each.secret })} ${each.kind}`, each);
  }
  return { rotate: inKeyOrder(rotate), warnings: inKeyOrder(warnings) };
}
