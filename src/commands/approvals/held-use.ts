import type { ApprovalSubject } from "../../events/approvals.js";
import type { Fingerprint } from "../../events/fields.js";
import type { NewEvent } from "../../events/index.js";
import { credentialsBehind, type RunGrant } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { under } from "../../projections/table.js";
import type { Context } from "../decision.js";
import type { Request, RequestContext } from "../grants/request.js";
import { type ApprovalAsk, digestOf, type Gated, gate, openApproval, policiesNamed } from "./gate.js";
import { barredBy, credentialsAsking, minterOf } from "./requesters.js";

export type GatedUse =
  | Gated
  | { readonly status: "unknown_policy" | "too_large_to_show"; readonly expired: readonly NewEvent[] }
  | { readonly status: "needs_shown" };

export function firstGeneration({ first, id }: RunGrant): string {
  return first ?? id;
}

export function awaitsApproval(state: State, grant: RunGrant): boolean {
  return state.grantsApprovals.scan({ prefix: under(firstGeneration(grant)), limit: 1 }).length > 0;
}

/** What approvals make of a use whose every request would be allowed, and for which the rules named these policies. */
export function gateUse(
  { state, grant, presentation, inputs }: RequestContext,
  context: Context,
  requests: readonly Request[],
  names: readonly string[],
): GatedUse {
  const policies = policiesNamed(state, names);
  if (typeof policies === "string") return { status: "unknown_policy", expired: [] };
  const { shown } = inputs;
  if (shown === undefined) return { status: "needs_shown" };
  if (shown.tooLarge) return { status: "too_large_to_show", expired: [] };

  const fetcher = state.tokenFetchers.get(presentation.token_id ?? "");
  const barred = barredBy(state, [fetcher, ...credentialsAsking(state, context), ...credentialsBehind(state, grant)]);
  const asked = { policies, requester: minterOf(state, grant), run: grant.run, barred };
  const askWith = (input: Fingerprint | undefined): ApprovalAsk => ({
    ...asked,
    subject: subjectOf(grant, requests, input),
    input: shown.input,
    reason: shown.reason,
  });
  // It may have been asked for before the keys were rotated.
  const earlier = shown.fingerprints?.map(askWith).find((ask) => openApproval(state, digestOf(state, ask)));
  return gate(state, context, earlier ?? askWith(shown.input && { keys: shown.input.keys, mac: shown.input.mac }));
}

function subjectOf(grant: RunGrant, requests: readonly Request[], input: Fingerprint | undefined): ApprovalSubject {
  const { stack, principal, run, nodeClass: node_class } = grant;
  const [{ http, kind } = {}] = requests;
  const resources = new Map(
    requests.map(({ kind, name, sandbox, source }) => [
      `${sandbox} ${kind} ${name}`,
      { kind, name, sandbox, hash: source?.hash },
    ]),
  );
  return {
    kind: http !== undefined ? "network" : kind === "capability" ? "call" : "opening",
    ...{ stack, principal, run, node_class, http, input },
    grant: firstGeneration(grant),
    resources: [...resources.keys()].sort().flatMap((key) => resources.get(key) ?? []),
  };
}
