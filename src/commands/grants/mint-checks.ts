import { depthMax, type MintRequest } from "../../events/grants/grants.js";
import { appStack, type Sandbox } from "../../events/names.js";
import { canonicalRequest, namedBy, type RunGrant, resourcesOf, runKey } from "../../projections/grants/run-grants.js";
import { liveStandingGrant } from "../../projections/grants/standing-grants.js";
import type { State } from "../../projections/state.js";
import { keyOf, required } from "../../projections/table.js";
import { copyOf, type DeclaredSandbox } from "../../stacks/sandbox-file.js";
import { authorize, refuseIfSuspended } from "../authority.js";
import { type Context, type Declined, isDeclined, refuse } from "../decision.js";
import { enabledPrincipal } from "../identity/principals.js";
import { withApprovedSources } from "../leases/sources.js";
import { networkBeyond } from "../network/origins.js";
import type { Semantics } from "../semantics.js";
import { catalogueOf } from "../stacks/catalogue.js";
import { isLive } from "./expiry.js";
import { dueEnd, endOf } from "./readmission.js";

export const resourcesPerGrantMax = 64;
/** Above any clock in microseconds. Past it a generation rises by one, so 2^52 more mints would have to follow. */
export const generationLeapMax = 2 ** 52;

/** Each check of a mint, with the ways in which it can fail. */
interface Faults {
  key: "reused";
  tenant: "suspended";
  credential: "beyond_terms";
  sandbox: "undeclared" | "too_many_resources";
  principal: "unknown" | "other_stack" | "disabled";
  standing: "not_held";
  parent: "unknown" | "ended";
  narrowing: "other_stack" | "other_credential" | "depth" | "beyond_parent" | "ancestor_name";
  run: "other_principal" | "stale" | "leap";
  budget: "beyond_parent";
}

export type MintCheckName = keyof Faults;

/** A check passed if it has no `fault`. `subjects` are the sandboxes or resources that it is about. */
export type MintCheck<Names extends MintCheckName = MintCheckName> = {
  [Name in Names]: {
    readonly name: Name;
    readonly fault?: Faults[Name] | undefined;
    readonly subjects?: readonly string[];
    readonly declined?: Declined | undefined;
  };
}[Names];

/** What a mint would be made of, and whether it may be. */
export interface MintReview {
  /** All of them, in the order in which their errors are reported. */
  readonly checks: readonly MintCheck[];
  readonly sandboxes: Sandbox[];
  readonly parent: RunGrant | undefined;
  /** The run's newest grant. */
  readonly previous: RunGrant | undefined;
  readonly generation: number;
}

type Asker = Pick<Context, "actor" | "now" | "semantics">;

export function reviewMint(state: State, asker: Asker, request: MintRequest): MintReview {
  const { actor, now, semantics } = asker;
  const previousId = state.runs.get(runKey(request.stack, request.run));
  const previous = previousId === undefined ? undefined : required(state.runGrants, previousId);
  const parent = request.parent === undefined ? undefined : state.runGrants.get(request.parent);
  const declared = catalogueOf(state).stack(appStack(request.stack))?.sandboxes ?? new Map<string, DeclaredSandbox>();
  const copies = request.allow.flatMap((name) => declared.get(name) ?? []).map(copyOf);
  const sandboxes = copies.map((copy) => withApprovedSources(state, request.stack, copy));
  const latest = latestGeneration(previous, semantics);
  const generation = request.asked_generation ?? latest + 1;

  const suspended = refuseIfSuspended(state);
  const beyondTerms = authorize(state, actor, { verb: "mint", request }, now);
  const taken =
    previous && isLive(previous, now) && authorize(state, actor, { verb: "supersede", grant: previous }, now);

  const checks: MintCheck[] = [
    ...keyChecks(state, asker, request),
    { name: "tenant", fault: suspended && "suspended", declined: suspended },
    { name: "credential", fault: beyondTerms && "beyond_terms", declined: beyondTerms },
    ...(taken ? [{ name: "run", fault: "other_principal", declined: taken } as const] : []),
    sandboxCheck(request, declared, sandboxes),
    principalCheck(state, request),
    ...standingChecks(state, request, sandboxes),
    ...parentChecks(state, asker, request, parent, sandboxes),
    ...(taken ? [] : [generationCheck(request, latest, generation, semantics)]),
    ...(parent ? [budgetCheck(request, parent)] : []),
  ];
  return { checks, sandboxes, parent, previous, generation };
}

/** A run whose counter was used up, as semantics 1 allowed, starts again. */
function latestGeneration(previous: RunGrant | undefined, { boundsGenerations }: Semantics): number {
  const latest = previous?.generation ?? 0;
  return boundsGenerations && latest === Number.MAX_SAFE_INTEGER ? 0 : latest;
}

/** The mint that this caller made with the same Idempotency-Key. */
export function earlierMint(
  state: State,
  { actor }: Asker,
  request: MintRequest,
): { grant: string; same: boolean } | undefined {
  if (request.idempotency_key === undefined) return undefined;
  const earlier = state.mintKeys.get(keyOf(actor.id ?? "", request.idempotency_key));
  return earlier && { grant: earlier.grant, same: earlier.request === canonicalRequest(request) };
}

function keyChecks(state: State, asker: Asker, request: MintRequest): MintCheck<"key">[] {
  const earlier = earlierMint(state, asker, request);
  if (earlier === undefined || earlier.same) return [];
  const declined = refuse("invalid_arg", "Idempotency-Key: this key was used with other parameters; choose a new key");
  return [{ name: "key", fault: "reused", subjects: [earlier.grant], declined }];
}

function sandboxCheck(
  request: MintRequest,
  declared: ReadonlyMap<string, Sandbox>,
  sandboxes: readonly Sandbox[],
): MintCheck<"sandbox"> {
  const missing = request.allow.filter((name) => !declared.has(name));
  if (missing.length > 0) {
    const stack = appStack(request.stack);
    const has = [...declared.keys()].sort().join(", ") || "none";
    const next = `add ${stack}/SANDBOXES/${missing[0]}.yaml and run: txco apply`;
    const message = `the stack ${stack} declares no sandbox ${missing[0]} (it has: ${has}); ${next}`;
    return { name: "sandbox", fault: "undeclared", subjects: missing, declined: refuse("no_sandbox", message) };
  }
  if (resourcesOf(sandboxes).length <= resourcesPerGrantMax) return { name: "sandbox" };
  const message = `allow: these sandboxes name more than ${resourcesPerGrantMax} secrets and capabilities`;
  return { name: "sandbox", fault: "too_many_resources", declined: refuse("invalid_arg", message) };
}

function principalCheck(state: State, { stack, principal }: MintRequest): MintCheck<"principal"> {
  const declined = enabledPrincipal(state, stack, principal);
  if (!isDeclined(declined)) return { name: "principal" };
  const { code } = declined.refusal;
  const fault = code === "not_found" ? "unknown" : code === "not_owner" ? "other_stack" : "disabled";
  return { name: "principal", fault, declined };
}

/** One check for each resource. The first that fails refuses in the name of all. */
function standingChecks(
  state: State,
  { principal, stack }: MintRequest,
  sandboxes: Sandbox[],
): MintCheck<"standing">[] {
  const resources = resourcesOf(sandboxes);
  const missing = resources.filter((resource) => !liveStandingGrant(state, { principal, ...namedBy(resource) }));
  const declined = missing.length === 0 ? undefined : refuseUnheld(stack, principal, missing);
  return resources.map((resource) =>
    missing.includes(resource)
      ? { name: "standing", fault: "not_held", subjects: [resource], declined }
      : { name: "standing", subjects: [resource] },
  );
}

function refuseUnheld(stack: string, principal: string, missing: readonly string[]): Declined {
  const put = `txco grant put --stack ${stack} --principal ${principal}`;
  const commands = ([undefined, "use"] as const).flatMap((wanted) => {
    const flags = missing.map(namedBy).flatMap(({ kind, name, verb }) => (verb === wanted ? `--${kind} ${name}` : []));
    return flags.length === 0 ? [] : `${put} ${flags.join(" ")}${wanted ? ` --verb ${wanted}` : ""}`;
  });
  const next = `grant that with: ${commands.join(" && ")}`;
  return refuse("exceeds_standing", `${principal} holds no standing grant for ${missing.join(", ")}; ${next}`);
}

function parentChecks(
  state: State,
  { actor, now }: Asker,
  request: MintRequest,
  parent: RunGrant | undefined,
  sandboxes: readonly Sandbox[],
): MintCheck<"parent" | "narrowing">[] {
  if (request.parent === undefined) return [];
  if (parent === undefined) {
    const declined = refuse("parent_not_live", `no run grant ${request.parent} in this tenant`);
    return [{ name: "parent", fault: "unknown", declined }];
  }
  const ended = endOf(state, parent, now);
  const notLive =
    ended && refuse("parent_not_live", `the parent ${parent.id} has ended (${ended})`, dueEnd(state, parent, now));
  const live: MintCheck<"parent"> = { name: "parent", fault: notLive && "ended", declined: notLive };

  const declined = authorize(state, actor, { verb: "narrow", grant: parent }, now);
  if (declined === undefined) return [live, narrowingCheck(state, request, parent, sandboxes)];
  const fault = declined.refusal.cause === "other_stack" ? "other_stack" : "other_credential";
  return [{ name: "narrowing", fault, declined }, live];
}

function narrowingCheck(
  state: State,
  { run }: MintRequest,
  parent: RunGrant,
  sandboxes: readonly Sandbox[],
): MintCheck<"narrowing"> {
  const name = "narrowing";
  if (parent.depth >= depthMax) {
    return { name, fault: "depth", declined: refuse("depth", `a run grant is narrowed at most ${depthMax} times`) };
  }
  const beyond = resourcesOf(sandboxes).filter((resource) => !parent.allow.includes(resource));
  beyond.push(...networkBeyond(state, sandboxes, parent.sandboxes));
  if (beyond.length > 0) {
    const declined = refuse("exceeds_parent", `the parent does not name ${beyond.join(", ")}`);
    return { name, fault: "beyond_parent", subjects: beyond, declined };
  }
  if (!lineage(state, parent).some((ancestor) => ancestor.run === run)) return { name };
  const message = `run: an ancestor has this name; give the child its own, such as ${parent.run}/step`;
  return { name, fault: "ancestor_name", declined: refuse("invalid_arg", message) };
}

function lineage(state: State, grant: RunGrant): RunGrant[] {
  return grant.parent === undefined ? [grant] : [grant, ...lineage(state, required(state.runGrants, grant.parent))];
}

function generationCheck(
  { run }: MintRequest,
  latest: number,
  generation: number,
  semantics: Semantics,
): MintCheck<"run"> {
  if (generation <= latest || !Number.isSafeInteger(generation)) {
    const message = `the run ${run} already has generation ${latest}; ask for a later one`;
    return { name: "run", fault: "stale", declined: refuse("stale_generation", message) };
  }
  const ceiling = Math.max(generationLeapMax, latest + 1);
  if (generation <= ceiling || !semantics.boundsGenerations) return { name: "run" };
  const message = `generation: must be at most ${ceiling}, so that the run always has a next one`;
  return { name: "run", fault: "leap", declined: refuse("invalid_arg", message) };
}

function budgetCheck({ budget }: MintRequest, parent: RunGrant): MintCheck<"budget"> {
  const left = Math.max(0, parent.budget - parent.spent);
  if (budget <= left) return { name: "budget" };
  const declined = refuse("exceeds_parent", `budget ${budget} is more than the ${left} that the parent has left`);
  return { name: "budget", fault: "beyond_parent", declined };
}
