import type { Presentation } from "../../events/grants/requests.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { accept } from "../decision.js";
import type { Catalogue } from "../stacks/catalogue.js";
import type { GrantUse } from "./grant-use.js";

/** Answers the capabilities that no stack declares. */
export const fallbackCapabilityStack = "_cap";

export interface Called {
  readonly status: "called";
  readonly grant: RunGrant;
  /** The stacks as they stood when the call was allowed. */
  readonly catalogue: Catalogue;
}

/** Calls one capability, as one request. */
export function capabilityCall(presentation: Presentation, name: string): GrantUse<Called> {
  return {
    presentation,

    checks: () => [],

    requests({ state, inputs }) {
      const catalogue = inputs.catalogue(state);
      const exists = catalogue.capabilities.has(name) || catalogue.stack(fallbackCapabilityStack) !== undefined;
      return [{ kind: "capability", name, exists, charged: true }];
    },

    // Names that neither a stack nor the grant knows share one window, so that invented ones cannot fill the ledger.
    rememberedAs: (_request, { state, grant, inputs }) =>
      inputs.catalogue(state).capabilities.has(name) || grant.allow.includes(name) ? name : "*",

    refused: (use) => ({ type: "CapabilityRefused", data: { ...use, name } }),

    granted({ state, grant, inputs }, _requests, events) {
      events.push({
        type: "CapabilityCalled",
        data: { ...presentation, principal: grant.principal, run: grant.run, name },
      });
      const catalogue = inputs.catalogue(state);
      return accept(events, () => ({ status: "called", grant, catalogue }));
    },
  };
}
