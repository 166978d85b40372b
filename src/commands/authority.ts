import { secretsNamedBy } from "../events/feeds.js";
import { type Actor, tenantScope } from "../events/fields.js";
import type { CredentialTerms, DenialCause } from "../events/identity/credentials.js";
import { appStack, owningStack, systemTenant } from "../events/names.js";
import { seatIsLive } from "../projections/agents/teams.js";
import type { RunGrant } from "../projections/grants/run-grants.js";
import { credentialIsLive } from "../projections/identity/credentials.js";
import { ledgerFacts } from "../projections/ledger.js";
import { liveSecret } from "../projections/secrets.js";
import type { State } from "../projections/state.js";
import { required, rows } from "../projections/table.js";
import { bootStack } from "../rules/index.js";
import { declaredRoles } from "../stacks/access/tenant-file.js";
import { whyClosed } from "../stacks/namespaces.js";
import { isRequester, minterOf, requesterInWords } from "./approvals/requesters.js";
import { type Decider, type Declined, type RefusalCode, refuse } from "./decision.js";
import { admission, type Terms } from "./identity/admission.js";
import { hasRole, identityInWords, identityOf, isSameIdentity, isSignedIn } from "./identity/identities.js";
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

/** Whether an op or a route of this name takes access away. Closing a grant is only the usual end of a run. */
export function revokes(name: string): boolean {
  return /\/(revoke|contain|disable|suspend|sign-out)$/.test(name);
}

/** Whether this is a step of such an op. Those are decided before whatever else is waiting. */
export function isRevocation(purpose: Purpose | undefined): boolean {
  return purpose?.verb === "call" && revokes(purpose.op);
}

type GrantVerb = "read" | "end" | "narrow" | "renew" | "hand over";

/** What a decider asks about once it has found its target in the state. */
type Targeted =
  | { readonly verb: "mint"; readonly request: Terms }
  | { readonly verb: GrantVerb; readonly grant: RunGrant }
  | { readonly verb: "supersede"; readonly grant: RunGrant }
  | { readonly verb: "append"; readonly namespace: string }
  /** `names` are the secrets that would be set in the caller's stack. With none, it is a listing. */
  | { readonly verb: "edit secrets"; readonly names: readonly string[] }
  | { readonly verb: "apply"; readonly stacks: readonly string[] }
  | { readonly verb: "issue"; readonly terms: CredentialTerms }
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
        denyOtherRole(state, action.callers, actor) ??
        (routesOtherTenants(actor, action.callers) ? undefined : denyWhileSuspended(state, actor))
      );
    case "mint":
      return denyBeyondRunner(state, actor, action.request) ?? denyUnadmitted(state, actor, action.request, now);
    case "supersede":
      return denyTakingRun(state, actor, action.grant);
    case "read":
    case "end":
    case "narrow":
    case "renew":
    case "hand over":
      return (
        denyOthersGrant(state, actor, action.verb, action.grant) ??
        denyOthersApproval(state, actor, action.verb, action.grant)
      );
    case "edit secrets":
      return denyUnlessEditor(state, actor, action.names);
    case "apply":
      if (actor.kind === "admin" || !action.stacks.includes(bootStack)) return undefined;
      return deny("role", "forbidden", `${bootStack} routes for every tenant, so only an admin changes it`);
    case "issue":
      if (actor.kind === "admin" || actor.kind === "node") return undefined;
      if (action.terms.role !== "admin" && !isReserved(action.terms.stack)) return undefined;
      return deny("role", "forbidden", "only an admin issues a credential that reaches out of this tenant");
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

function isReserved(stack: string | undefined): boolean {
  return stack !== undefined && owningStack(stack) === owningStack(bootStack);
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
    const signsIn = kind === "person" ? "sign in again with: txco login" : "sign in again";
    const next = credential?.identity?.issuer === undefined ? "ask an admin for a new one" : signsIn;
    return deny(cause, "unauthorized", `this credential was revoked or has expired; ${next}`);
  }
  // Disabling revokes their live credentials. This is for one that had expired, and that a clock set back would revive.
  if (credential.terms.person !== undefined && state.people.get(credential.terms.person)?.disabledAt !== undefined) {
    return deny("revoked", "unauthorized", "this person is disabled");
  }
  if (credential.identity !== undefined && !catalogueOf(state).access.trusts(credential.identity)) {
    return deny("issuer_removed", "unauthorized", "the issuer of this sign-in is no longer trusted; sign in again");
  }
  const bound = credential.terms.stack;
  if (bound === undefined && kind !== "admin" && kind !== "auditor" && isReserved(actor.stack)) {
    return deny("other_stack", "forbidden", `only an admin acts as ${actor.stack}`);
  }
  if (bound === undefined || actor.stack === bound) return undefined;
  // A runner's list of sandboxes means those of its own stack, and a slot's may give other secrets.
  if (kind === "stack" && isWithin(actor.stack ?? "", bound)) return undefined;
  const whose = kind === "runner" ? "runner credential" : "credential";
  return deny("other_stack", "forbidden", `this ${whose} acts only as the stack ${bound}`);
}

function denyOtherRole(state: State, callers: readonly CallerKind[], actor: Actor): Declined | undefined {
  const { kind } = actor;
  if (callers.includes(kind) || declaredRoles.some((role) => callers.includes(role) && hasRole(state, actor, role)))
    return undefined;
  const roles = callers.filter((caller) => caller !== "rule").join(" or ");
  return deny("role", "forbidden", `this takes a credential with the role ${roles}, and the caller's is ${kind}`);
}

/** Admins, operators and auditors must be able to review a suspended tenant. A watcher only reports. */
function denyWhileSuspended(state: State, actor: Actor): Declined | undefined {
  const { kind, id = "" } = actor;
  const exempt = kind === "seat" ? state.seats.get(id)?.watches !== undefined : ["admin", "run", "node"].includes(kind);
  return exempt || declaredRoles.some((role) => hasRole(state, actor, role)) ? undefined : refuseIfSuspended(state);
}

/** `_sys/boot` routes every tenant's web requests, so it may still read what an auditor may. */
function routesOtherTenants({ kind, stack }: Actor, callers: readonly CallerKind[]): boolean {
  return kind === "rule" && stack === bootStack && callers.includes("auditor");
}

function denyBeyondRunner(state: State, actor: Actor, request: Terms): Declined | undefined {
  if (actor.kind !== "runner") return undefined;
  const { principal, allow = [], node_class } = required(state.credentials, actor.id ?? "").terms;
  const only = (what: string): Declined =>
    deny("not_its_own", "forbidden", `this runner credential mints only ${what}`);
  if (request.principal !== principal) return only(`for ${principal}`);
  if (!request.allow.every((name) => allow.includes(name))) return only(`with the sandboxes ${allow.join(", ")}`);
  return request.node_class === "reviewed" && node_class !== "reviewed" ? only("for unreviewed nodes") : undefined;
}

function denyUnadmitted(state: State, actor: Actor, request: Terms, now: number): Declined | undefined {
  const identity = identityOf(state, actor);
  const why = identity && admission(catalogueOf(state).access, identity, request, now).why;
  return why
    ? deny(
        "not_its_own",
        "forbidden",
        `${identityInWords(identity)} may not act as ${request.principal} on these terms: ${why}`,
      )
    : undefined;
}

function denyTakingRun(state: State, actor: Actor, { run, principal, identity }: RunGrant): Declined | undefined {
  const taken = (whose: string): Declined =>
    deny("not_its_own", "forbidden", `the run ${run} is live for ${whose}; choose another run name`);
  if (isSignedIn(actor)) return isSameIdentity(identityOf(state, actor), identity) ? undefined : taken("someone else");
  if (actor.kind !== "runner") return undefined;
  return required(state.credentials, actor.id ?? "").terms.principal === principal
    ? undefined
    : taken("another principal");
}

function denyOthersGrant(state: State, actor: Actor, verb: GrantVerb, grant: RunGrant): Declined | undefined {
  const { kind, id, stack = "" } = actor;
  if (verb === "read" && hasRole(state, actor, "auditor")) return undefined;
  if (isSameIdentity(identityOf(state, actor), grant.identity)) return undefined;
  if (isSignedIn(actor) && !hasRole(state, actor, "operator")) {
    return deny("not_its_own", "forbidden", `a ${kind} acts only on its own run grants, and ${grant.id} is not one`);
  }

  const minter = owningStack(grant.stack);
  if (owningStack(stack) !== minter) {
    const not = stack === "" ? "so name that with --stack" : `not by ${owningStack(stack)}`;
    return deny("other_stack", "not_owner", `${grant.id} was minted by the stack ${minter}, ${not}`);
  }
  if (kind === "runner" && id !== grant.credential) {
    const message = `a runner credential acts only on run grants that it minted, and ${grant.id} is not one`;
    return deny("not_its_own", "forbidden", message);
  }
  // A grant opens its own app stack's secrets, so a slot that could use it would get those of the stack above.
  if ((verb !== "renew" && verb !== "hand over") || appStack(stack) === appStack(grant.stack)) return undefined;
  return deny(
    "other_stack",
    "not_owner",
    `${grant.id} opens the secrets of ${appStack(grant.stack)}, so ${appStack(stack)} cannot use it`,
  );
}

/** People approved the work of one requester, so not even an admin takes it over. */
function denyOthersApproval(state: State, actor: Actor, verb: GrantVerb, grant: RunGrant): Declined | undefined {
  if (grant.approved === undefined || verb === "read" || verb === "end") return undefined;
  const requester = minterOf(state, grant);
  if (isRequester(state, actor, requester)) return undefined;
  const only = "and nobody else fetches its token, renews it or narrows it";
  return deny("not_its_own", "forbidden", `${grant.id} was approved for ${requesterInWords(requester)}, ${only}`);
}

function denyUnlessEditor(state: State, actor: Actor, names: readonly string[]): Declined | undefined {
  const identity = identityOf(state, actor);
  if (identity === undefined || hasRole(state, actor, "operator")) return undefined;
  if (names.length === 0 && hasRole(state, actor, "auditor")) return undefined;
  const stack = appStack(actor.stack ?? "");
  if (!catalogueOf(state).access.edits(stack, identity)) {
    const which = stack === "" ? "a stack that you name with --stack" : stack;
    return deny("role", "forbidden", `this takes an operator, or one of the editors in the ACCESS.yaml of ${which}`);
  }
  const { managers } = catalogueOf(state);
  const manager = names.find((name) => managers.has(name));
  if (manager !== undefined)
    return deny(
      "role",
      "forbidden",
      `${manager} is the manager of ${managers.get(manager)}, so only an operator sets it`,
    );
  const ofFeeds = rows(state.feeds).flatMap(({ settings }) => secretsNamedBy(settings));
  const fed = ofFeeds.find(({ name }) => names.includes(name));
  if (fed !== undefined) return deny("role", "forbidden", `a feed uses ${fed.name}, so only an operator sets it`);
  // The stack's own secret would be used in place of the tenant's, which is not the editor's to replace.
  const shadowed = names.find((name) => liveSecret(state, name, tenantScope) !== undefined);
  if (shadowed === undefined) return refuseIfSuspended(state);
  return deny("role", "forbidden", `the tenant has a secret ${shadowed}, so only an operator sets one for ${stack}`);
}

/** An admin who names no stack acts for the tenant, and may append anywhere. So may an operator, but for what routes tenants. */
function denyClosedNamespace(state: State, { kind, stack }: Actor, namespace: string): Declined | undefined {
  const closed = catalogueOf(state).closedNamespaces.get(namespace);
  if (stack === undefined && kind !== "admin" && closed?.closedBy === bootStack) {
    return deny(
      "role",
      "forbidden",
      `${bootStack} closes the namespace ${namespace}; name one of its writers with --stack`,
    );
  }
  const why = stack && whyClosed(namespace, closed, stack);
  return why ? deny("other_stack", "forbidden", why) : undefined;
}

/** The decider, provided that its caller may do `action`. */
export function ifAuthorized<Answer>(action: Targeted, decide: Decider<Answer>): Decider<Answer> {
  return (state, context) => authorize(state, context.actor, action, context.now) ?? decide(state, context);
}
