import assert from "node:assert";
import type { SealedRef } from "../../events/fields.js";
import type { HttpTarget, Presentation } from "../../events/grants/requests.js";
import type { EventData } from "../../events/index.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { secretFor } from "../../projections/secrets.js";
import type { State } from "../../projections/state.js";
import { allows, decodedPath } from "../../stacks/network/allow-list.js";
import type { Injection } from "../../stacks/network/network-shape.js";
import { accept, reply } from "../decision.js";
import type { GrantUse } from "../grants/grant-use.js";
import { originsOf } from "./origins.js";

/** A request as it arrives has its `path`, without the query. On the record, the `entry` that it matched stands in. */
export interface NetworkTarget extends HttpTarget {
  readonly path?: string | undefined;
}

export interface Used {
  readonly status: "used";
  readonly grant: RunGrant;
  readonly injection: Injection;
  readonly value: SealedRef;
  readonly recorded: EventData<"NetworkCalled">;
}

interface Route {
  readonly sandbox: string;
  readonly injection: Injection;
  readonly entry: string;
}

function matchingEntry(
  { allow, encodedSlashes }: Injection,
  { method, path, entry }: NetworkTarget,
): string | undefined {
  if (path === undefined) return allow.find((each) => each === entry && allows(each, method, each.split(" ")[1] ?? ""));
  return decodedPath(path, encodedSlashes) === undefined ? undefined : allow.find((each) => allows(each, method, path));
}

/** Sends one request to an origin with its secret added, as one request of the grant. */
export function networkCall(presentation: Presentation, target: NetworkTarget): GrantUse<Used> {
  const { origin, method } = target;
  const declaredFor = (state: State, grant: RunGrant | undefined): Omit<Route, "entry">[] =>
    originsOf(state, grant?.sandboxes ?? []).flatMap(({ origin: declared, sandbox, injection }) =>
      declared === origin && injection !== undefined ? { sandbox, injection } : [],
    );
  const routeFor = (state: State, grant: RunGrant | undefined): Route | undefined => {
    for (const { sandbox, injection } of declaredFor(state, grant)) {
      const entry = matchingEntry(injection, target);
      if (entry !== undefined) return { sandbox, injection, entry };
    }
    return undefined;
  };

  return {
    presentation,

    checks(grant, state) {
      if (declaredFor(state, grant).length === 0) return [{ name: "origin", fault: "origin_not_named" }];
      const fault = routeFor(state, grant) ? undefined : "path_not_listed";
      return [
        { name: "origin", fault: undefined },
        { name: "path", fault },
      ];
    },

    requests({ state, grant }) {
      const route = routeFor(state, grant);
      if (route === undefined) return [];
      const { sandbox, injection, entry } = route;
      const secret = secretFor(state, grant.stack, injection.secret);
      const asked = { kind: "secret", name: injection.secret, verb: "use", sandbox } as const;
      return [{ ...asked, exists: secret !== undefined, secret, http: { origin, method, entry }, charged: true }];
    },

    // Origins that the grant does not know share one count, so that invented ones cannot fill the ledger.
    countedAs(state, grant) {
      const [declared] = declaredFor(state, grant);
      return declared === undefined ? {} : { origin, kind: "secret", name: declared.injection.secret };
    },

    refused(use, _sandbox, state) {
      const grant = state.runGrants.get(presentation.grant);
      const route = routeFor(state, grant);
      const name = (route ?? declaredFor(state, grant)[0])?.injection.secret;
      return { type: "NetworkRefused", data: { ...use, origin, method, entry: route?.entry, name } };
    },

    granted({ state, grant, inputs }, [request], events) {
      const route = routeFor(state, grant);
      assert(route && request?.secret, "a request with no route or no secret is refused");
      const { scope, name, version, value } = request.secret;
      // A value that cannot be read must never be recorded as used.
      if (!inputs.holds(value)) return reply({ status: "needs_values", values: [value] });
      const { sandbox, injection, entry } = route;
      const { principal, run } = grant;
      const recorded = { ...presentation, principal, run, sandbox, scope, name, version, origin, method, entry };
      events.push({ type: "NetworkCalled", data: recorded });
      return accept(events, () => ({ status: "used", grant, injection, value, recorded }));
    },
  };
}
