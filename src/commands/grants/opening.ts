import { currentSemantics, type SealedRef } from "../../events/fields.js";
import { type Presentation, type RefusalReason, variablesPerOpeningMax } from "../../events/grants/requests.js";
import type { EventData, NewEvent } from "../../events/index.js";
import type { Sandbox } from "../../events/names.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { secretFor } from "../../projections/secrets.js";
import { type Accepted, accept, type Decider, reply } from "../decision.js";
import { dueExpiry } from "./expiry.js";
import {
  charge,
  decideRequest,
  grantMemo,
  grantRefusal,
  type Hearing,
  type Inputs,
  type RefusalMemo,
  requestKey,
  requestMemo,
  type Setback,
} from "./request.js";

export interface Opening {
  readonly presentation: Presentation;
  /** In the order asked for, with no repeats. */
  readonly sandboxes: readonly string[];
}

export interface Opened {
  readonly status: "opened";
  readonly variables: readonly { readonly variable: string; readonly value: SealedRef }[];
}

type Outcome = Accepted<Opened | Setback>;

/** Decides one whole opening: its requests, their charges and the outcome are appended together or not at all. */
export function openSandboxes(opening: Opening, inputs: Inputs): Decider<Opened | Setback> {
  return (state, { now }) => {
    const { presentation } = opening;
    const grant = state.runGrants.get(presentation.grant);
    const refuseOutright = (reason: RefusalReason, sandbox?: string): Outcome => {
      const memo = grantMemo(presentation.grant, grant, reason);
      if (inputs.remembers(memo.key)) return reply({ status: "repeated", key: memo.key, sandbox });
      return refused(opening, memo, sandbox, grant ? dueExpiry(grant, now) : []);
    };
    if (grant === undefined) return refuseOutright("unknown_grant");
    const unusable = grantRefusal(state, grant, presentation, now);
    if (unusable !== undefined) return refuseOutright(unusable);

    const sandboxes: Sandbox[] = [];
    for (const name of opening.sandboxes) {
      const sandbox = grant.sandboxes.find((named) => named.name === name);
      if (sandbox === undefined) return refuseOutright("sandbox_not_named", name);
      sandboxes.push(sandbox);
    }
    const clash = sandboxes.length > 1 ? variablesRefusal(sandboxes) : undefined;
    if (clash !== undefined) return refuseOutright(clash);
    return repeated(grant, sandboxes, inputs) ?? hear({ state, now, grant, presentation, inputs }, opening, sandboxes);
  };
}

function variablesRefusal(sandboxes: readonly Sandbox[]): RefusalReason | undefined {
  const variables = sandboxes.flatMap(({ env }) => env.map(({ variable }) => variable));
  if (new Set(variables).size < variables.length) return "variable_conflict";
  return variables.length > variablesPerOpeningMax ? "too_many_variables" : undefined;
}

/** The window is checked for the whole opening first, so that a hit runs no rule and charges nothing. */
function repeated(grant: RunGrant, sandboxes: readonly Sandbox[], inputs: Inputs): Outcome | undefined {
  for (const { name: sandbox, env } of sandboxes) {
    for (const { secret } of env) {
      const key = requestKey(grant, "secret", secret, sandbox);
      if (inputs.remembers(key)) return reply({ status: "repeated", key, sandbox });
    }
  }
  return undefined;
}

function hear(hearing: Hearing, opening: Opening, sandboxes: readonly Sandbox[]): Outcome {
  const { state, grant, inputs } = hearing;
  const events: NewEvent[] = [];
  const released: EventData<"SandboxOpened">["released"] = [];
  const variables: Opened["variables"][number][] = [];
  let { spent } = grant;

  for (const { name: sandbox, env } of sandboxes) {
    for (const { variable, secret: name } of env) {
      const secret = secretFor(state, grant.stack, name);
      const paid = released.some((release) => release.sandbox === sandbox && release.name === name);
      const exists = secret !== undefined;
      const request = { kind: "secret" as const, name, exists, sandbox, env: variable, secret, spent, paid };
      const verdict = decideRequest(hearing, request);
      if (verdict.question !== undefined) return reply({ status: "needs_rules", question: verdict.question });

      events.push(verdict.event);
      if (verdict.reason !== undefined || secret === undefined) {
        return refused(opening, requestMemo(grant, request, verdict.reason ?? "exists"), sandbox, events);
      }
      variables.push({ variable, value: secret.value });
      if (paid) continue;
      spent += 1;
      events.push(charge(grant, spent));
      released.push({ sandbox, scope: secret.scope, name, version: secret.version });
    }
  }

  // Sandboxes that only name capabilities cost nothing to open, so recording that would let work fill the ledger.
  if (variables.length === 0) return reply({ status: "opened", variables });

  // A value that cannot be read must never be recorded as released.
  const unread = variables.filter(({ value }) => !inputs.holds(value));
  if (unread.length > 0) return reply({ status: "needs_values", values: unread.map(({ value }) => value) });

  const { principal, run } = grant;
  const data = { principal, run, sandboxes: [...opening.sandboxes], released, ...opening.presentation };
  events.push({ type: "SandboxOpened", data });
  return accept(events, () => ({ status: "opened", variables }));
}

function refused(opening: Opening, memo: RefusalMemo, sandbox: string | undefined, before: NewEvent[]): Outcome {
  const { principal, run, reason } = memo.about;
  const sandboxes = [...opening.sandboxes];
  const data = { ...opening.presentation, principal, run, sandboxes, sandbox, reason, semantics: currentSemantics };
  return accept([...before, { type: "SandboxRefused", data }], () => ({ status: "refused", memo, sandbox }));
}
