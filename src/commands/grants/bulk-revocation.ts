import type { Suspect } from "../../events/grants/grants.js";
import type { NewEvent } from "../../events/index.js";
import { type Revocation, revocationsUnderWay } from "../../projections/grants/revocations.js";
import { namedBy, type RunGrant, tableOfMinter } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { keyOf, required, under } from "../../projections/table.js";
import { accept, type Context, type Decider, reply } from "../decision.js";

/** How many grants one step of a revocation looks at or ends. Nothing else is decided during a step. */
export const grantsPerStepMax = 200;

type Sweep = Pick<Revocation, "id" | "suspect" | "position">;

export function isSuspect(
  state: State,
  grant: RunGrant,
  { principal, secret, credential, minted_by }: Suspect,
): boolean {
  if (principal !== undefined) return grant.principal === principal;
  if (secret !== undefined)
    return grant.allow.map(namedBy).some(({ kind, name }) => kind === "secret" && name === secret);
  if (credential !== undefined && state.fetchedGrants.get(keyOf(credential, grant.id))) return true;
  return grant.credential !== undefined && grant.credential === (credential ?? minted_by);
}

function covers(state: State, { suspect, position }: Sweep, grant: RunGrant): boolean {
  return grant.position < position && isSuspect(state, grant, suspect);
}

function revoked({ id: grant, principal, run }: RunGrant, { id, suspect }: Sweep): NewEvent {
  return { type: "RunGrantRevoked", data: { grant, principal, run, revocation: id, through: suspect.minted_by } };
}

/** For a live grant that a revocation under way covers, itself or through an ancestor: the event that ends it. */
export function dueRevocation(state: State, grant: RunGrant): NewEvent | undefined {
  const underWay = revocationsUnderWay(state);
  if (underWay.length === 0 || grant.end !== undefined) return undefined;
  const above = grant.parent === undefined ? undefined : dueRevocation(state, required(state.runGrants, grant.parent));
  const own = underWay.find((revocation) => covers(state, revocation, grant));
  return above ?? (own && revoked(grant, own));
}

/** `next` is where the next step starts, unless this one finishes the revocation. */
function step(state: State, sweep: Sweep, after?: string): { events: NewEvent[]; next?: string | undefined } {
  const minter = sweep.suspect.minted_by;
  const table = minter === undefined ? undefined : tableOfMinter(state, minter);
  const range = { after, limit: grantsPerStepMax, ...(table && { prefix: under(minter ?? "") }) };
  const events: NewEvent[] = [];
  let work = 0;
  for (const [key, id] of state[table ?? "liveRunGrants"].scan(range)) {
    const grant = required(state.runGrants, id);
    const covered = covers(state, sweep, grant);
    if (covered) events.push(revoked(grant, sweep));
    // Descendants end with it, and each has taken some of its budget.
    work += covered && grant.hasChildren ? 1 + Math.min(grant.spent, grantsPerStepMax / 10) : 1;
    if (work >= grantsPerStepMax) return { events, next: key };
  }
  return { events: [...events, { type: "BulkRevocationFinished", data: { revocation: sweep.id } }] };
}

/** Starts revoking the live run grants that match, across stacks. With few grants, this step finishes it too. */
export function startRevocation(id: string, suspect: Suspect): Decider<void> {
  return (state) => {
    const { events } = step(state, { id, suspect, position: Number.POSITIVE_INFINITY });
    return accept(
      [{ type: "BulkRevocationStarted", data: { revocation: id, ...suspect } }, ...events],
      () => undefined,
    );
  };
}

/** Takes one more step, and answers where the next starts, if there is one. */
export function continueRevocation(id: string, after: string | undefined): Decider<string | undefined> {
  return (state) => {
    const revocation = revocationsUnderWay(state).find((each) => each.id === id);
    if (revocation === undefined) return reply(undefined);
    const { events, next } = step(state, revocation, after);
    return accept(events, () => next);
  };
}

/** Revokes credentials. The grants that they minted end with them, or, past one step's worth, in a bulk revocation. */
export function revokingCredentials(
  state: State,
  ids: readonly string[],
  { newId }: Pick<Context, "newId">,
): NewEvent[] {
  let room = grantsPerStepMax;
  return ids.flatMap((credential): NewEvent[] => {
    const event: NewEvent = { type: "CredentialRevoked", data: { credential } };
    const live = state.liveGrantCounts.get(credential) ?? 0;
    if (live > room)
      return [{ type: "BulkRevocationStarted", data: { revocation: newId("rvk"), minted_by: credential } }, event];
    room -= live;
    return [event];
  });
}
