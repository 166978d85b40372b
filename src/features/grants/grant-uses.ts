import { type Called, capabilityCall } from "../../commands/grants/capability-call.js";
import type { Denied } from "../../commands/grants/grant-use.js";
import { opening } from "../../commands/grants/opening.js";
import { type NetworkTarget, networkCall, type Used } from "../../commands/network/network-call.js";
import type { Presentation } from "../../events/grants/requests.js";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import type { JsonObject } from "../../rules/index.js";
import type { Requester } from "../../runtime/op.js";
import { decodedPath } from "../../stacks/network/allow-list.js";
import { callCargo, type Showing } from "../approvals/shown.js";
import type { Issuing } from "../leases/issuing.js";
import { Attempt } from "./attempt.js";
import type { EvidenceGatherer } from "./evidence.js";
import { type Released, releasedIn, secretsIn } from "./released.js";

type Outcome = (Released | Called | Used | Denied)["status"];
type ReleaseListener = (values: Iterable<SecretBytes>) => void;

/** The uses of run grants on this node. Each is answered only once the events that allow it are durable. */
export class GrantUses {
  readonly #gatherer: EvidenceGatherer;
  readonly #issuing: Issuing;
  readonly #count: (outcome: Outcome) => void;
  readonly #listeners = new Map<string | undefined, ReleaseListener>();

  constructor(gatherer: EvidenceGatherer, issuing: Issuing, count: (outcome: Outcome) => void) {
    this.#gatherer = gatherer;
    this.#issuing = issuing;
    this.#count = count;
  }

  async open(
    requester: Requester,
    presentation: Presentation,
    sandboxes: readonly string[],
    reason?: string,
  ): Promise<Released | Denied> {
    const attempt = new Attempt(requester, this.#gatherer);
    const outcome = await attempt.open(opening(presentation, sandboxes), this.#issuing, { reason });
    if (outcome.status === "denied") return this.#counted(outcome);
    const released = releasedIn(outcome, (value) => attempt.value(value));
    this.#listeners.get(presentation.token_id)?.(secretsIn(released));
    return this.#counted(released);
  }

  /** Decides and charges a capability call. The caller then runs the stack that answers it. */
  async call(
    requester: Requester,
    presentation: Presentation,
    name: string,
    input: JsonObject,
    reason?: string,
  ): Promise<Called | Denied> {
    const showing = { reason, cargo: async () => callCargo(input) };
    return this.#counted(
      await new Attempt(requester, this.#gatherer, input).carryThrough(capabilityCall(presentation, name), showing),
    );
  }

  /** Decides and charges a request through the network. The caller then sends it, with the secret. */
  async use(
    requester: Requester,
    presentation: Presentation,
    target: NetworkTarget & { readonly path: string },
    showing: Showing = {},
  ): Promise<(Used & { readonly secret: SecretBytes }) | Denied> {
    // Rules read the decoded path, so that no escape gets a request past one.
    const attempt = new Attempt(requester, this.#gatherer, { path: decodedPath(target.path, true) ?? "" });
    const outcome = this.#counted(await attempt.carryThrough(networkCall(presentation, target), showing));
    return outcome.status === "denied" ? outcome : { ...outcome, secret: attempt.value(outcome.value) };
  }

  /** Tells `listener` what this token opens before it leaves the node, until the answered function is called. */
  watchToken(tokenId: string, listener: ReleaseListener): () => void {
    this.#listeners.set(tokenId, listener);
    return () => this.#listeners.delete(tokenId);
  }

  #counted<Ended extends { readonly status: Outcome }>(outcome: Ended): Ended {
    this.#count(outcome.status);
    return outcome;
  }
}
