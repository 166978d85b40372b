import type { Actor } from "../../events/fields.js";
import type { TokenPurpose } from "../../events/grants/grants.js";
import type { NewEvent } from "../../events/index.js";
import { owningStack } from "../../events/names.js";
import { liveRunGrants, type RunGrant, resourceOf } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { required } from "../../projections/table.js";
import { refuseIfSuspended } from "../authority.js";
import { accept, type Decider, type Declined, isDeclined, refuse } from "../decision.js";
import { about, dueExpiry, endReason, isLive } from "./expiry.js";

/** Keeps one decision's events well inside one commit. */
export const grantsPerDecisionMax = 500;

/** Refuses unless the caller minted the grant. An absent `stack` is an auditor's, who reads any. */
export function refuseUnlessMinter(grant: RunGrant, stack: string | undefined, actor: Actor): Declined | undefined {
  const minter = owningStack(grant.stack);
  if (stack !== undefined && owningStack(stack) !== minter) {
    return refuse("not_owner", `${grant.id} was minted by the stack ${minter}, not by ${owningStack(stack)}`);
  }
  if (actor.kind === "runner" && actor.id !== grant.credential) {
    return refuse(
      "forbidden",
      `a runner credential acts only on run grants that it minted, and ${grant.id} is not one`,
    );
  }
  return undefined;
}

export function ownRunGrant(state: State, stack: string | undefined, id: string, actor: Actor): RunGrant | Declined {
  const grant = state.runGrants.get(id);
  if (grant === undefined) return refuse("not_found", `no run grant ${id} in this tenant; see: txco delegate list`);
  return refuseUnlessMinter(grant, stack, actor) ?? grant;
}

export function refuseUnlessLive(grant: RunGrant, now: number): Declined | undefined {
  if (isLive(grant, now)) return undefined;
  return refuse("not_live", `${grant.id} has ended (${endReason(grant)}); mint a new one`, dueExpiry(grant, now));
}

export function getRunGrant(stack: string | undefined, id: string): Decider<RunGrant> {
  return (state, { actor, now }) => {
    const grant = ownRunGrant(state, stack, id, actor);
    if (isDeclined(grant)) return grant;
    return accept(dueExpiry(grant, now), (after) => required(after.runGrants, id));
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

function end(stack: string, id: string, ending: (grant: RunGrant) => NewEvent[]): Decider<Ended> {
  return (state, { actor, now }) => {
    const grant = ownRunGrant(state, stack, id, actor);
    if (isDeclined(grant)) return grant;
    const events = ending(grant);
    return accept([...dueExpiry(grant, now), ...events], (after) => ({
      grant: required(after.runGrants, id),
      changed: events.length > 0,
    }));
  };
}

export function closeRunGrant(stack: string, id: string, reason: string): Decider<Ended> {
  return end(stack, id, (grant) => closing(grant, reason));
}

export function revokeRunGrant(stack: string, id: string): Decider<Ended> {
  return end(stack, id, revoking);
}

export interface Suspect {
  readonly principal?: string | undefined;
  readonly secret?: string | undefined;
  readonly credential?: string | undefined;
}

/** Revokes live run grants that match, across stacks. A full answer means that more may be left. */
export function containIncident({ principal, secret, credential }: Suspect): Decider<RunGrant[]> {
  return (state) => {
    const grants = liveRunGrants(state)
      .filter(
        (grant) =>
          grant.principal === principal ||
          (secret !== undefined && grant.allow.includes(resourceOf("secret", secret))) ||
          (credential !== undefined && grant.credential === credential),
      )
      .slice(0, grantsPerDecisionMax);
    return accept(grants.flatMap(revoking), (after) => grants.map(({ id }) => required(after.runGrants, id)));
  };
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

/** Records a token before it is signed. */
export function issueToken(
  stack: string,
  id: string,
  purpose: TokenPurpose,
): Decider<{ grant: RunGrant; tokenId: string }> {
  return (state, { actor, now, newId }) => {
    const grant = ownRunGrant(state, stack, id, actor);
    if (isDeclined(grant)) return grant;
    const refusal = refuseIfSuspended(state) ?? refuseUnlessLive(grant, now);
    if (refusal !== undefined) return refusal;
    const tokenId = newId("rtk");
    const data = { ...about(grant), token_id: tokenId, purpose };
    return accept([{ type: "TokenIssued", data }], () => ({ grant, tokenId }));
  };
}
