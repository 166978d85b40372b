import type { ExposureAnswer, Received } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { combined, type HandoverTest, nobody, type ReceiptRow, type Tally } from "../index/handovers.js";
import { resourcesIn } from "../index/profiles.js";
import { secretLabel } from "../story/line.js";
import {
  chosen,
  currentVersion,
  fits,
  type GrantChoice,
  holdingKey,
  holdingOf,
  inKeyOrder,
  listedLiveGrantsMax,
  liveGrant,
  liveGrantKeys,
  standingDuring,
  versionRow,
} from "./lookups.js";
import { handoversOf, receiptsOfProfiles, refuseUnknown, type Subjects, termsOf } from "./subjects.js";
import { occurrencesOf, type Period, periodOf, standpointOf, type When } from "./when.js";

/** At most one subject. With none, the suspect is the whole tenant. */
export type ExposureParams = Omit<Subjects, "rid" | "capability"> & When;

type Handed = ReceiptRow & Tally;

/** The run grants under suspicion, descendants included, and the hand-overs that they account for. */
function suspectsOf(index: AuditIndex, params: ExposureParams): { choice: GrantChoice; passes: HandoverTest } {
  const { run, grant, secret } = params;
  const [subject] = termsOf(params);
  if (subject === undefined) return { choice: undefined, passes: () => true };
  if (run !== undefined || grant !== undefined) {
    const among = run === undefined ? index.grants.family("id", grant as string) : index.grants.family("run", run);
    const keys = new Set(among);
    return { choice: { column: "key", among }, passes: (_receipt, key) => keys.has(key) };
  }
  const choice = { column: "profile" as const, among: index.profiles.withTerm(subject) };
  if (secret !== undefined) return { choice, passes: handoversOf(index, { secret }) };
  const receipts = receiptsOfProfiles(index, choice.among);
  return { choice, passes: (receipt) => receipts.has(receipt) };
}

/** The hand-overs of each secret version or capability, in order of name, scope and version. */
function grouped(handed: readonly Handed[]): [Handed, ...Handed[]][] {
  const groups = new Map<string, [Handed, ...Handed[]]>();
  for (const each of handed) {
    const key = `${each.name} ${each.scope} ${String(each.version).padStart(16, "0")}`;
    if (groups.get(key)?.push(each) === undefined) groups.set(key, [each]);
  }
  return inKeyOrder(groups);
}

function totalOf(group: readonly Handed[]): Tally {
  return group.reduce<Tally | undefined>(combined, undefined) as Tally;
}

function principalsOf(index: AuditIndex, handed: readonly Handed[]): string[] {
  const holders = handed.filter(({ profile }) => profile !== nobody);
  return [...new Set(holders.map(({ profile }) => index.profiles.get(profile).principal))].sort();
}

function reachable(
  index: AuditIndex,
  params: ExposureParams,
  { stretch }: Period,
  choice: GrantChoice,
  handed: readonly Handed[],
): ExposureAnswer["reachable"] {
  if (stretch.last < stretch.first) return [];
  const found = new Map<string, ExposureAnswer["reachable"][number]>();
  // A grant that the period's first event ended was live when the period began.
  const lived = { first: stretch.first - 1, last: stretch.last };
  if ((params.run ?? params.grant ?? params.credential) === undefined) {
    for (const { principal, kind, name } of standingDuring(index, lived, params)) {
      found.set(holdingKey({ principal, kind, name }), { principal, kind, name, through: "standing_grant" });
    }
  }
  const { where, among } = chosen(choice);
  const text = `SELECT DISTINCT profile FROM grants WHERE ended > :first AND minted <= :last AND ${where}`;
  for (const profile of index.sql.values<number>(text, { ...lived, among })) {
    const { principal, sandboxes } = index.profiles.get(profile);
    for (const holding of resourcesIn(sandboxes).map((resource) => ({ principal, ...resource }))) {
      if (fits(holding, { secret: params.secret }))
        found.set(holdingKey(holding), { ...holding, through: "run_grant" });
    }
  }
  for (const each of handed) if (each.profile !== nobody) found.delete(holdingKey(holdingOf(index, each)));
  return inKeyOrder(found);
}

/** `since` holds the suspects' hand-overs from the start of the period up to the head, past its end. */
function rotation(
  index: AuditIndex,
  { secret }: ExposureParams,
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
    const held = new Set(principalsOf(index, group));
    const takers = principalsOf(index, later.get(versionKey(current)) ?? []);
    const again = takers.filter((principal) => secret === undefined || held.has(principal));
    if (again.length === 0) continue;
    warn(
      "received_replacement",
      `${again.join(", ")} also received ${replacement}; end that access, then rotate again`,
    );
  }
  return { rotate: inKeyOrder(rotate), warnings: inKeyOrder(warnings) };
}

/** What a suspect received in a period, what else it could have, what is still live, and what must be rotated. */
export function exposure(index: AuditIndex, params: ExposureParams, now = index.stamps.latest): ExposureAnswer {
  const period = periodOf(index, params, now);
  refuseUnknown(index, params);
  const { stretch, head } = period;
  const { choice, passes } = suspectsOf(index, params);
  const handed = index.handovers.tally(stretch, passes);
  const afterwards = index.handovers.tally({ first: stretch.last + 1, last: head }, passes);
  const isSecret = ({ kind }: Handed): boolean => kind !== "capability_call";
  const secrets = handed.filter(isSecret);

  const items = grouped(secrets).map((group): Received => {
    const [{ name: secret, scope, version }] = group;
    const rotate = versionRow(index, group[0]).retired > head;
    const principals = principalsOf(index, group);
    return { secret, scope, version, rotate, principals, ...occurrencesOf(index, totalOf(group)) };
  });
  const calls = grouped(handed.filter((each) => !isSecret(each)));
  const live = liveGrantKeys(index, period, choice);
  return {
    ...standpointOf(period, head),
    count: items.length,
    items,
    called: calls.map((group) => ({ capability: group[0].name, ...occurrencesOf(index, totalOf(group)) })),
    reachable: reachable(index, params, period, choice, handed),
    live_run_grant_count: live.length,
    live_run_grants: live.slice(0, listedLiveGrantsMax).map(({ key }) => liveGrant(index, key, period)),
    ...rotation(index, params, head, secrets, [...secrets, ...afterwards.filter(isSecret)]),
  };
}
