import type { SealedRef } from "../../events/fields.js";
import type { Presentation, RefusalReason } from "../../events/grants/requests.js";
import type { NewEvent } from "../../events/index.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { awaitsApproval, gateUse } from "../approvals/held-use.js";
import {
  type Accepted,
  accept,
  type Context,
  type Decider,
  type RecentRefusal,
  type RefusalMemo,
  reply,
} from "../decision.js";
import { about } from "./expiry.js";
import type { PolicyQuery } from "./grant-rules.js";
import { grantChecks, type HardCheck } from "./hard-checks.js";
import { dueEnd } from "./readmission.js";
import { decideRequest, type Inputs, type Request, type RequestContext } from "./request.js";

/** `reason` is for the chassis: work is told that it was refused, and never why. */
export interface Denied {
  readonly status: "denied";
  readonly reason: RefusalReason;
  readonly sandbox: string | undefined;
  /** For a repeat inside the refusal window: the request under which the trace says why. */
  readonly rid?: string | undefined;
  /** With `approval_required`: the approval to wait for. */
  readonly approval?: string;
}

/** Every way that a use ends, but for success. The `needs` outcomes append nothing and ask to be tried again. */
export type NotGranted =
  | Denied
  | { readonly status: "needs_rules"; readonly query: PolicyQuery }
  | { readonly status: "needs_leases"; readonly sources: readonly string[] }
  | { readonly status: "needs_shown" }
  | { readonly status: "needs_values"; readonly values: readonly SealedRef[] };

/** What the event of every refused use says. */
export interface RefusedUse extends Presentation {
  readonly principal: string | undefined;
  readonly run: string | undefined;
  readonly reason: RefusalReason;
  readonly semantics: number;
}

/** One way to use a run grant, such as opening sandboxes or calling a capability. */
export interface GrantUse<Granted> {
  readonly presentation: Presentation;
  /** Its own hard checks, which follow the grant's. */
  checks(grant: RunGrant, state: State): HardCheck[];
  /** In the order in which they are decided. It is asked only once the hard checks have passed. */
  requests(context: RequestContext): Request[];
  /** The name under which a refusal of this request is remembered, so that its repeats are not decided again. */
  rememberedAs?(request: Request, context: RequestContext): string;
  /** In place of that: every repeat is decided, and those refused for one reason are counted under this. */
  countedAs?(state: State, grant: RunGrant | undefined): Pick<UseMemo["data"], "origin" | "kind" | "name">;
  refused(use: RefusedUse, sandbox: string | undefined, state: State): NewEvent;
  /** Completes `events`, which allow and charge every request. */
  granted(context: RequestContext, requests: readonly Request[], events: NewEvent[]): Accepted<Granted | NotGranted>;
}

/** Every hard check of one use, by name. */
export function hardChecks(
  state: State,
  context: Pick<Context, "now" | "semantics">,
  grant: RunGrant,
  use: GrantUse<unknown>,
): HardCheck[] {
  return [...grantChecks(state, context, grant, use.presentation), ...use.checks(grant, state)];
}

/** Decides one whole use: its requests, their charges and the outcome are appended together or not at all. */
export function useGrant<Granted>(use: GrantUse<Granted>, inputs: Inputs): Decider<Granted | NotGranted> {
  return (state, context) => {
    const { presentation } = use;
    const deciding = { use, state, context };
    const grant = state.runGrants.get(presentation.grant);
    if (grant === undefined) return refuseByReason(deciding, undefined, "unknown_grant", []);
    const failed = hardChecks(state, context, grant, use).find(({ fault }) => fault !== undefined);
    if (failed?.fault !== undefined)
      return refuseByReason(deciding, grant, failed.fault, dueEnd(state, grant, context.now), failed);
    // A rule's exec fetches no token, so authority has not asked whose approval this is.
    if (grant.approved !== undefined && presentation.exec !== undefined && grant.rule === undefined)
      return refuseByReason(deciding, grant, "not_requester", []);

    const asked = { state, now: context.now, semantics: context.semantics, grant, presentation, inputs };
    const requests = use.requests(asked);
    const keyOf = (request: Request): string =>
      `${grant.id} ${request.kind} ${use.rememberedAs?.(request, asked)} ${request.sandbox ?? ""}`;
    // The window is checked for the whole use first, so that a hit runs no rule and charges nothing.
    let repeated: Accepted<Denied> | undefined;
    for (const request of use.rememberedAs ? requests : []) {
      const recent = context.recentRefusal(keyOf(request));
      if (recent === undefined) continue;
      // The window ignores a call's input, so work that waits for an approval is decided all the same.
      if (!awaitsApproval(state, grant)) return repeating(recent, request.sandbox);
      repeated ??= repeating(recent, request.sandbox);
    }

    const events: NewEvent[] = [];
    const policies: string[] = [];
    let { spent } = grant;
    for (const request of requests) {
      const verdict = decideRequest(asked, request, spent);
      if (verdict.decided === undefined) return reply({ status: "needs_rules", query: verdict.query });
      events.push({ type: "RequestDecided", data: verdict.decided });
      const { kind, name, sandbox, reason } = verdict.decided;
      policies.push(...(verdict.decided.rules?.approval ?? []));
      if (reason !== undefined) {
        if (repeated !== undefined) return repeated;
        if (use.countedAs) return refuseByReason(deciding, grant, reason, events);
        const data = { ...about(grant), kind, name, sandbox, reason };
        return refusing(deciding, { key: keyOf(request), type: "RefusalsRepeated", data }, sandbox, events);
      }
      if (request.charged) events.push({ type: "BudgetCharged", data: { grant: grant.id, spent: ++spent } });
    }
    if (policies.length === 0) return use.granted(asked, requests, events);
    return onceApproved(deciding, asked, requests, events, policies);
  };
}

/** The approval is used up with the events that it allows. Until then nothing is charged, and only the first ask is recorded. */
function onceApproved<Granted>(
  deciding: Deciding<Granted>,
  asked: RequestContext,
  requests: readonly Request[],
  events: readonly NewEvent[],
  policies: readonly string[],
): Accepted<Granted | NotGranted> {
  const { use, state, context } = deciding;
  const gated = gateUse(asked, context, requests, policies);
  if (gated.status === "needs_shown") return reply({ status: "needs_shown" });
  if (gated.status === "passed") return use.granted(asked, requests, [...gated.expired, gated.event, ...events]);

  const reason = gated.status === "held" ? "approval_required" : gated.status;
  const decided = events.flatMap(({ type, data }): NewEvent[] =>
    type === "RequestDecided"
      ? [{ type, data: data.rules?.approval ? { ...data, verdict: "refuse", reason } : data }]
      : [],
  );
  if (gated.status !== "held") return refuseByReason(deciding, asked.grant, reason, [...gated.expired, ...decided]);

  const held: Denied = { status: "denied", reason, sandbox: undefined, approval: gated.approval };
  if (gated.event === undefined) return reply({ ...held, rid: state.approvals.get(gated.approval)?.rid });
  const { principal, run } = asked.grant;
  const refused = { ...use.presentation, principal, run, reason, semantics: context.semantics.version } as const;
  return accept([...gated.expired, gated.event, ...decided, use.refused(refused, undefined, state)], () => held);
}

type UseMemo = Extract<RefusalMemo, { type: "RefusalsRepeated" }>;

interface Deciding<Granted = unknown> {
  readonly use: GrantUse<Granted>;
  readonly state: State;
  readonly context: Context;
}

/** Keyed by grant, reason, ended credential and declared origin alone, so that invented names cannot fill the ledger. */
function refuseByReason(
  deciding: Deciding,
  grant: RunGrant | undefined,
  reason: RefusalReason,
  before: readonly NewEvent[],
  check?: HardCheck,
): Accepted<Denied> {
  const { use, state, context } = deciding;
  const id = use.presentation.grant;
  const sandbox = check?.name === "sandbox" ? check.subjects?.[0] : undefined;
  const counted = use.countedAs?.(state, grant);
  const key = `${id} ${reason} ${check?.name === "credential" ? check.subjects : ""}${counted?.origin ?? ""}`;
  const recent = context.recentRefusal(key);
  // The window may have been opened by one token, and a grant's own end still has to be recorded.
  if (recent !== undefined) return { ...repeating(recent, sandbox), events: check ? before : [] };
  const data = { grant: id, principal: grant?.principal, run: grant?.run, ...counted, reason };
  return refusing(deciding, { key, type: "RefusalsRepeated", data }, sandbox, before);
}

function refusing(
  { use, state, context }: Deciding,
  memo: UseMemo,
  sandbox: string | undefined,
  before: readonly NewEvent[],
): Accepted<Denied> {
  const { principal, run, reason } = memo.data;
  const refused = { ...use.presentation, principal, run, reason, semantics: context.semantics.version };
  const event = use.refused(refused, sandbox, state);
  return { ...accept([...before, event], () => ({ status: "denied", reason, sandbox })), remember: memo };
}

function repeating(repeats: RecentRefusal, sandbox: string | undefined): Accepted<Denied> {
  const { reason } = (repeats.memo as UseMemo).data;
  return { ...reply({ status: "denied", reason, sandbox, rid: repeats.rid }), repeats };
}
