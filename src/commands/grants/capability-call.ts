import { currentSemantics } from "../../events/fields.js";
import type { Presentation } from "../../events/grants/requests.js";
import type { NewEvent } from "../../events/index.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { type Accepted, accept, type Decider, reply } from "../decision.js";
import type { Catalogue } from "../stacks/catalogue.js";
import { dueExpiry } from "./expiry.js";
import {
  charge,
  decideRequest,
  grantMemo,
  grantRefusal,
  type Inputs,
  type RefusalMemo,
  requestKey,
  requestMemo,
  type Setback,
} from "./request.js";

/** Answers the capabilities that no stack declares. */
export const fallbackCapabilityStack = "_cap";

export interface Called {
  readonly status: "called";
  readonly grant: RunGrant;
  /** The stacks as they stood when the call was allowed. */
  readonly catalogue: Catalogue;
}

type Outcome = Accepted<Called | Setback>;

/** Decides one capability call, as one request. */
export function callCapability(presentation: Presentation, name: string, inputs: Inputs): Decider<Called | Setback> {
  const refused = (memo: RefusalMemo, before: NewEvent[]): Outcome => {
    if (inputs.remembers(memo.key)) return reply({ status: "repeated", key: memo.key });
    const { principal, run, reason } = memo.about;
    const data = { ...presentation, principal, run, name, reason, semantics: currentSemantics };
    return accept([...before, { type: "CapabilityRefused", data }], () => ({ status: "refused", memo }));
  };

  return (state, { now }) => {
    const grant = state.runGrants.get(presentation.grant);
    if (grant === undefined) return refused(grantMemo(presentation.grant, grant, "unknown_grant"), []);
    const unusable = grantRefusal(state, grant, presentation, now);
    if (unusable !== undefined) return refused(grantMemo(grant.id, grant, unusable), dueExpiry(grant, now));

    const catalogue = inputs.catalogue(state);
    const declared = catalogue.capabilities.has(name);
    // Names that neither a stack nor the grant knows share one window, so that invented ones cannot fill the ledger.
    const key = requestKey(grant, "capability", declared || grant.allow.includes(name) ? name : "*");
    if (inputs.remembers(key)) return reply({ status: "repeated", key });

    const exists = declared || catalogue.stack(fallbackCapabilityStack) !== undefined;
    const request = { kind: "capability" as const, name, exists, spent: grant.spent, paid: false };
    const verdict = decideRequest({ state, now, grant, presentation, inputs }, request);
    if (verdict.question !== undefined) return reply({ status: "needs_rules", question: verdict.question });
    if (verdict.reason !== undefined) {
      return refused({ ...requestMemo(grant, request, verdict.reason), key }, [verdict.event]);
    }
    const data = { ...presentation, principal: grant.principal, run: grant.run, name };
    const events: NewEvent[] = [verdict.event, charge(grant, grant.spent + 1), { type: "CapabilityCalled", data }];
    return accept(events, () => ({ status: "called", grant, catalogue }));
  };
}
