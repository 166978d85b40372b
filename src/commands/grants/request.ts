import type { Fingerprint, SealedRef } from "../../events/fields.js";
import {
  type Checks,
  type HttpTarget,
  type Presentation,
  proposalReason,
  type RefusalReason,
} from "../../events/grants/requests.js";
import type { Identity } from "../../events/identity/people.js";
import type { EventData } from "../../events/index.js";
import { appStack, grantStackName, type ResourceKind } from "../../events/names.js";
import { type RunGrant, resourceOf } from "../../projections/grants/run-grants.js";
import { liveStandingGrant } from "../../projections/grants/standing-grants.js";
import { ledgerFacts } from "../../projections/ledger.js";
import type { Secret } from "../../projections/secrets.js";
import type { State } from "../../projections/state.js";
import type { JsonObject } from "../../rules/index.js";
import type { DeclaredAccess } from "../../stacks/access/declared-access.js";
import type { GrantFact } from "../../stacks/grant-facts.js";
import type { Source } from "../../stacks/source-file.js";
import type { Semantics } from "../semantics.js";
import { type Catalogue, catalogueOf } from "../stacks/catalogue.js";
import { judge, type PolicyQuery, type RuleRun } from "./grant-rules.js";

/** What the node knows and the ledger does not. Replay supplies the same from the record. */
export interface Inputs {
  /** The stacks that decide. A backtest passes edited ones. */
  catalogue(state: State): Catalogue;
  /** Whether this value has been fetched and decrypted. */
  holds(value: SealedRef): boolean;
  /** What the rules gathered outside the writer, if they ran on this same query. */
  ruleRun(query: PolicyQuery): RuleRun | undefined;
  /** It is prepared only once a rule has asked for approval. */
  readonly shown?: Shown | undefined;
}

/** What approvers would be shown, beyond what the ledger holds. `fingerprints` are the input's under every key set. */
export interface Shown {
  readonly input?: SealedRef | undefined;
  readonly fingerprints?: readonly Fingerprint[] | undefined;
  readonly reason?: SealedRef | undefined;
  readonly tooLarge?: boolean;
}

/** One secret, lease or capability that is asked for. */
export interface Request {
  readonly kind: ResourceKind;
  readonly name: string;
  /** With `http`: the secret is to be added to that request, and not handed over. */
  readonly verb?: "use" | undefined;
  readonly http?: HttpTarget | undefined;
  readonly exists: boolean;
  readonly sandbox?: string | undefined;
  readonly env?: string | undefined;
  readonly file?: string | undefined;
  readonly secret?: Secret | undefined;
  readonly source?: Source | undefined;
  /** False when another variable or file of the same sandbox pays for this secret. */
  readonly charged: boolean;
}

/** All that a request is decided on. */
export interface RequestContext {
  readonly state: State;
  readonly now: number;
  readonly semantics: Semantics;
  readonly grant: RunGrant;
  readonly presentation: Presentation;
  readonly inputs: Inputs;
}

/** Either the decision, or the query on which the rules must first run outside the writer. */
export type Verdict =
  { readonly query: PolicyQuery; readonly decided?: undefined } | { readonly decided: EventData<"RequestDecided"> };

/** Decides one request: its last hard check, the proposal, then the rules. `spent` counts this use's earlier charges. */
export function decideRequest(context: RequestContext, request: Request, spent: number): Verdict {
  const { state, now, semantics, grant, inputs } = context;
  const checks = requestChecks(state, grant, request, spent);
  if (!checks.exists) return verdict(context, request, { checks }, "exists");
  // A run grant may have copied its sandboxes before the secret became a manager.
  if (request.kind === "secret" && semantics.keepsManagers && inputs.catalogue(state).managers.has(request.name))
    return verdict(context, request, { checks }, "manager_secret");

  const failed = proposalReason.options.find((check) => !checks[check]);
  const proposal = failed ?? "allow";
  const deployed = inputs.catalogue(state);
  const catalogue = semantics.brokenRulesRefuse ? deployed : deployed.overlookingErrors;
  const rules = catalogue.stack(grantStackName);
  if (rules === undefined) return verdict(context, request, { checks, proposal }, failed);

  const slot = `${request.sandbox ?? ""} ${request.env ?? ""} ${request.file ?? ""}`;
  const query = { slot, catalogue, facts: factsOf(context, request, spent, checks, failed) };
  // Rules that call no op and read no input need nothing but the time.
  const judgement = judge(query, rules, inputs.ruleRun(query) ?? { now });
  if (judgement === undefined) return { query };
  const reason = judgement.allow === undefined ? failed : judgement.reason;
  const asking = reason === undefined && semantics.rulesAskApproval ? judgement.asking : undefined;
  if (asking === "malformed")
    return verdict(context, request, { checks, proposal, rules: judgement.ruling }, "rule_malformed");
  if (asking?.approval?.some((name) => !catalogue.access.approvals.has(name))) {
    // A rule may have computed the name from a call's input, so it is not recorded.
    return verdict(context, request, { checks, proposal, rules: { ...asking, approval: undefined } }, "unknown_policy");
  }
  // The rule that overrode a failed check matters more to an auditor than the one that asked for approval.
  const ruling = asking && failed !== undefined ? { ...judgement.ruling, approval: asking.approval } : asking;
  return verdict(context, request, { checks, proposal, rules: ruling ?? judgement.ruling }, reason);
}

export function requestChecks(state: State, grant: RunGrant, request: Request, spent: number): Checks {
  const { kind, name, verb, exists, secret, source, charged } = request;
  const { principal } = grant;
  const pull = (secret ?? source)?.pull;
  return {
    exists,
    allowlist: grant.allow.includes(resourceOf(kind, name, verb)),
    standing:
      liveStandingGrant(state, { principal, kind, name, verb }) !== undefined &&
      state.principals.get(principal)?.disabled === false,
    // The pull policy governs only handing over.
    pull:
      verb === "use" ||
      kind === "capability" ||
      pull === "any" ||
      (pull === "reviewed" && grant.nodeClass === "reviewed"),
    budget: !charged || spent < grant.budget,
  };
}

/** What the rules see as `@grant`. */
function factsOf(
  { state, semantics, grant, presentation }: RequestContext,
  { kind, name, verb, http, sandbox, env, file, secret, source }: Request,
  spent: number,
  checks: Checks,
  failed: string | undefined,
): JsonObject {
  const facts: Partial<Record<GrantFact, JsonObject[string]>> = {
    phase: "request",
    tenant: ledgerFacts(state).tenant,
    kind,
    name,
    verb: verb ?? (kind === "capability" ? "invoke" : "release"),
    via: presentation.via,
    sandbox: sandbox ?? "",
    env: env ?? "",
    principal: { id: grant.principal, kind: grant.principal.slice(0, grant.principal.indexOf(":")) },
    grant: grant.id,
    run: grant.run,
    generation: grant.generation,
    depth: grant.depth,
    stack: appStack(grant.stack),
    node: { class: grant.nodeClass },
    checks,
    budget: { calls: grant.budget, spent },
    proposed: failed === undefined ? { allow: true } : { allow: false, reason: failed },
  };
  if (semantics.tellsOfFiles) facts.file = file ?? "";
  if (http !== undefined) facts.http = { origin: http.origin, method: http.method, entry: http.entry ?? "" };
  if (grant.workspace !== undefined) facts.workspace = grant.workspace;
  if (grant.identity !== undefined) facts.actor = actorFacts(catalogueOf(state).access, grant.identity);
  if (secret !== undefined) facts.secret = { pull: secret.pull, version: secret.version, scope: secret.scope };
  if (source !== undefined) facts.source = { kind: source.kind, pull: source.pull };
  return facts;
}

/** A claim that was a list of several is one here too. */
function actorFacts(access: DeclaredAccess, identity: Identity): JsonObject {
  const { person = "", issuer = "", claims = [] } = identity;
  const valuesOf = (name: string): string[] => claims.flatMap((claim) => (claim.name === name ? claim.value : []));
  const named = claims.map(({ name, value }) => [name, valuesOf(name).length > 1 ? valuesOf(name) : value]);
  return { person, issuer, groups: access.groupsOf(identity), claims: Object.fromEntries(named) };
}

function verdict(
  { grant, semantics }: RequestContext,
  { kind, name, http, sandbox, env, file, secret, source }: Request,
  grounds: Pick<EventData<"RequestDecided">, "checks" | "proposal" | "rules">,
  reason: RefusalReason | undefined,
): Verdict {
  const decided: EventData<"RequestDecided"> = {
    grant: grant.id,
    principal: grant.principal,
    run: grant.run,
    kind,
    name,
    sandbox,
    env,
    file,
    http,
    secret: secret && { scope: secret.scope, version: secret.version, pull: secret.pull },
    source: source && { kind: source.kind, pull: source.pull },
    checks: grounds.checks,
    proposal: grounds.proposal,
    rules: grounds.rules,
    verdict: reason === undefined ? "allow" : "refuse",
    reason,
    semantics: semantics.version,
  };
  return { decided };
}
