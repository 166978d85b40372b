import type { ExposureAnswer, Received } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { type Handed, type HandoverTest, nobody, totalOf } from "../index/handovers.js";
import { type Profile, resourcesIn } from "../index/profiles.js";
import { handsIn } from "./hands.js";
import {
  chosen,
  fits,
  type GrantChoice,
  grantsOpenTo,
  grantsStillOpenTo,
  holdingKey,
  holdingOf,
  inKeyOrder,
  listedLiveGrantsMax,
  liveGrant,
  liveGrantKeys,
  standingDuring,
} from "./lookups.js";
import { grouped, principalsOf, rotation } from "./rotation.js";
import { handoversOf, handoversOfParty, named, type Party, partyOf, refuseUnknown, type Subjects } from "./subjects.js";
import { unattributedUses } from "./unattributed.js";
import { Values } from "./values.js";
import { occurrencesOf, type Period, periodOf, refuseIfNotBegun, standpointOf, type When } from "./when.js";

/** At most one subject. With none, the suspect is the whole tenant. */
export type ExposureParams = Omit<Subjects, "rid" | "capability"> & When;

/** Where a secret is the subject, its party is the run grants that name it. */
export function suspectsOf(index: AuditIndex, params: ExposureParams): { party?: Party; passes: HandoverTest } {
  const [subject] = named(params);
  if (subject === undefined) return { passes: () => true };
  const party = partyOf(index, ...subject);
  return { party, passes: params.secret === undefined ? handoversOfParty(index, party) : handoversOf(index, params) };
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
  if ((params.run ?? params.grant ?? params.credential ?? params.rule) === undefined) {
    for (const { principal, kind, name } of standingDuring(index, lived, params)) {
      found.set(holdingKey({ principal, kind, name }), { principal, kind, name, through: "standing_grant" });
    }
  }
  const { where, among } = chosen(choice);
  const text = `SELECT json FROM profiles WHERE key IN (
                  SELECT profile FROM grants WHERE ended > :first AND minted <= :last AND ${where})`;
  for (const json of index.sql.values<string>(text, { ...lived, among })) {
    const { principal, sandboxes }: Profile = JSON.parse(json);
    for (const { kind, name } of resourcesIn(sandboxes)) {
      const holding = { principal, kind, name, through: "run_grant" as const };
      if (fits(holding, { secret: params.secret })) found.set(holdingKey(holding), holding);
    }
  }
  for (const each of handed) if (each.profile !== nobody) found.delete(holdingKey(holdingOf(each)));
  return inKeyOrder(found);
}

/** What a suspect received in a period, what else it could have, what is still live, and what must be rotated. */
export function exposure(index: AuditIndex, params: ExposureParams, now = index.stamps.latest): ExposureAnswer {
  const period = periodOf(index, params, now);
  refuseIfNotBegun(index, params, now);
  refuseUnknown(index, params);
  const { range, head } = period;
  const { party, passes } = suspectsOf(index, params);
  const handed = index.handovers.tally(range, passes);
  const afterwards = index.handovers.tally({ first: range.last + 1, last: head }, passes);
  const isSecret = ({ kind }: Handed): boolean => kind !== "capability_call";
  const secrets = handed.filter(isSecret);

  const values = new Values(index, head);
  const items = grouped(secrets).map((group): Received => {
    const [{ name: secret, scope, version }] = group;
    const rotate = values.fateOf(group[0]).toRotate.length > 0;
    const principals = principalsOf(group);
    return {
      secret,
      scope,
      version,
      rotate,
      principals,
      ...handsIn(index, group),
      ...occurrencesOf(index, totalOf(group)),
    };
  });
  const calls = grouped(handed.filter((each) => !isSecret(each)));
  const rotated = rotation(index, values, {
    secret: params.secret,
    head,
    handed: secrets,
    afterwards: afterwards.filter(isSecret),
  });
  // A suspect's work may run as several principals, and what one of them received, the suspect did.
  const isSuspect = party !== undefined && params.secret === undefined;
  const had = new Set(
    isSuspect ? [...handed.map(({ name }) => name), ...rotated.rotate.map(({ secret }) => secret)] : [],
  );
  const withinReach = reachable(index, params, period, party && grantsOpenTo(index, party, range.last), handed);
  const live = liveGrantKeys(index, period, party && grantsStillOpenTo(index, party, period));
  return {
    ...standpointOf(period, head),
    count: items.length,
    items,
    called: calls.map((group) => ({ capability: group[0].name, ...occurrencesOf(index, totalOf(group)) })),
    reachable: withinReach.filter(({ name }) => !had.has(name)),
    live_run_grant_count: live.length,
    live_run_grants: live.slice(0, listedLiveGrantsMax).map(({ key }) => liveGrant(index, key, period)),
    rotate: rotated.rotate,
    warnings: [...rotated.warnings, ...(isSuspect ? unattributedUses(index, range) : [])],
  };
}
