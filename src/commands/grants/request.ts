import { currentSemantics, type SealedRef } from "../../events/fields.js";
import { type Checks, type Presentation, proposalReason, type RefusalReason } from "../../events/grants/requests.js";
import type { EventData, NewEvent } from "../../events/index.js";
import { appStack, grantStackName, owningStack, type ResourceKind } from "../../events/names.js";
import { type RunGrant, resourceOf } from "../../projections/grants/run-grants.js";
import { liveStandingGrant } from "../../projections/grants/standing-grants.js";
import { ledgerFacts } from "../../projections/ledger.js";
import type { Secret } from "../../projections/secrets.js";
import type { State } from "../../projections/state.js";
import type { JsonObject } from "../../rules/index.js";
import type { Catalogue } from "../stacks/catalogue.js";
import { about, endReason, isLive } from "./expiry.js";
import { type Judgement, judge, type RuleRun } from "./grant-rules.js";

const clockSkewMsMax = 60_000;

/** One request, put to the `_grant` stack. `slot` tells it from the other requests of its opening. */
export interface Question {
  readonly slot: string;
  readonly catalogue: Catalogue;
  readonly facts: JsonObject;
}

/** What the node knows and the ledger does not. Replay supplies the same from the record. */
export interface Inputs {
  /** The stacks that decide. A backtest passes edited ones. */
  catalogue(state: State): Catalogue;
  /** Whether a refusal with this key is inside its window. */
  remembers(key: string): boolean;
  /** Whether this value has been fetched and decrypted. */
  holds(value: SealedRef): boolean;
  /** What the rules gathered outside the writer, if they ran on this same question. */
  ruleRun(question: Question): RuleRun | undefined;
}

/** A refusal as its window remembers it. */
export interface RefusalMemo {
  readonly key: string;
  readonly about: Omit<EventData<"RefusalsRepeated">, "first_rid" | "count">;
}

/** Every way that a presentation ends, but for success. The `needs` outcomes append nothing and ask to be tried again. */
export type Setback =
  | { readonly status: "refused"; readonly memo: RefusalMemo; readonly sandbox?: string | undefined }
  | { readonly status: "repeated"; readonly key: string; readonly sandbox?: string | undefined }
  | { readonly status: "needs_rules"; readonly question: Question }
  | { readonly status: "needs_values"; readonly values: readonly SealedRef[] };

/** The hard checks on the grant itself, which no rule can change. */
export function grantRefusal(
  state: State,
  grant: RunGrant,
  { exec }: Presentation,
  now: number,
): RefusalReason | undefined {
  if (exec !== undefined && owningStack(exec.stack) !== owningStack(grant.stack)) return "other_stack";
  if (!isLive(grant, now)) return endReason(grant);
  if (grant.issuedAt > now + clockSkewMsMax) return "clock_skew";
  if (ledgerFacts(state).suspended) return "tenant_suspended";
  if (exec === undefined) return undefined;
  return exec.workspace === grant.workspace && appStack(exec.stack) === appStack(grant.stack)
    ? undefined
    : "other_workspace";
}

/** Keyed by grant and reason alone, so that invented names cannot fill the ledger. */
export function grantMemo(id: string, grant: RunGrant | undefined, reason: RefusalReason): RefusalMemo {
  return { key: `${id} ${reason}`, about: { grant: id, principal: grant?.principal, run: grant?.run, reason } };
}

export interface Request {
  readonly kind: ResourceKind;
  readonly name: string;
  readonly exists: boolean;
  readonly sandbox?: string;
  readonly env?: string;
  readonly secret?: Secret | undefined;
  /** The grant's total, with this opening's earlier charges. */
  readonly spent: number;
  /** True when another variable of the same sandbox has paid for this secret. */
  readonly paid: boolean;
}

export type Verdict =
  | { readonly question: Question }
  | { readonly question?: undefined; readonly event: NewEvent; readonly reason: RefusalReason | undefined };

export interface Hearing {
  readonly state: State;
  readonly now: number;
  readonly grant: RunGrant;
  readonly presentation: Presentation;
  readonly inputs: Inputs;
}

/** Decides one request: its last hard check, the proposal, then the rules. */
export function decideRequest(hearing: Hearing, request: Request): Verdict {
  const { state, now, grant, inputs } = hearing;
  const checks = checksOf(state, grant, request);
  if (!checks.exists) return verdict(grant, request, { checks }, "exists");

  const failed = proposalReason.options.find((check) => !checks[check]);
  const proposal = failed ?? "allow";
  const catalogue = inputs.catalogue(state);
  const rules = catalogue.stack(grantStackName);
  if (rules === undefined) return verdict(grant, request, { checks, proposal }, failed);

  const slot = `${request.sandbox ?? ""} ${request.env ?? ""}`;
  const question = { slot, catalogue, facts: factsOf(hearing, request, checks, failed) };
  // A capability's input must be sealed as evidence first. Any other request may need nothing but the time.
  const run = inputs.ruleRun(question) ?? (request.kind === "secret" ? { now } : undefined);
  const judgement: Judgement | undefined = run && judge(catalogue, rules, question.facts, run);
  if (judgement === undefined) return { question };
  const reason = judgement.allow === undefined ? failed : judgement.reason;
  return verdict(grant, request, { checks, proposal, rules: judgement.ruling }, reason);
}

function checksOf(state: State, grant: RunGrant, { kind, name, exists, secret, spent, paid }: Request): Checks {
  const { principal } = grant;
  const pull = secret?.pull;
  return {
    exists,
    allowlist: grant.allow.includes(resourceOf(kind, name)),
    standing:
      liveStandingGrant(state, { principal, kind, name }) !== undefined &&
      state.principals.get(principal)?.disabled === false,
    pull: kind === "capability" || pull === "any" || (pull === "reviewed" && grant.nodeClass === "reviewed"),
    budget: paid || spent < grant.budget,
  };
}

/** What the rules see as `@grant`. */
function factsOf(
  { state, grant, presentation }: Hearing,
  { kind, name, sandbox, env, secret, spent }: Request,
  checks: Checks,
  failed: string | undefined,
): JsonObject {
  const facts: Record<string, JsonObject[string]> = {
    phase: "request",
    tenant: ledgerFacts(state).tenant,
    kind,
    name,
    verb: kind === "secret" ? "release" : "invoke",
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
  if (grant.workspace !== undefined) facts.workspace = grant.workspace;
  if (secret !== undefined) facts.secret = { pull: secret.pull, version: secret.version, scope: secret.scope };
  return facts;
}

function verdict(
  grant: RunGrant,
  { kind, name, sandbox, env, secret }: Request,
  grounds: Pick<EventData<"RequestDecided">, "checks" | "proposal" | "rules">,
  reason: RefusalReason | undefined,
): Verdict {
  const data: EventData<"RequestDecided"> = {
    grant: grant.id,
    principal: grant.principal,
    run: grant.run,
    kind,
    name,
    sandbox,
    env,
    secret: secret && { scope: secret.scope, version: secret.version, pull: secret.pull },
    checks: grounds.checks,
    proposal: grounds.proposal,
    rules: grounds.rules,
    verdict: reason === undefined ? "allow" : "refuse",
    reason,
    semantics: currentSemantics,
  };
  return { event: { type: "RequestDecided", data }, reason };
}

export function requestKey(grant: RunGrant, kind: ResourceKind, name: string, sandbox = ""): string {
  return `${grant.id} ${kind} ${name} ${sandbox}`;
}

export function requestMemo(grant: RunGrant, { kind, name, sandbox }: Request, reason: RefusalReason): RefusalMemo {
  return { key: requestKey(grant, kind, name, sandbox), about: { ...about(grant), kind, name, sandbox, reason } };
}

export function charge(grant: RunGrant, spent: number): NewEvent {
  return { type: "BudgetCharged", data: { grant: grant.id, spent } };
}
