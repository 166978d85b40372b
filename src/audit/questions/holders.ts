import { isoTime } from "../../commands/decision.js";
import { resourceOf } from "../../projections/grants/run-grants.js";
import type { HandedOver, Holder, HoldersAnswer } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { StandingRow } from "../index/fold-access.js";
import type { GrantRow } from "../index/grants.js";
import { type Handed, isReceived, nobody, totalOf } from "../index/handovers.js";
import { union } from "../index/hands.js";
import { valuesOf } from "../index/postings.js";
import { resourcesIn } from "../index/profiles.js";
import { Actors, type Way } from "./actors.js";
import { groupedBy, indexBy, inKeyOrder } from "./collections.js";
import { endOfUse, routeOf } from "./feeds.js";
import { handsIn, originsIn, soleOf } from "./hands.js";
import { HeldSandboxes } from "./held-sandboxes.js";
import { serverOf } from "./lease-exposure.js";
import { unrevokedLeases } from "./leases.js";
import {
  disabledSince,
  fits,
  grantsStillOpenTo,
  type Holding,
  holdingKey,
  holdingOf,
  isOpenTo,
  listedLiveGrantsMax,
  liveGrant,
  liveGrantKeys,
  standingDuring,
} from "./lookups.js";
import { handoversOf, named, partyOf, refuseUnknown, type Subjects } from "./subjects.js";
import { Values } from "./values.js";
import { occurrencesOf, type Period, periodOf, standpointOf, type When } from "./when.js";

export type HoldersParams = Pick<
  Subjects,
  "secret" | "capability" | "lease" | "principal" | "credential" | "person" | "stack"
> &
  Pick<When, "at">;

/** The ways to hold something: might be handed it, could open it then, was handed it, had it used on its behalf. */
interface Evidence extends Holding {
  standing?: StandingRow;
  readonly live: Pick<GrantRow, "key" | "profile">[];
  readonly handed: Handed[];
  readonly caused: Handed[];
}

/** The live run grants that fit every subject that stands for a party. */
function liveGrantsOf(index: AuditIndex, params: HoldersParams, period: Period): Evidence["live"] {
  const { credential, person, stack } = params;
  const parties = named({ credential, person, stack });
  const openTo = (subject: [keyof Subjects, string] | undefined): Evidence["live"] =>
    liveGrantKeys(index, period, subject && grantsStillOpenTo(index, partyOf(index, ...subject), period));
  const [first = named(params)[0], ...rest] = parties;
  const others = rest.map((subject) => new Set(openTo(subject).map(({ key }) => key)));
  return openTo(first).filter(({ key }) => others.every((keys) => keys.has(key)));
}

function waysTo(actors: Actors, { principal, kind, name, verb }: Holding): Way[] {
  return actors
    .of(principal)
    .filter(({ resources }) => resources?.includes(resourceOf(kind, name, verb ?? undefined)) ?? true);
}

function gather(
  index: AuditIndex,
  params: HoldersParams,
  period: Period,
  tallies: readonly Handed[],
  actors: Actors,
): Evidence[] {
  const found = new Map<string, Evidence>();
  const on = (holding: Holding): Evidence => {
    const { principal, kind, name, verb } = holding;
    const evidence = found.get(holdingKey(holding)) ?? {
      principal,
      kind,
      name,
      verb,
      live: [],
      handed: [],
      caused: [],
    };
    found.set(holdingKey(holding), evidence);
    return evidence;
  };
  const fitting = (holdings: Holding[]): Evidence[] => holdings.filter((holding) => fits(holding, params)).map(on);

  const byProfile = new Map<number, Evidence[]>();
  const namedBy = (profile: number): Evidence[] => {
    const { principal, sandboxes } = index.profiles.get(profile);
    return fitting(resourcesIn(sandboxes).map((resource) => ({ principal, ...resource })));
  };
  for (const { key, profile } of liveGrantsOf(index, params, period)) {
    if (!byProfile.has(profile)) byProfile.set(profile, namedBy(profile));
    for (const evidence of byProfile.get(profile) ?? []) evidence.live.push({ key, profile });
  }

  for (const tally of tallies) {
    const holding = holdingOf(tally);
    if (tally.profile !== nobody && fits(holding, params)) on(holding).handed.push(tally);
    const callers = handsIn(index, [tally]).callers.filter((principal) => principal !== tally.principal);
    for (const evidence of fitting(callers.map((principal) => ({ ...holding, principal }))))
      evidence.caused.push(tally);
  }

  const { person, stack, credential } = params;
  // A standing grant is no credential's, so it adds no row to a question about one.
  const isWithinReach = (row: StandingRow): boolean =>
    credential === undefined &&
    isOpenTo(stack, row) &&
    (person === undefined || waysTo(actors, row).some(({ actor }) => actor.people.includes(person)));
  for (const row of standingDuring(index, { first: period.head, last: period.head }, params)) {
    if (found.has(holdingKey(row)) || isWithinReach(row)) on(row).standing = row;
  }
  return inKeyOrder(found);
}

function handedOf(index: AuditIndex, values: Values, tallies: readonly Handed[]): HandedOver {
  const secrets = tallies.filter(({ kind }) => kind !== "capability_call" && kind !== "lease");
  const versions = [...new Map(secrets.map((each) => [`${each.scope} ${each.version}`, each])).values()].map(
    (each) => ({
      scope: each.scope,
      version: each.version,
      rotate:
        secrets.some((other) => isReceived(other) && other.scope === each.scope && other.version === each.version) &&
        values.fateOf(each).toRotate.length > 0,
    }),
  );
  const unheld = tallies.filter(({ overrode }) => overrode.includes("standing"));
  const without_standing = unheld.reduce((sum, { count }) => sum + count, 0);
  return { ...occurrencesOf(index, totalOf(tallies)), versions, without_standing, ...originsIn(index, tallies) };
}

function ruleUses(index: AuditIndex, values: Values, tallies: readonly Handed[]): HoldersAnswer["rule_uses"] {
  const ruleOf = ({ route }: Handed): string => {
    const { stack, rule } = JSON.parse(route);
    return `${stack}/${rule}`;
  };
  const uses = tallies.filter(({ kind }) => kind === "rule_use");
  return groupedBy(uses, (use) => `${ruleOf(use)} ${use.name}`).map((group) => ({
    rule: ruleOf(group[0]),
    name: group[0].name,
    handed: handedOf(index, values, group),
  }));
}

function managerUses(index: AuditIndex, values: Values, tallies: readonly Handed[]): HoldersAnswer["manager_uses"] {
  const uses = tallies.filter(({ kind }) => kind === "manager_use");
  return groupedBy(uses, (use) => `${use.name} ${serverOf(use)}`).map((group) => ({
    name: group[0].name,
    target: serverOf(group[0]),
    handed: handedOf(index, values, group),
  }));
}

function holderOf(
  index: AuditIndex,
  period: Period,
  values: Values,
  { standing, live, handed, caused, verb, ...holding }: Evidence,
  { ways, asked }: { ways: readonly Way[]; asked: string | undefined },
): Holder {
  const profiles = [...new Set(live.map(({ profile }) => profile))];
  const people = union(
    ...ways.map(({ actor }) => actor.people),
    profiles.flatMap((profile) => valuesOf("person", index.profiles.get(profile).hands)),
    handsIn(index, [...handed, ...caused]).people,
  );
  const [used, given] = [handed.filter(({ kind }) => kind === "use"), handed.filter(({ kind }) => kind !== "use")];
  return {
    ...holding,
    verb: verb ?? undefined,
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
    person: soleOf(people, asked),
    people,
    live_run_grant_count: live.length,
    live_run_grants: live.slice(0, listedLiveGrantsMax).map(({ key }) => liveGrant(index, key, period)),
    handed: given.length === 0 ? null : handedOf(index, values, given),
    used: used.length === 0 ? undefined : handedOf(index, values, used),
    caused: caused.length === 0 ? undefined : handedOf(index, values, caused),
  };
}

/** Who held what at a moment. With no subject, it is everyone and everything. */
export function holders(index: AuditIndex, params: HoldersParams, now = index.stamps.latest): HoldersAnswer {
  const period = periodOf(index, params, now);
  refuseUnknown(index, params);
  const values = new Values(index, period.head);
  const tallies = index.handovers.tally(period.range, handoversOf(index, params));
  const actors = new Actors(index, period);
  const held = new HeldSandboxes(index, period.head);
  const opening = new Map<string, Set<Way>>();
  const unrevoked = indexBy(unrevokedLeases(index, period.head), ({ principal, source }) => [`${principal} ${source}`]);
  const all = gather(index, params, period, tallies, actors).map((evidence): Holder => {
    // With no standing grant, a mint that names it is refused.
    const ways = evidence.standing ? waysTo(actors, evidence) : [];
    opening.set(evidence.principal, new Set([...(opening.get(evidence.principal) ?? []), ...ways]));
    const holder = {
      ...holderOf(index, period, values, evidence, { ways, asked: params.person }),
      approval: held.neededFor(evidence),
    };
    if (holder.kind !== "lease") return holder;
    return { ...holder, unrevoked_leases: unrevoked(`${holder.principal} ${holder.name}`).length };
  });
  const fitsPerson = ({ actor }: Way): boolean => params.person === undefined || actor.people.includes(params.person);
  const items = all.filter(({ since }) => since !== null);
  const others = all.filter(({ since }) => since === null);
  return {
    ...standpointOf(period, period.head),
    count: items.length,
    items,
    others,
    at: isoTime(period.moment),
    actors: [...opening].flatMap(([principal, ways]) =>
      actors
        .of(principal)
        .flatMap((way) =>
          ways.has(way) && fitsPerson(way)
            ? { principal, ...way.actor, needs_approval: held.among(principal, way.actor.sandboxes) }
            : [],
        ),
    ),
    rule_uses: ruleUses(index, values, tallies),
    manager_uses: managerUses(index, values, tallies),
    feed_uses: tallies
      .filter(({ kind }) => kind === "feed_use")
      .map((use) => {
        const { feed, target } = routeOf(use);
        return {
          feed,
          name: use.name,
          target,
          in_use: endOfUse(index, use) > period.head,
          handed: handedOf(index, values, [use]),
        };
      }),
  };
}
