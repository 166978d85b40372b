import { setTimeout as sleep } from "node:timers/promises";
import type { SubscriptionItem } from "../client/subscription.js";
import { subscribe } from "../client/subscription.js";
import { isPassing } from "../client/transport.js";
import { despawnOperation } from "../events/agents/controls.js";
import { newId } from "../system/ids.js";
import { callMsMax, conclude, keepDelivering } from "./conclusion.js";
import type { Host } from "./host.js";
import { isInPlace } from "./teardown.js";
import type { Worker } from "./worker.js";

const livenessPollMs = 100;
const reconnectMsMin = 50;
const reconnectMsMax = 1000;

type OpenControl = SubscriptionItem<"watcher/controls">["controls"][number];

/** The one process that carries out a worker's controls. It never reads a message. */
export class Watcher {
  readonly #host: Host;
  readonly #worker: Worker;
  /** Lives only in this process, so that no later watcher can take over an effect that this one was authorized for. */
  readonly #claim = newId("clm");
  #lastTrouble = "";

  constructor(host: Host, worker: Worker) {
    this.#host = host;
    this.#worker = worker;
  }

  /** Resolves once the worker has ended, one way or another, and the ledger has been told. */
  async run(): Promise<void> {
    const worker = this.#worker;
    const ended = new AbortController();
    const poll = setInterval(() => worker.isAlive("leader") || ended.abort(), livenessPollMs);
    const authorization = await this.#awaitAuthorization(ended.signal);
    clearInterval(poll);
    const cause = authorization === undefined ? (worker.read("ending") ?? "exited") : "despawned";
    await keepDelivering(worker, await conclude(worker, cause, authorization));
  }

  async #awaitAuthorization(ended: AbortSignal): Promise<string | undefined> {
    for (let waitMs = reconnectMsMin; !ended.aborted; waitMs = Math.min(waitMs * 2, reconnectMsMax)) {
      try {
        for await (const { controls } of subscribe(this.#worker.client, "watcher/controls", {}, ended)) {
          waitMs = reconnectMsMin;
          for (const control of controls) {
            const authorization = await this.#seekAuthorization(control).catch((error) => this.#passOver(error));
            if (authorization !== undefined) return authorization;
          }
        }
      } catch (error) {
        if (!ended.aborted) this.#note(error);
      }
      await sleep(waitMs, undefined, { signal: ended }).catch(() => undefined);
    }
    return undefined;
  }

  /** The ledger checks all of this too. These checks hold even against a chassis that does not. */
  async #seekAuthorization({ id: control, state, issuer, request }: OpenControl): Promise<string | undefined> {
    const { spawn, team, agent, generation, allowRemote } = this.#worker.record;
    const expected = { ...despawnOperation, team, agent, generation };
    if (Object.entries(expected).some(([key, value]) => request[key as keyof typeof expected] !== value))
      return undefined;

    const claim = this.#claim;
    const { client } = this.#worker;
    const options = () => ({ signal: AbortSignal.timeout(callMsMax) });
    // One that is applying may be this watcher's own, if the answer that said so was lost.
    const claimed =
      state === "applying" ? { state } : await client.call("watcher/claim", { control, claim }, options());
    if (claimed.state !== "claimed" && claimed.state !== "applying") return undefined;

    const found = { local: this.#host.proved({ spawn, issuer, request }), in_place: await isInPlace(this.#worker) };
    const decided = await client.call("watcher/authorize", { control, claim, ...found }, options());
    return decided.state === "applying" && (found.local || allowRemote) ? decided.authorization : undefined;
  }

  /** A refusal leaves the control for the subscription's next round. An outage needs a new connection. */
  #passOver(error: unknown): undefined {
    if (isPassing(error)) throw error;
    this.#note(error);
    return undefined;
  }

  #note(error: unknown): void {
    const { message } = error as Error;
    if (message !== this.#lastTrouble) console.error(`txco watcher: ${message}`);
    this.#lastTrouble = message;
  }
}
