import type { ApprovalSubject } from "../../events/approvals.js";
import { canonicalJson } from "../../events/canonical-json.js";
import type { SealedRef } from "../../events/fields.js";
import type { MintRequest } from "../../events/grants/grants.js";
import type { NewEvent } from "../../events/index.js";
import { appStack, type Sandbox } from "../../events/names.js";
import { credentialsBehind, type RunGrant } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { byteOrder } from "../../stacks/problems.js";
import { type Context, type Declined, isoTime, refuse } from "../decision.js";
import { identityOf } from "../identity/identities.js";
import { dueApprovalExpiry } from "./expiry.js";
import { type ApprovalAsk, digestOf, gate, openApproval, policiesNamed } from "./gate.js";
import { barredBy, credentialsAsking, requesterOf } from "./requesters.js";
import { isNamed } from "./tally.js";

/** A mint that may go ahead. `events` go just before it, and `expired` before everything. */
export interface Cleared {
  readonly expired: readonly NewEvent[];
  readonly events: readonly NewEvent[];
  readonly approved: RunGrant["approved"];
}

const needsNone: Cleared = { expired: [], events: [], approved: undefined };

/** What approvals make of a mint that has passed every other check. A held one has the code `approval_required`. */
export function clearMint(
  state: State,
  context: Context,
  request: MintRequest,
  sandboxes: readonly Sandbox[],
  reason: SealedRef | undefined,
): Cleared | Declined {
  const names = sandboxes.flatMap(({ approval }) => approval ?? []);
  if (names.length === 0) return needsNone;
  const policies = policiesNamed(state, names);
  if (typeof policies === "string")
    return refuse("forbidden", `a sandbox names the approval policy ${policies}, which TENANT.yaml does not have`);

  const { actor, now } = context;
  const source = state.runGrants.get(request.renews ?? request.parent ?? "");
  if (source !== undefined && carriesOn(source, request, sandboxes)) return { ...needsNone, approved: source.approved };

  const barred = barredBy(state, [...credentialsAsking(state, context), ...credentialsBehind(state, source)]);
  const lasts = Math.min(...policies.map(({ renew_for }) => renew_for ?? request.ttl));
  const subject = subjectOf(request, sandboxes, lasts, request.renews === undefined ? undefined : source);
  const ask = { policies, requester: requesterOf(state, actor), subject, run: request.run, barred, reason };
  const until = isoTime(now + lasts * 1000);
  if (request.break_glass) return breakingGlass(state, context, ask, until);

  const gated = gate(state, context, ask);
  const { expired } = gated;
  if ("message" in gated)
    return refuse(gated.status === "too_many_approvals" ? "too_many" : "forbidden", gated.message, expired);
  const { approval, event } = gated;
  const events = event === undefined ? [] : [event];
  if (gated.status === "passed") return { expired, events, approved: { approval, until } };
  const message = `this needs approval (${policies.map(({ name }) => name).join(", ")}); ask again once ${approval} is approved`;
  return { events: [...expired, ...events], refusal: { code: "approval_required", message, approval } };
}

/** Authority has already seen to it that only the requester renews or narrows an approved grant. */
function carriesOn(source: RunGrant, request: MintRequest, sandboxes: readonly Sandbox[]): boolean {
  const approved = new Set(source.sandboxes.map(canonicalJson));
  return (
    source.approved !== undefined &&
    source.principal === request.principal &&
    source.nodeClass === request.node_class &&
    appStack(source.stack) === appStack(request.stack) &&
    sandboxes.every((sandbox) => approved.has(canonicalJson(sandbox)))
  );
}

/** What is left of a renewed grant's budget shrinks while people decide, so they are shown the most that it can be. */
function subjectOf(
  request: MintRequest,
  sandboxes: readonly Sandbox[],
  lasts: number,
  renewed: RunGrant | undefined,
): ApprovalSubject {
  const { stack, principal, node_class, ttl, workspace, isolated, parent, renews } = request;
  return {
    kind: "mint",
    ...{ stack, principal, node_class, ttl, workspace, isolated, parent, renews },
    budget: renewed?.budget ?? request.budget,
    run: request.run_generated ? undefined : request.run,
    renew_for: lasts === ttl ? undefined : lasts,
    sandboxes: sandboxes.toSorted((a, b) => byteOrder(a.name, b.name)),
  };
}

/** It ends an open approval of the same request, so that the one request does not run twice. */
function breakingGlass(state: State, context: Context, ask: ApprovalAsk, until: string): Cleared | Declined {
  const { policies, requester, subject, run, reason } = ask;
  const identity = identityOf(state, context.actor);
  const closed = policies.find(({ break_glass }) => identity === undefined || !isNamed(state, break_glass, identity));
  if (closed !== undefined || identity?.person === undefined)
    return refuse("forbidden", `only the people under break_glass in the policy ${closed?.name} may break glass`);
  if (reason === undefined) return refuse("invalid_arg", "break_glass: must give a reason");

  const digest = digestOf(state, ask);
  const open = openApproval(state, digest);
  const expired = dueApprovalExpiry(state, open, context.now);
  const approval = open !== undefined && expired.length === 0 ? open.id : context.newId("apr");
  const asked = { approval, digest, policies: [...policies], principal: subject.principal, run, requester, subject };
  const event: NewEvent = { type: "BreakGlassUsed", data: { ...asked, person: identity.person, reason } };
  return { expired, events: [event], approved: { approval, until } };
}
