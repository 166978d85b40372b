import type { Actor } from "../events/fields.js";
import type { MintRequest } from "../events/grants/grants.js";
import type { DenialCause } from "../events/identity.js";
import { appStack, owningStack, systemTenant } from "../events/names.js";
import { seatIsLive } from "../projections/agents/teams.js";
import type { RunGrant } from "../projections/grants/run-grants.js";
import { credentialIsLive } from "../projections/identity/credentials.js";
import { ledgerFacts } from "../projections/ledger.js";
import type { State } from "../projections/state.js";
import { required } from "../projections/table.js";
import { bootStack } from "../rules/index.js";
import { whyClosed } from "../stacks/namespaces.js";
import { type Declined, type RefusalCode, refuse } from "./decision.js";
import { catalogueOf } from "./stacks/catalogue.js";

export type CallerKind = Actor["kind"];

/** What a whole command is for. The writer authorizes this before it decides the command. */
export type Purpose =
  /** A step of an op, which only `callers` may call. */
  | { readonly verb: "call"; readonly op: string; readonly callers: readonly CallerKind[] }
  /** A step of work that an op or a request began. */
  | { readonly verb: "continue" }
  /** A use of a run grant. The grant's own checks decide it, and record why. */
  | { readonly verb: "use" }
  /** Writing down what has happened already, which no change of authority can undo. */
  | { readonly verb: "record" };

/** What a decider asks about once it has found its target in the state. */
type Targeted =
  | { readonly verb: "mint"; readonly request: MintRequest }
  | { readonly verb: "read" | "end" | "narrow" | "renew" | "hand over"; readonly grant: RunGrant }
  | { readonly verb: "supersede"; readonly grant: RunGrant }
  | { readonly verb: "append"; readonly namespace: string }
  | { readonly verb: "dispatch"; readonly stack: string };

export type Action = Purpose | Targeted;

/** Whether `actor` may do this now. It is the one place that says so: undefined is a yes. */
export function authorize(state: State, actor: Actor, action: Action, now: number): Declined | undefined {
  switch (action.verb) {
    case "use":
    case "record":
      return undefined;
    case "continue":
      return denyEnded(state, actor, now) ?? denyWhileSuspended(state, actor);
    case "call":
      return (
        denyEnded(state, actor, now) ??
        denyOtherRole(action.callers, actor) ??
        (routesOtherTenants(actor, action.callers) ? undefined : denyWhileSuspended(state, actor))
      );
    case "mint":
      return denyBeyondRunner(state, actor, action.request);
    case "supersede":
      return denyTakingRun(state, actor, action.grant);
    case "read":
    case "end":
    case "narrow":
      return denyUnlessMinter(actor, action.grant);
    case "renew":
    case "hand over":
      return denyUnlessMinter(actor, action.grant) ?? denyOtherApp(actor, action.grant);
    case "append":
      return denyClosedNamespace(state, actor, action.namespace);
    case "dispatch":
      if (actor.kind !== "stack" || isWithin(action.stack, actor.stack ?? "")) return undefined;
      return deny("other_stack", "forbidden", `this credential acts only as the stack ${actor.stack}`);
  }
}

export function deny(cause: DenialCause, code: RefusalCode, message: string): Declined {
  return { events: [], refusal: { code, message, cause } };
}

export function refuseIfSuspended(state: State): Declined | undefined {
  const { suspended, tenant } = ledgerFacts(state);
  if (!suspended) return undefined;
  const message = `tenant ${tenant} is suspended; an admin resumes it with: txco tenant resume ${tenant}`;
  return deny("tenant_suspended", "no_tenant", message);
}

/** A stack's slots and channels are within it. */
function isWithin(stack: string, outer: string): boolean {
  return stack === outer || stack.startsWith(`${outer}/`);
}

/** A credential is judged in the ledger that holds it. For an admin's, that is `_system`. */
function denyEnded(state: State, actor: Actor, now: number): Declined | undefined {
  const { kind, id = "" } = actor;
  if (kind === "rule" || kind === "run" || kind === "node") return undefined;
  if (kind === "seat") {
    if (seatIsLive(state.seats.get(id))) return undefined;
    return refuse("unauthorized", "this seat has ended with its last name; join the team again");
  }
  if (kind === "admin" && ledgerFacts(state).tenant !== systemTenant) return undefined;

  const credential = state.credentials.get(id);
  if (credential === undefined || !credentialIsLive(credential, now)) {
    const cause = credential?.revokedAt === undefined ? "expired" : "revoked";
    return deny(cause, "unauthorized", "this credential was revoked or has expired; ask an admin for a new one");
  }
  const bound = credential.terms.stack;
  if (bound === undefined || actor.stack === bound) return undefined;
  // A runner's list of sandboxes means those of its own stack, and a slot's may give other secrets.
  if (kind === "stack" && isWithin(actor.stack ?? "", bound)) return undefined;
  const whose = kind === "runner" ? "runner credential" : "credential";
  return deny("other_stack", "forbidden", `this ${whose} acts only as the stack ${bound}`);
}

function denyOtherRole(callers: readonly CallerKind[], { kind }: Actor): Declined | undefined {
  if (callers.includes(kind)) return undefined;
  const roles = callers.filter((caller) => caller !== "rule").join(" or ");
  return deny("role", "forbidden", `this takes a credential with the role ${roles}, and the caller's is ${kind}`);
}

/** Admins and auditors must be able to review a suspended tenant. A watcher only reports. */
function denyWhileSuspended(state: State, { kind, id = "" }: Actor): Declined | undefined {
  const works =
    kind === "seat" ? state.seats.get(id)?.watches === undefined : ["stack", "runner", "rule"].includes(kind);
  return works ? refuseIfSuspended(state) : undefined;
}

/** `_sys/boot` routes every tenant's web requests, so it may still read what an auditor may. */
function routesOtherTenants({ kind, stack }: Actor, callers: readonly CallerKind[]): boolean {
  return kind === "rule" && stack === bootStack && callers.includes("auditor");
}

function denyBeyondRunner(state: State, actor: Actor, request: MintRequest): Declined | undefined {
  if (actor.kind !== "runner") return undefined;
  const { principal, allow = [], node_class } = required(state.credentials, actor.id ?? "").terms;
  const only = (what: string): Declined =>
    deny("not_its_own", "forbidden", `this runner credential mints only ${what}`);
  if (request.principal !== principal) return only(`for ${principal}`);
  if (!request.allow.every((name) => allow.includes(name))) return only(`with the sandboxes ${allow.join(", ")}`);
  return request.node_class === "reviewed" && node_class !== "reviewed" ? only("for unreviewed nodes") : undefined;
}

function denyTakingRun(state: State, actor: Actor, { run, principal }: RunGrant): Declined | undefined {
  if (actor.kind !== "runner" || required(state.credentials, actor.id ?? "").terms.principal === principal) {
    return undefined;
  }
  return deny("not_its_own", "forbidden", `the run ${run} is live for another principal; choose another run name`);
}

/** An auditor reads any stack's grants. */
function denyUnlessMinter({ kind, id, stack = "" }: Actor, grant: RunGrant): Declined | undefined {
  const minter = owningStack(grant.stack);
  if (kind !== "auditor" && owningStack(stack) !== minter) {
    const message = `${grant.id} was minted by the stack ${minter}, not by ${owningStack(stack)}`;
    return deny("other_stack", "not_owner", message);
  }
  if (kind !== "runner" || id === grant.credential) return undefined;
  const message = `a runner credential acts only on run grants that it minted, and ${grant.id} is not one`;
  return deny("not_its_own", "forbidden", message);
}

/** A grant opens its own app stack's secrets, so a slot that could use it would get those of the stack above. */
function denyOtherApp({ stack = "" }: Actor, grant: RunGrant): Declined | undefined {
  const [caller, minter] = [appStack(stack), appStack(grant.stack)];
  if (caller === minter) return undefined;
  return deny("other_stack", "not_owner", `${grant.id} opens the secrets of ${minter}, so ${caller} cannot use it`);
}

/** An admin who names no stack acts for the tenant, and may append anywhere. */
function denyClosedNamespace(state: State, { stack }: Actor, namespace: string): Declined | undefined {
  const why = stack && whyClosed(namespace, catalogueOf(state).closedNamespaces.get(namespace), stack);
  return why ? deny("other_stack", "forbidden", why) : undefined;
}
