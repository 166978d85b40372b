import { type Actor, currentSemantics } from "../../events/fields.js";
import { depthMax, type MintRequest } from "../../events/grants/grants.js";
import type { NewEvent } from "../../events/index.js";
import { appStack, type Sandbox } from "../../events/names.js";
import {
  canonicalRequest,
  type RunGrant,
  resourceOf,
  resourcesOf,
  runKey,
} from "../../projections/grants/run-grants.js";
import { liveStandingGrant } from "../../projections/grants/standing-grants.js";
import type { State } from "../../projections/state.js";
import { keyOf, required } from "../../projections/table.js";
import { refuseIfSuspended } from "../authority.js";
import {
  accept,
  type Context,
  type Decider,
  type Decision,
  type Declined,
  isDeclined,
  isoTime,
  refuse,
} from "../decision.js";
import { enabledPrincipal } from "../identity/principals.js";
import { catalogueOf } from "../stacks/catalogue.js";
import { dueExpiry, endReason, isLive } from "./expiry.js";
import { closing, getRunGrant, ownRunGrant, refuseUnlessLive, refuseUnlessMinter } from "./run-grants.js";

export const resourcesPerGrantMax = 64;

/** Mints a run grant. A refusal is recorded too, with the parameters that replay needs. */
export function mintRunGrant(request: MintRequest): Decider<RunGrant> {
  return (state, context) => {
    const decision = repeatOf(state, context, request) ?? decideMint(state, context, request);
    if (decision.refusal === undefined) return decision;
    const data = { ...request, code: decision.refusal.code, semantics: currentSemantics };
    return { refusal: decision.refusal, events: [...decision.events, { type: "MintRefused", data }] };
  };
}

/** Mints a live grant's next generation with what is left of its budget, in one decision, so never after a revoke. */
export function renewRunGrant(stack: string, id: string): Decider<RunGrant> {
  return (state, context) => {
    const grant = ownRunGrant(state, stack, id, context.actor);
    if (isDeclined(grant)) return grant;
    const ended = refuseUnlessLive(grant, context.now);
    if (ended !== undefined) return ended;
    if (grant.spent >= grant.budget)
      return refuse("not_live", `${id} has spent its budget, so nothing is left to renew`);
    const { principal, run, workspace, ttl, parent } = grant;
    const allow = grant.sandboxes.map(({ name }) => name);
    const kept = { stack: grant.stack, principal, run, allow, workspace, node_class: grant.nodeClass, ttl, parent };
    return mintRunGrant({ ...kept, budget: grant.budget - grant.spent })(state, context);
  };
}

function repeatOf(state: State, context: Context, request: MintRequest): Decision<RunGrant> | undefined {
  if (request.idempotency_key === undefined) return undefined;
  const earlier = state.mintKeys.get(keyOf(context.actor.id ?? "", request.idempotency_key));
  if (earlier === undefined) return undefined;
  if (earlier.request === canonicalRequest(request)) return getRunGrant(request.stack, earlier.grant)(state, context);
  return refuse("invalid_arg", "Idempotency-Key: this key was used with other parameters; choose a new key");
}

/** The guards stand in the order in which their errors are reported. */
function decideMint(state: State, context: Context, request: MintRequest): Decision<RunGrant> {
  const previousId = state.runs.get(runKey(request.stack, request.run));
  const previous = previousId === undefined ? undefined : required(state.runGrants, previousId);
  const forbidden = refuseIfSuspended(state) ?? refuseBeyondRunner(state, context, request, previous);
  if (forbidden !== undefined) return forbidden;

  const sandboxes = declaredSandboxes(state, request);
  if (isDeclined(sandboxes)) return sandboxes;
  const principal = enabledPrincipal(state, request.stack, request.principal);
  if (isDeclined(principal)) return principal;
  const unheld = refuseBeyondStanding(state, request, sandboxes);
  if (unheld !== undefined) return unheld;
  const parent = request.parent === undefined ? undefined : narrowable(state, context, request, sandboxes);
  if (parent !== undefined && isDeclined(parent)) return parent;

  const latest = previous?.generation ?? 0;
  const generation = request.asked_generation ?? latest + 1;
  if (generation <= latest || !Number.isSafeInteger(generation)) {
    return refuse("stale_generation", `the run ${request.run} already has generation ${latest}; ask for a later one`);
  }
  if (parent !== undefined && request.budget > parent.budget - parent.spent) {
    const left = Math.max(0, parent.budget - parent.spent);
    return refuse("exceeds_parent", `budget ${request.budget} is more than the ${left} that the parent has left`);
  }

  const { now, newId } = context;
  const expires_at = isoTime(Math.min(now + request.ttl * 1000, parent?.expiresAt ?? Number.POSITIVE_INFINITY));
  const data = { grant: newId("rgr"), ...request, generation, expires_at, sandboxes, semantics: currentSemantics };
  const minted: NewEvent = parent
    ? { type: "RunGrantNarrowed", data: { ...data, parent: parent.id } }
    : { type: "RunGrantMinted", data };
  const superseded = previous ? [...dueExpiry(previous, now), ...closing(previous, "superseded")] : [];
  return accept([...superseded, minted], (after) => required(after.runGrants, data.grant));
}

function refuseBeyondRunner(
  state: State,
  { actor, now }: Context,
  request: MintRequest,
  previous: RunGrant | undefined,
): Declined | undefined {
  if (actor.kind !== "runner") return undefined;
  const { principal, allow = [], node_class } = required(state.credentials, actor.id ?? "").terms;
  const only = (what: string): Declined => refuse("forbidden", `this runner credential mints only ${what}`);
  if (request.principal !== principal) return only(`for ${principal}`);
  if (!request.allow.every((name) => allow.includes(name))) return only(`with the sandboxes ${allow.join(", ")}`);
  if (request.node_class === "reviewed" && node_class !== "reviewed") return only("for unreviewed nodes");
  if (previous !== undefined && previous.principal !== principal && isLive(previous, now)) {
    return refuse("forbidden", `the run ${request.run} is live for another principal; choose another run name`);
  }
  return undefined;
}

function declaredSandboxes(state: State, request: MintRequest): Sandbox[] | Declined {
  const stack = appStack(request.stack);
  const declared = catalogueOf(state).stack(stack)?.sandboxes;
  const sandboxes: Sandbox[] = [];
  for (const name of request.allow) {
    const sandbox = declared?.get(name);
    if (sandbox === undefined) {
      const has = [...(declared?.keys() ?? [])].sort().join(", ") || "none";
      const next = `add ${stack}/SANDBOXES/${name}.yaml and run: txco apply`;
      return refuse("no_sandbox", `the stack ${stack} declares no sandbox ${name} (it has: ${has}); ${next}`);
    }
    sandboxes.push(sandbox);
  }
  if (resourcesOf(sandboxes).length > resourcesPerGrantMax) {
    return refuse(
      "invalid_arg",
      `allow: these sandboxes name more than ${resourcesPerGrantMax} secrets and capabilities`,
    );
  }
  return sandboxes;
}

function refuseBeyondStanding(state: State, request: MintRequest, sandboxes: readonly Sandbox[]): Declined | undefined {
  const { principal, stack } = request;
  const missing = sandboxes
    .flatMap(({ env, capabilities }) => [
      ...env.map(({ secret }) => ({ principal, kind: "secret" as const, name: secret })),
      ...capabilities.map((name) => ({ principal, kind: "capability" as const, name })),
    ])
    .filter((holding) => liveStandingGrant(state, holding) === undefined);
  if (missing.length === 0) return undefined;
  const names = [...new Set(missing.map(({ kind, name }) => resourceOf(kind, name)))].join(", ");
  const flags = new Set(missing.map(({ kind, name }) => `--${kind} ${name}`));
  const next = `txco grant put --stack ${stack} --principal ${principal} ${[...flags].join(" ")}`;
  return refuse("exceeds_standing", `${principal} holds no standing grant for ${names}; grant that with: ${next}`);
}

function narrowable(
  state: State,
  { actor, now }: { readonly actor: Actor; readonly now: number },
  request: MintRequest,
  sandboxes: readonly Sandbox[],
): RunGrant | Declined {
  const parent = state.runGrants.get(request.parent ?? "");
  if (parent === undefined) return refuse("parent_not_live", `no run grant ${request.parent} in this tenant`);
  const foreign = refuseUnlessMinter(parent, request.stack, actor);
  if (foreign !== undefined) return foreign;
  if (!isLive(parent, now)) {
    return refuse(
      "parent_not_live",
      `the parent ${parent.id} has ended (${endReason(parent)})`,
      dueExpiry(parent, now),
    );
  }
  if (parent.depth >= depthMax) return refuse("depth", `a run grant is narrowed at most ${depthMax} times`);
  const beyond = resourcesOf(sandboxes).filter((resource) => !parent.allow.includes(resource));
  if (beyond.length > 0) return refuse("exceeds_parent", `the parent does not name ${beyond.join(", ")}`);
  if (lineage(state, parent).some(({ run }) => run === request.run)) {
    return refuse("invalid_arg", `run: an ancestor has this name; give the child its own, such as ${parent.run}/step`);
  }
  return parent;
}

function lineage(state: State, grant: RunGrant): RunGrant[] {
  return grant.parent === undefined ? [grant] : [grant, ...lineage(state, required(state.runGrants, grant.parent))];
}
