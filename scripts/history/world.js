import { ApiError, TxcoClient } from "../../dist/client/index.js";
import { exampleValue, principals } from "./company.js";

export const dayMs = 86_400_000;

/** Acts on a chassis through its API, and owns the clock that the chassis reads. */
export class World {
  now;
  #start;
  #admin;
  #url;
  #seed = 20_251;
  #versions = new Map();
  #runners = new Map();
  #stacks = new Map(Object.entries(principals).map(([principal, { stack }]) => [principal, stack]));

  constructor(start) {
    this.#start = start;
    this.now = start;
  }

  connect({ url, token }) {
    this.#url = url;
    this.#admin = new TxcoClient({ url, token });
  }

  /** A seeded whole number from `low` to `high`, so that every history tells the same story. */
  pick(low, high) {
    this.#seed = (this.#seed * 48_271) % 2_147_483_647;
    return low + (this.#seed % (high - low + 1));
  }

  /** Moves to some minute of an hour, and never back. */
  goTo(day, hour) {
    this.now = Math.max(this.now, this.#start + day * dayMs + hour * 3_600_000 + this.pick(0, 1_800_000));
  }

  wait(seconds) {
    this.now += seconds * 1000 + this.pick(0, 999);
  }

  call(op, params, stack) {
    this.wait(1);
    return this.#admin.call(op, params, { stack });
  }

  /** As `call`, for the holder of another token. */
  as(token) {
    const client = new TxcoClient({ url: this.#url, token });
    return (op, params) => {
      this.wait(1);
      return client.call(op, params);
    };
  }

  setSecret(name) {
    this.#versions.set(name, (this.#versions.get(name) ?? 0) + 1);
    const value_base64 = Buffer.from(exampleValue(name, this.#versions.get(name))).toString("base64");
    return this.call("secret/set", { name, value_base64 });
  }

  async addUser(email, stack) {
    const user = await this.call("user/create", { email }, stack);
    this.#stacks.set(user.principal, stack);
    return user;
  }

  standing(verb, principal, name, reason) {
    const kind = name.includes(".") ? "capability" : "secret";
    return this.call(`grant/${verb}`, { principal, kind, name, reason }, this.#stacks.get(principal));
  }

  async addRunner(principal, terms) {
    const stack = this.#stacks.get(principal);
    const { token } = await this.call("token/create", { role: "runner", stack, principal, ...terms });
    this.#runners.set(principal, new TxcoClient({ url: this.#url, token }));
  }

  /** Mints a grant, with the principal's runner credential if it has one, and answers what its work can do. */
  async begin(principal, run, allow, params = {}) {
    const client = this.#runners.get(principal) ?? this.#admin;
    const options = { stack: this.#stacks.get(principal) };
    const grant = await client.call("delegate/mint", { principal, run, allow, ...params }, options);
    const token = await client.handOver(grant.id, options);
    const after = (seconds, act) => {
      this.wait(seconds);
      return act();
    };
    return {
      id: grant.id,
      open: (sandbox, seconds = this.pick(2, 40)) => after(seconds, () => refusable(client.open(token, [sandbox]))),
      invoke: (name) => after(this.pick(2, 20), () => client.present(token, `/v1/cap/${name}`, '{"input":{}}')),
      close: (reason) =>
        after(this.pick(5, 60), () => client.call("delegate/close", { id: grant.id, reason }, options)),
      revoke: () => this.call("delegate/revoke", { id: grant.id }, options.stack),
      abandon: () => after(params.ttl ?? 600, () => this.call("delegate/get", { id: grant.id }, options.stack)),
    };
  }

  /** One whole job. It stops at its first refusal, as a script would. */
  async job(principal, run, sandboxes, params) {
    const work = await this.begin(principal, run, sandboxes, { budget: 2 * sandboxes.length, ...params });
    for (const sandbox of sandboxes) if (!(await work.open(sandbox))) return work.close("exit 77");
    return work.close("done");
  }
}

/** Answers false for a refusal, which is part of the story. Any other failure is a fault. */
export async function refusable(request) {
  try {
    return await request;
  } catch (error) {
    if (error instanceof ApiError && error.status === 403) return false;
    throw error;
  }
}
