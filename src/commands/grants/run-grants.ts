import type { TokenPurpose } from "../../events/grants/grants.js";
import type { NewEvent } from "../../events/index.js";
import { owningStack } from "../../events/names.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { required } from "../../projections/table.js";
import { authorize, refuseIfSuspended } from "../authority.js";
import { accept, type Context, type Decider, type Declined, isDeclined, refuse } from "../decision.js";
import { termsOf } from "../identity/admission.js";
import { about, dueExpiry } from "./expiry.js";
import { dueEnd, endOf } from "./readmission.js";

/** Keeps one decision's events well inside one commit. */
const grantsPerDecisionMax = 500;

/** The run grant, provided that the caller may do this to it. */
export function grantFor(
  verb: "read" | "end" | "renew" | "hand over",
  id: string,
  state: State,
  { actor, now }: Context,
): RunGrant | Declined {
  const grant = state.runGrants.get(id);
  if (grant === undefined) return refuse("not_found", `no run grant ${id} in this tenant; see: txco delegate list`);
  return authorize(state, actor, { verb, grant }, now) ?? grant;
}

export function refuseUnlessLive(state: State, grant: RunGrant, now: number): Declined | undefined {
  const ended = endOf(state, grant, now);
  return ended && refuse("not_live", `${grant.id} has ended (${ended}); mint a new one`, dueEnd(state, grant, now));
}

export function getRunGrant(id: string): Decider<RunGrant> {
  return (state, context) => {
    const grant = grantFor("read", id, state, context);
    if (isDeclined(grant)) return grant;
    return accept(dueEnd(state, grant, context.now), (after) => required(after.runGrants, id));
  };
}

export interface Ended {
  readonly grant: RunGrant;
  /** False when the grant had been ended that way already. */
  readonly changed: boolean;
}

export function closing(grant: RunGrant, reason: string): NewEvent[] {
  if (grant.closed !== undefined || grant.revokedAt !== undefined) return [];
  return [{ type: "RunGrantClosed", data: { ...about(grant), reason } }];
}

function revoking(grant: RunGrant): NewEvent[] {
  return grant.revokedAt === undefined ? [{ type: "RunGrantRevoked", data: about(grant) }] : [];
}

function end(id: string, ending: (grant: RunGrant) => NewEvent[]): Decider<Ended> {
  return (state, context) => {
    const grant = grantFor("end", id, state, context);
    if (isDeclined(grant)) return grant;
    const events = ending(grant);
    return accept([...dueExpiry(grant, context.now), ...events], (after) => ({
      grant: required(after.runGrants, id),
      changed: events.length > 0,
    }));
  };
}

export function closeRunGrant(id: string, reason: string): Decider<Ended> {
  return end(id, (grant) => closing(grant, reason));
}

export function revokeRunGrant(id: string): Decider<Ended> {
  return end(id, revoking);
}

export interface RunGrantPage {
  readonly grants: RunGrant[];
  readonly next?: string | undefined;
}

export function listRunGrants(stack: string | undefined, live: boolean, after?: string): Decider<RunGrantPage> {
  return (state, { now }) => {
    const range = { after, reverse: true, limit: grantsPerDecisionMax };
    const page = live
      ? state.liveRunGrants.scan(range).map(([key, id]) => [key, required(state.runGrants, id)] as const)
      : state.runGrants.scan(range);
    const listed = page
      .map(([, grant]) => grant)
      .filter((grant) => stack === undefined || owningStack(grant.stack) === owningStack(stack));
    return accept(
      listed.flatMap((grant) => dueExpiry(grant, now)),
      (settled) => ({
        grants: listed.map(({ id }) => required(settled.runGrants, id)).filter((grant) => !(live && grant.end)),
        next: page.length === range.limit ? page.at(-1)?.[0] : undefined,
      }),
    );
  };
}

export interface IssuedToken {
  readonly grant: RunGrant;
  readonly tokenId: string;
  readonly purpose: TokenPurpose;
}

/** Records a token before it is signed. */
export function issueToken(id: string, purpose: TokenPurpose): Decider<IssuedToken> {
  return (state, context) => {
    const { actor, now, newId } = context;
    const grant = grantFor("hand over", id, state, context);
    if (isDeclined(grant)) return grant;
    const refusal =
      refuseIfSuspended(state) ??
      refuseUnlessLive(state, grant, now) ??
      // A later sign-in of the same person may claim fewer groups than the one that minted it.
      authorize(state, actor, { verb: "mint", request: termsOf(grant) }, now);
    if (refusal !== undefined) return refusal;
    const tokenId = newId("rtk");
    const data = { ...about(grant), token_id: tokenId, purpose };
    return accept([{ type: "TokenIssued", data }], () => ({ grant, tokenId, purpose }));
  };
}
