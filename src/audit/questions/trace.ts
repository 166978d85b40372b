import type { LedgerEvent } from "../../events/index.js";
import { stagingOf } from "../../projections/access.js";
import type { Origin, Standpoint, TakenAlong } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { findCredential } from "../index/credentials.js";
import type { CommonFields } from "../index/fold-terms.js";
import { term } from "../index/postings.js";
import { fateOfStaged } from "../index/staging.js";
import type { IndexedLedger } from "../indexed-ledger.js";
import type { EventContext } from "../story/index.js";
import { originOf } from "./hands.js";
import { type Selection, select } from "./selections.js";
import { refuseUnknown, type Subjects, wantedOf } from "./subjects.js";
import { cursorOf, periodOf, rangeLeft, standpointOf, type When } from "./when.js";

export const tracePageEventsMax = 500;
const tracePageCharsMax = 2 * 1024 * 1024;

export interface TraceParams extends Subjects, Omit<When, "at"> {
  readonly verdict?: string | undefined;
  readonly type?: string | undefined;
  readonly only?: Selection | undefined;
  /** Start at the earliest of this many newest matches. */
  readonly last?: number | undefined;
  readonly limit?: number | undefined;
  readonly cursor?: string | undefined;
  /** A follower may name a run that is yet to be minted. */
  readonly follow?: boolean | undefined;
}

export interface TracePage extends Standpoint {
  readonly entries: (EventContext & { readonly body: string })[];
  readonly next: string | undefined;
}

export function take(positions: Iterable<number>, count: number): number[] {
  const taken: number[] = [];
  for (const position of positions) if (taken.push(position) === count) break;
  return taken;
}

function takenAlong({ grants, profiles }: AuditIndex, position: number): TakenAlong[] {
  return grants.takenAlong(position).map(({ id, profile, run, cause, through }) => {
    return { grant: id, principal: profiles.get(profile).principal, run, cause: cause ?? "", through: through ?? "" };
  });
}

/** Whoever acted, or else whose run grant, credential or record the event is about. */
function originOfEvent(index: AuditIndex, { actor, data }: LedgerEvent): Origin {
  const { grant, credential, person } = data as CommonFields;
  const profile = index.grants.find(String(grant ?? actor.id))?.profile;
  const ofGrant = profile === undefined ? undefined : originOf(index, profile);
  const isSignIn = actor.kind === "person" || actor.kind === "workload";
  const id = isSignIn ? actor.id : credential;
  const identity = typeof id === "string" ? findCredential(index.sql, id)?.identity : undefined;
  if (identity === undefined) return ofGrant ?? { person: person ?? null };
  return { person: identity.person ?? null, issuer: identity.issuer, claims: identity.claims, entry: ofGrant?.entry };
}

/** Most events are of these types, and a feed would otherwise put a query to the index for each. */
const endsNoGrant: ReadonlySet<string> = new Set(["RequestDecided", "BudgetCharged", "SandboxOpened"]);

export function contextOf(index: AuditIndex, event: LedgerEvent): EventContext {
  const staged = stagingOf(event) === undefined ? undefined : fateOfStaged(index.sql, event.position);
  const ended = endsNoGrant.has(event.type) ? [] : takenAlong(index, event.position);
  return { ended, origin: originOfEvent(index, event), staged };
}

/** One page of the events that fit every filter, oldest first. */
export async function trace(
  index: AuditIndex,
  params: TraceParams,
  now: number,
  ledger: IndexedLedger,
): Promise<TracePage> {
  const { verdict, type, only, last, cursor, limit = tracePageEventsMax } = params;
  const period = periodOf(index, params, now);
  if (cursor === undefined) refuseUnknown(index, params.follow ? { ...params, run: undefined } : params);
  let range = cursor === undefined ? period.range : rangeLeft(index, cursor);
  const selected = only && select(index, only, params, range);
  const terms = [
    ...wantedOf(index, selected?.others ?? params),
    ...(type === undefined ? [] : [term("type", type)]),
    ...(verdict === undefined ? [] : [term("verdict", verdict)]),
  ];
  function* matching(newestFirst: boolean): Generator<number> {
    for (const position of index.postings.matching(terms, range, newestFirst)) {
      if (selected?.positions.has(position) ?? true) yield position;
    }
  }
  if (last !== undefined && cursor === undefined) {
    range = { ...range, first: take(matching(true), last).at(-1) ?? range.first };
  }

  const positions = take(matching(false), limit + 1);
  const entries: TracePage["entries"] = [];
  let chars = 0;
  for await (const body of ledger.bodies(index, positions.slice(0, limit))) {
    entries.push({ body, ...contextOf(index, JSON.parse(body)) });
    chars += body.length;
    if (chars > tracePageCharsMax) break;
  }
  const first = positions[entries.length];
  const next = first === undefined ? undefined : cursorOf({ first, last: range.last });
  return { ...standpointOf(period, range.last), entries, next };
}
