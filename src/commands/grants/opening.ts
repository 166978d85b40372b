import assert from "node:assert";
import type { SealedRef } from "../../events/fields.js";
import type { Presentation, RefusalReason } from "../../events/grants/requests.js";
import { variablesPerOpeningMax } from "../../events/grants/requests.js";
import type { EventData } from "../../events/index.js";
import { clashingPath, pathsOf, type Sandbox, slotsOf } from "../../events/names.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { usableLease } from "../../projections/leases.js";
import { secretFor } from "../../projections/secrets.js";
import type { State } from "../../projections/state.js";
import { type DeclaredSandbox, variablesOf } from "../../stacks/sandbox-file.js";
import { accept, reply } from "../decision.js";
import { leaseRequests } from "../leases/sources.js";
import { declaredSandbox } from "../stacks/declared-sandbox.js";
import type { GrantUse } from "./grant-use.js";
import type { Request } from "./request.js";

export interface Opened {
  readonly status: "opened";
  readonly variables: readonly { readonly variable: string; readonly value: SealedRef }[];
  readonly files: readonly { readonly path: string; readonly value: SealedRef; readonly expiring: boolean }[];
  readonly sandboxes: readonly DeclaredSandbox[];
}

/** Opens sandboxes, in the order given. `names` has no repeats. */
export function opening(presentation: Presentation, names: readonly string[]): GrantUse<Opened> {
  const sandboxesOf = (grant: RunGrant): Sandbox[] =>
    names.flatMap((name) => grant.sandboxes.find((sandbox) => sandbox.name === name) ?? []);
  const declaredOf = (state: State, grant: RunGrant): DeclaredSandbox[] =>
    sandboxesOf(grant).map((sandbox) => declaredSandbox(state, sandbox));

  return {
    presentation,

    checks(grant, state) {
      const unnamed = names.filter((name) => !grant.sandboxes.some((sandbox) => sandbox.name === name));
      return [
        { name: "sandbox", fault: unnamed.length > 0 ? "sandbox_not_named" : undefined, subjects: unnamed },
        {
          name: "variables",
          fault: names.length > 1 ? variablesFault(declaredOf(state, grant)) : undefined,
        },
      ];
    },

    requests({ state, grant }) {
      const requests: Request[] = [];
      for (const sandbox of sandboxesOf(grant)) {
        const paidFor = new Set<string>();
        for (const { secret: name, env, file } of slotsOf(sandbox)) {
          const secret = secretFor(state, grant.stack, name);
          const [exists, charged] = [secret !== undefined, !paidFor.has(name)];
          paidFor.add(name);
          requests.push({ kind: "secret", name, exists, sandbox: sandbox.name, env, file, secret, charged });
        }
        requests.push(...leaseRequests(state, grant, sandbox));
      }
      return requests;
    },

    rememberedAs: ({ name }) => name,

    refused: (use, sandbox) => ({ type: "SandboxRefused", data: { ...use, sandboxes: [...names], sandbox } }),

    granted({ state, now, grant, inputs }, requests, events) {
      const { principal, run } = grant;
      const variables: Opened["variables"][number][] = [];
      const files: Opened["files"][number][] = [];
      const released: EventData<"SandboxOpened">["released"] = [];
      const leases: NonNullable<EventData<"SandboxOpened">["leases"]> = [];
      const unmade = new Set<string>();
      for (const { kind, sandbox = "", env = "", file, name, secret, charged } of requests) {
        const lease = kind === "lease" ? usableLease(state, grant.id, name, now) : undefined;
        const value = (lease?.issued ?? secret)?.value;
        assert(value ?? kind === "lease", "a request for a secret that does not exist is refused");
        if (value === undefined) unmade.add(name);
        else if (file === undefined) variables.push({ variable: env, value });
        else files.push({ path: file, value, expiring: lease?.recallable === false });
        if (charged && secret) released.push({ sandbox, scope: secret.scope, name, version: secret.version });
        if (charged && lease) leases.push({ sandbox, source: name, lease: lease.id });
      }
      // Only here is it known that every request is allowed, so nothing is made for an opening that is refused.
      if (unmade.size > 0) return reply({ status: "needs_leases", sources: [...unmade] });
      const opened: Opened = { status: "opened", variables, files, sandboxes: declaredOf(state, grant) };
      // Sandboxes that release nothing cost nothing to open, so recording that would let work fill the ledger.
      if (requests.length === 0) return reply(opened);

      // A value that cannot be read must never be recorded as released.
      const unread = [...variables, ...files].filter(({ value }) => !inputs.holds(value));
      if (unread.length > 0) return reply({ status: "needs_values", values: unread.map(({ value }) => value) });

      events.push({
        type: "SandboxOpened",
        data: {
          principal,
          run,
          sandboxes: [...names],
          released,
          ...(leases.length > 0 && { leases }),
          ...presentation,
        },
      });
      return accept(events, () => opened);
    },
  };
}

function variablesFault(sandboxes: readonly DeclaredSandbox[]): RefusalReason | undefined {
  const variables = sandboxes.flatMap(variablesOf);
  if (new Set(variables).size < variables.length) return "variable_conflict";
  if (clashingPath(sandboxes.flatMap(pathsOf)) !== undefined) return "file_conflict";
  const requests = sandboxes.flatMap((sandbox) => [...slotsOf(sandbox), ...(sandbox.leases ?? [])]);
  return requests.length > variablesPerOpeningMax ? "too_many_variables" : undefined;
}
