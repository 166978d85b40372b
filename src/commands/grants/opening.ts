import assert from "node:assert";
import type { SealedRef } from "../../events/fields.js";
import { type Presentation, type RefusalReason, variablesPerOpeningMax } from "../../events/grants/requests.js";
import type { EventData } from "../../events/index.js";
import type { Sandbox } from "../../events/names.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { secretFor } from "../../projections/secrets.js";
import { accept, reply } from "../decision.js";
import type { GrantUse } from "./grant-use.js";
import type { Request } from "./request.js";

export interface Opened {
  readonly status: "opened";
  readonly variables: readonly { readonly variable: string; readonly value: SealedRef }[];
}

/** Opens sandboxes, in the order given. `names` has no repeats. */
export function opening(presentation: Presentation, names: readonly string[]): GrantUse<Opened> {
  const sandboxesOf = (grant: RunGrant): Sandbox[] =>
    names.flatMap((name) => grant.sandboxes.find((sandbox) => sandbox.name === name) ?? []);

  return {
    presentation,

    checks(grant) {
      const unnamed = names.filter((name) => !grant.sandboxes.some((sandbox) => sandbox.name === name));
      return [
        { name: "sandbox", fault: unnamed.length > 0 ? "sandbox_not_named" : undefined, subjects: unnamed },
        { name: "variables", fault: names.length > 1 ? variablesFault(sandboxesOf(grant)) : undefined },
      ];
    },

    requests({ state, grant }) {
      const requests: Request[] = [];
      for (const { name: sandbox, env } of sandboxesOf(grant)) {
        for (const [index, { variable, secret: name }] of env.entries()) {
          const secret = secretFor(state, grant.stack, name);
          const charged = env.findIndex((other) => other.secret === name) === index;
          requests.push({
            kind: "secret",
            name,
            exists: secret !== undefined,
            sandbox,
            env: variable,
            secret,
            charged,
          });
        }
      }
      return requests;
    },

    rememberedAs: ({ name }) => name,

    refused: (use, sandbox) => ({ type: "SandboxRefused", data: { ...use, sandboxes: [...names], sandbox } }),

    granted({ grant: { principal, run }, inputs }, requests, events) {
      const variables: Opened["variables"][number][] = [];
      const released: EventData<"SandboxOpened">["released"] = [];
      for (const { sandbox = "", env = "", name, secret, charged } of requests) {
        assert(secret, "a request for a secret that does not exist is refused");
        variables.push({ variable: env, value: secret.value });
        if (charged) released.push({ sandbox, scope: secret.scope, name, version: secret.version });
      }
      // Sandboxes that only name capabilities cost nothing to open, so recording that would let work fill the ledger.
      if (variables.length === 0) return reply({ status: "opened", variables });

      // A value that cannot be read must never be recorded as released.
      const unread = variables.filter(({ value }) => !inputs.holds(value));
      if (unread.length > 0) return reply({ status: "needs_values", values: unread.map(({ value }) => value) });

      events.push({
        type: "SandboxOpened",
        data: { principal, run, sandboxes: [...names], released, ...presentation },
      });
      return accept(events, () => ({ status: "opened", variables }));
    },
  };
}

function variablesFault(sandboxes: readonly Sandbox[]): RefusalReason | undefined {
  const variables = sandboxes.flatMap(({ env }) => env.map(({ variable }) => variable));
  if (new Set(variables).size < variables.length) return "variable_conflict";
  return variables.length > variablesPerOpeningMax ? "too_many_variables" : undefined;
}
