import type { SealedRef } from "../../events/fields.js";
import type { MintRequest } from "../../events/grants/grants.js";
import type { NewEvent } from "../../events/index.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { required } from "../../projections/table.js";
import { clearMint } from "../approvals/held-mint.js";
import {
  accept,
  type Context,
  type Decider,
  type Declined,
  isDeclined,
  isoTime,
  recordOnce,
  refuse,
} from "../decision.js";
import { admission } from "../identity/admission.js";
import { identityOf } from "../identity/identities.js";
import { catalogueOf } from "../stacks/catalogue.js";
import { dueExpiry } from "./expiry.js";
import { earlierMint, type MintCheck, reviewMint } from "./mint-checks.js";
import { closing, getRunGrant, grantFor, refuseUnlessLive } from "./run-grants.js";

/** Mints a run grant. A refusal is recorded too, with the parameters that replay needs. */
export function mintRunGrant(request: MintRequest, reason?: SealedRef): Decider<RunGrant> {
  return (state, context) => {
    const earlier = earlierMint(state, context, request);
    if (earlier?.same) return getRunGrant(earlier.grant)(state, context);

    const { checks, sandboxes, parent, previous, generation } = reviewMint(state, context, request);
    const failed = checks.find(({ declined }) => declined !== undefined);
    if (failed?.declined !== undefined) return refusing(state, context, request, failed, failed.declined);

    const cleared = clearMint(state, context, request, sandboxes, reason);
    if (isDeclined(cleared)) return holding(state, context, request, cleared);

    const { approved } = cleared;
    const { now, newId, semantics } = context;
    const identity = identityOf(state, context.actor);
    const admitted = identity && admission(catalogueOf(state).access, identity, request, now);
    const until = admitted?.entry === undefined ? undefined : admitted.until;
    const ends = [now + request.ttl * 1000, parent?.expiresAt, credentialExpiry(state, context), until];
    if (approved !== undefined) ends.push(Date.parse(approved.until));
    const expires_at = isoTime(Math.min(...ends.filter((end) => end !== undefined)));
    const data = {
      grant: newId("rgr"),
      ...request,
      generation,
      expires_at,
      sandboxes,
      identity,
      entry: admitted?.entry,
      approved,
      semantics: semantics.version,
    };
    const minted: NewEvent = parent
      ? { type: "RunGrantNarrowed", data: { ...data, parent: parent.id } }
      : { type: "RunGrantMinted", data };
    const superseded = previous ? [...dueExpiry(previous, now), ...closing(previous, "superseded")] : [];
    return accept([...cleared.expired, ...superseded, ...cleared.events, minted], (after) =>
      required(after.runGrants, data.grant),
    );
  };
}

/** Mints a live grant's next generation with what is left of its budget, in one decision, so never after a revoke. */
export function renewRunGrant(id: string): Decider<RunGrant> {
  return (state, context) => {
    const grant = grantFor("renew", id, state, context);
    if (isDeclined(grant)) return grant;
    const ended = refuseUnlessLive(state, grant, context.now);
    if (ended !== undefined) return ended;
    if (grant.spent >= grant.budget)
      return refuse("not_live", `${id} has spent its budget, so nothing is left to renew`);

    const { principal, run, workspace, ttl, parent, isolated } = grant;
    const allow = grant.sandboxes.map(({ name }) => name);
    const kept = { stack: grant.stack, principal, run, allow, workspace, node_class: grant.nodeClass, ttl, parent };
    return mintRunGrant({ ...kept, isolated, budget: grant.budget - grant.spent, renews: id })(state, context);
  };
}

/** An admin's credential is in `_system`, and bounds no grant here. */
function credentialExpiry(state: State, { actor, semantics }: Context): number | undefined {
  const expiresAt = semantics.endsWithCredential ? state.credentials.get(actor.id ?? "")?.expiresAt : undefined;
  return expiresAt === undefined ? undefined : Date.parse(expiresAt);
}

/** A mint that waits is recorded once, with its request for approval, and the refusal window has no part in it. */
function holding(state: State, context: Context, request: MintRequest, declined: Declined): Declined {
  const { code } = declined.refusal;
  if (code !== "approval_required") {
    const name = `${request.break_glass ? "break_glass" : "approval"} ${code}`;
    return refusing(state, context, request, { name }, declined);
  }
  if (declined.events.length === 0) return declined;
  const attempt: NewEvent = { type: "MintRefused", data: { ...request, code, semantics: context.semantics.version } };
  return { ...declined, events: [...declined.events, attempt] };
}

/** The window's key holds only names that the ledger knows, so that invented ones cannot fill it. */
function refusing(
  state: State,
  context: Context,
  request: MintRequest,
  failed: Pick<MintCheck, "fault" | "subjects"> & { readonly name: string },
  declined: Declined,
): Declined {
  const { actor, semantics } = context;
  const { code } = declined.refusal;
  const principal = state.principals.get(request.principal)?.name;
  const stack = catalogueOf(state).stack(request.stack)?.name;
  const unheld = failed.name === "standing" ? failed.subjects : undefined;
  const key = [actor.id ?? actor.rule, "mint", stack, principal, failed.name, failed.fault, unheld].join(" ");
  const memo = { key, type: "OpRefusalsRepeated" as const, data: { op: "delegate/mint", principal, reason: code } };
  const attempt: NewEvent = { type: "MintRefused", data: { ...request, code, semantics: semantics.version } };
  return recordOnce(declined, attempt, memo, context);
}
