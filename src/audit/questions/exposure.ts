import { scopeOf } from "../../events/fields.js";
import { appStack } from "../../events/names.js";
import type { ExposureAnswer, Received } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { credentialsIssuedBy, isLiveAt } from "../index/credentials.js";
import type { VersionRow } from "../index/fold-access.js";
import { leaseReference } from "../index/fold-leases.js";
import { type Handed, type HandoverTest, isReceived, nobody, totalOf } from "../index/handovers.js";
import { term } from "../index/postings.js";
import { resourcesIn } from "../index/profiles.js";
import type { PositionRange } from "../index/segments.js";
import { approvalsInExposure } from "./approvals.js";
import { inKeyOrder } from "./collections.js";
import { continuingUses, feedsIn } from "./feeds.js";
import { originsIn } from "./hands.js";
import { HeldSandboxes } from "./held-sandboxes.js";
import { leaseExposure, managersAmong } from "./lease-exposure.js";
import {
  chosen,
  fits,
  type GrantChoice,
  grantsOpenTo,
  grantsStillOpenTo,
  holdingKey,
  holdingOf,
  isOpenTo,
  listedLiveGrantsMax,
  liveGrant,
  liveGrantKeys,
  standingDuring,
} from "./lookups.js";
import { usesAmong, warningOfUse } from "./network-uses.js";
import { reachOf } from "./reach.js";
import { groupedByVersion, principalsOf, rotation } from "./rotation.js";
import { handoversOf, handoversOfParty, named, type Party, partyOf, refuseUnknown, type Subjects } from "./subjects.js";
import { unattributedUses } from "./unattributed.js";
import { Values } from "./values.js";
import { momentOf, occurrencesOf, type Period, periodOf, refuseIfNotBegun, standpointOf, type When } from "./when.js";

/** At most one subject, which `stack` may narrow. With none, the suspect is the whole tenant. */
export type ExposureParams = Omit<Subjects, "rid" | "capability"> & When;

/** Where a secret or a source is the subject, its party is the run grants that name it. */
export function suspectsOf(index: AuditIndex, params: ExposureParams): { party?: Party; passes: HandoverTest } {
  // The stack comes last among the subjects, so it is the suspect only where it is alone.
  const [subject, stack] = named(params);
  if (subject === undefined) return { passes: () => true };
  const party = partyOf(index, ...subject);
  const own = handoversOfParty(index, party);
  if ((params.secret ?? params.lease) !== undefined) return { party, passes: handoversOf(index, params) };
  const inStack = stack && handoversOf(index, { stack: params.stack });
  return { party, passes: inStack ? (...handover) => own(...handover) && inStack(...handover) : own };
}

/** Passes the profiles of the stack that narrows the question, if one does. */
function narrowing({ profiles }: AuditIndex, params: ExposureParams): (profile: number) => boolean {
  if (params.stack === undefined || named(params).length === 1) return () => true;
  const keys = new Set(profiles.withTerm(term("stack", params.stack)));
  return (profile) => keys.has(profile);
}

/** Whoever sets a value may know it. */
export function storedBy(
  { sql }: AuditIndex,
  { person, credential, stack }: Subjects,
  range: PositionRange,
): VersionRow[] {
  const [subject] = named({ person, credential });
  const text = "SELECT versions.* FROM setters JOIN versions USING (stored) WHERE term = ? AND stored BETWEEN ? AND ?";
  const versions = subject ? sql.rows<VersionRow>(text, term(...subject), range.first, range.last) : [];
  return versions.filter(({ scope }) => stack === undefined || `${scope}/`.startsWith(`${scopeOf(appStack(stack))}/`));
}

function issuedBy({ sql, stamps }: AuditIndex, person: string | undefined, period: Period): ExposureAnswer["issued"] {
  const issued = person === undefined ? [] : credentialsIssuedBy(sql, person);
  return issued
    .filter((each) => each.issued <= period.range.last && each.person !== person)
    .map((each) => ({
      credential: each.id,
      role: each.role,
      label: each.label,
      at: stamps.textOf(each.issued),
      live: isLiveAt(each, period),
    }));
}

function reachable(
  index: AuditIndex,
  params: ExposureParams,
  { range }: Period,
  choice: GrantChoice,
  handed: readonly Handed[],
): ExposureAnswer["reachable"] {
  if (range.last < range.first) return [];
  const found = new Map<string, ExposureAnswer["reachable"][number]>();
  // A grant that the period's first event ended was live when the period began.
  const lived = { first: range.first - 1, last: range.last };
  if ((params.run ?? params.grant ?? params.rule) === undefined) {
    const isWithinReach =
      (params.person ?? params.credential) === undefined ? () => true : reachOf(index, params, lived);
    for (const row of standingDuring(index, lived, params)) {
      const { principal, kind, name, verb } = row;
      const holding = { principal, kind, name, ...(verb && { verb }), through: "standing_grant" as const };
      if (isOpenTo(params.stack, row) && isWithinReach(row)) found.set(holdingKey(holding), holding);
    }
  }
  const { where, among } = chosen(choice);
  const text = `SELECT DISTINCT profile FROM grants WHERE ended > :first AND minted <= :last AND ${where}`;
  for (const profile of index.sql.values<number>(text, { ...lived, among }).filter(narrowing(index, params))) {
    const { principal, sandboxes } = index.profiles.get(profile);
    for (const resource of resourcesIn(sandboxes)) {
      const holding = { principal, ...resource, through: "run_grant" as const };
      if (fits(holding, { secret: params.secret, lease: params.lease })) found.set(holdingKey(holding), holding);
    }
  }
  for (const each of handed) if (each.profile !== nobody) found.delete(holdingKey(holdingOf(each)));
  const held = new HeldSandboxes(index, range.last);
  return inKeyOrder(found).map((each) => {
    const approval = each.through === "standing_grant" ? held.neededFor(each) : undefined;
    return approval === undefined ? each : { ...each, approval };
  });
}

/** What a suspect received in a period, what else it could have, what is still live, and what must be rotated. */
export function exposure(index: AuditIndex, params: ExposureParams, now = index.stamps.latest): ExposureAnswer {
  const period = periodOf(index, params, now);
  refuseIfNotBegun(index, params, now);
  refuseUnknown(index, params);
  const { range, head } = period;
  const { party, passes } = suspectsOf(index, params);
  const handed = [...continuingUses(index, range, passes), ...index.handovers.tally(range, passes)];
  const afterwards = index.handovers.tally({ first: range.last + 1, last: head }, passes);
  const secrets = handed.filter(isReceived);
  const used = usesAmong(index, handed, params.person);

  const values = new Values(index, head);
  const leased = leaseExposure(index, params, period);
  const items = groupedByVersion([...secrets, ...handed.filter(({ kind }) => kind === "lease")]).map(
    (group): Received => {
      const [{ name: secret, scope, version }] = group;
      const rotate =
        group[0].kind === "lease"
          ? leased.rotate.some((each) => each.secret === secret && each.scope === scope)
          : values.fateOf(group[0]).toRotate.length > 0;
      const principals = principalsOf(group);
      return {
        secret,
        scope,
        version,
        rotate,
        principals,
        feeds: feedsIn(group),
        ...originsIn(index, group, params.person),
        ...occurrencesOf(index, totalOf(group)),
      };
    },
  );
  const calls = groupedByVersion(handed.filter(({ kind }) => kind === "capability_call"));
  const stored = storedBy(index, params, range);
  const rotated = rotation(index, values, {
    secret: params.secret,
    head,
    // No suspect is handed a manager, so it is to be rotated only where it is itself the suspect.
    handed:
      params.secret === undefined ? secrets : [...secrets, ...handed.filter(({ kind }) => kind === "manager_use")],
    stored,
    afterwards: afterwards.filter(isReceived),
  });
  // A suspect's work may run as several principals, and what one of them received, the suspect did.
  const isSuspect = party !== undefined && (params.secret ?? params.lease) === undefined;
  const had = new Set(
    isSuspect
      ? [
          ...handed.map(({ kind, name }) => (kind === "use" ? `${name} use` : name)),
          ...rotated.rotate.map(({ secret }) => secret),
        ]
      : [],
  );
  const withinReach = reachable(index, params, period, party && grantsOpenTo(index, party, range.last), handed);
  const inStack = narrowing(index, params);
  const live = liveGrantKeys(index, period, party && grantsStillOpenTo(index, party, period)).filter(({ profile }) =>
    inStack(profile),
  );
  return {
    ...standpointOf(period, head),
    count: items.length,
    items,
    stored: stored.map((row) => ({
      ...{ secret: row.name, scope: row.scope, version: row.version, rotate: values.fateOf(row).toRotate.length > 0 },
      ...momentOf(index, row.stored),
    })),
    issued: issuedBy(index, params.person, period),
    used,
    leases: leased.leases,
    lease_count: leased.lease_count,
    managers: managersAmong(index, handed),
    ...approvalsInExposure(index, params, period, passes),
    called: calls.map((group) => ({ capability: group[0].name, ...occurrencesOf(index, totalOf(group)) })),
    reachable: withinReach.filter(
      ({ kind, name, verb }) => !had.has(kind === "lease" ? leaseReference(name) : verb ? `${name} ${verb}` : name),
    ),
    live_run_grant_count: live.length,
    live_run_grants: live.slice(0, listedLiveGrantsMax).map(({ key }) => liveGrant(index, key, period)),
    rotate: [...rotated.rotate, ...leased.rotate],
    warnings: [
      ...rotated.warnings,
      ...leased.warnings,
      ...used.map(warningOfUse),
      ...(isSuspect ? unattributedUses(index, range) : []),
    ],
  };
}
