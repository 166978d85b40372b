import { Agent } from "undici";
import { newDispatcher } from "../../../../src/runtime/egress.js";

const reset = () => Object.assign(new Error("the connection was reset"), { code: "ECONNRESET" });

function asResponse({ status, headers = {}, text = "" }) {
  return { statusCode: status, headers, body: Object.assign([Buffer.from(text)], { dump: async () => {} }) };
}

/** Stands in for the HTTP client, so that nothing is dialled. Requests and answers are delayed, lost or never come. */
export class Network {
  flaky = false;
  /** For each client, what fails its requests that have no answer yet. */
  #open = new WeakMap();

  /** `serve` is told of a request as it leaves, and answers its `kind`, and what to do when it `arrives` and is `answered`. */
  constructor(
    readonly world,
    readonly serve,
  ) {}

  /** Answers what gives the real client back. */
  async takeOver() {
    // The first use loads the client, in a time that no seed fixes.
    await (await newDispatcher({})).close();
    const network = this;
    Agent.prototype.request = function (request) {
      return network.#carry(this, request);
    };
    Agent.prototype.destroy = function () {
      for (const fail of network.#open.get(this)?.splice(0) ?? []) fail(reset());
    };
    return () => {
      delete Agent.prototype.request;
      delete Agent.prototype.destroy;
    };
  }

  #carry(client, { origin, path, headers, body }) {
    const { dice, time, count } = this.world;
    const call = this.serve({ url: origin + path, headers, body: Buffer.from(body).toString() });
    const fault = this.flaky && dice.mostly(false, 30, ["lost", "unanswered", "unanswered", "hung", "late"]);
    if (fault) count(`${call.kind} ${fault}`);
    const open = this.#open.get(client) ?? [];
    this.#open.set(client, open);
    return new Promise((resolve, reject) => {
      open.push(reject);
      time.after(fault === "late" ? dice.below(20_000) : dice.below(300), () => {
        const answer = fault === "lost" ? undefined : call.arrives();
        if (fault === "hung" || !open.includes(reject)) return;
        open.splice(open.indexOf(reject), 1);
        if (answer === undefined || fault === "unanswered") return reject(reset());
        call.answered?.(answer.status);
        resolve(asResponse(answer));
      });
    });
  }
}
