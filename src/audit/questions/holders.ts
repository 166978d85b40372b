import type { Holder, HoldersAnswer } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { StandingRow } from "../index/fold-access.js";
import { type Handed, nobody, totalOf } from "../index/handovers.js";
import { resourcesIn } from "../index/profiles.js";
import {
  disabledSince,
  fits,
  type GrantChoice,
  type Holding,
  holdingKey,
  holdingOf,
  inKeyOrder,
  listedLiveGrantsMax,
  liveGrant,
  liveGrantKeys,
  standingDuring,
} from "./lookups.js";
import { handoversOf, refuseUnknown, type Subjects, termsOf } from "./subjects.js";
import { occurrencesOf, type Period, periodOf, standpointOf, type When } from "./when.js";

export type HoldersParams = Pick<Subjects, "secret" | "capability" | "principal"> & Pick<When, "at">;

/** The three ways to hold something: might be handed it, could open it then, was handed it. */
interface Evidence extends Holding {
  standing?: StandingRow;
  readonly live: number[];
  readonly handed: Handed[];
}

function gather(index: AuditIndex, params: HoldersParams, period: Period): Evidence[] {
  const found = new Map<string, Evidence>();
  const on = (holding: Holding): Evidence => {
    const { principal, kind, name } = holding;
    const evidence = found.get(holdingKey(holding)) ?? { principal, kind, name, live: [], handed: [] };
    found.set(holdingKey(holding), evidence);
    return evidence;
  };
  for (const row of standingDuring(index, { first: period.head, last: period.head }, params)) on(row).standing = row;

  const [narrowest] = termsOf(params);
  const choice: GrantChoice = narrowest ? { column: "profile", among: index.profiles.withTerm(narrowest) } : undefined;
  const named = new Map<number, Evidence[]>();
  const namedBy = (profile: number): Evidence[] => {
    const { principal, sandboxes } = index.profiles.get(profile);
    const holdings = resourcesIn(sandboxes).map((resource) => ({ principal, ...resource }));
    return holdings.filter((holding) => fits(holding, params)).map(on);
  };
  for (const { key, profile } of liveGrantKeys(index, period, choice)) {
    if (!named.has(profile)) named.set(profile, namedBy(profile));
    for (const evidence of named.get(profile) ?? []) evidence.live.push(key);
  }

  for (const tally of index.handovers.tally(period.range, handoversOf(index, params))) {
    if (tally.profile !== nobody) on(holdingOf(tally)).handed.push(tally);
  }
  return inKeyOrder(found);
}

function handedOf(index: AuditIndex, tallies: Evidence["handed"]): Holder["handed"] {
  if (tallies.length === 0) return null;
  const secrets = tallies.filter(({ kind }) => kind === "release");
  const versions = new Map(secrets.map(({ scope, version }) => [`${scope} ${version}`, { scope, version }]));
  const unheld = tallies.filter(({ overrode }) => overrode.includes("standing"));
  const without_standing = unheld.reduce((sum, { count }) => sum + count, 0);
  return { ...occurrencesOf(index, totalOf(tallies)), versions: [...versions.values()], without_standing };
}

function holderOf(index: AuditIndex, period: Period, { standing, live, handed, ...holding }: Evidence): Holder {
  return {
    ...holding,
    since: standing ? index.stamps.textOf(standing.put) : null,
    standing_grant: standing
      ? {
          id: standing.id,
          position: standing.put,
          stack: standing.stack,
          granted_by: JSON.parse(standing.granted_by),
          reason: standing.reason ?? undefined,
        }
      : null,
    disabled: disabledSince(index, holding.principal, period.head) !== undefined,
    live_run_grant_count: live.length,
    live_run_grants: live.slice(0, listedLiveGrantsMax).map((key) => liveGrant(index, key, period)),
    handed: handedOf(index, handed),
  };
}

/** Who held what at a moment. With no subject, it is everyone and everything. */
export function holders(index: AuditIndex, params: HoldersParams, now = index.stamps.latest): HoldersAnswer {
  const period = periodOf(index, params, now);
  refuseUnknown(index, params);
  const all = gather(index, params, period).map((evidence) => holderOf(index, period, evidence));
  const items = all.filter(({ since }) => since !== null);
  const others = all.filter(({ since }) => since === null);
  return { ...standpointOf(period, period.head), count: items.length, items, others };
}
