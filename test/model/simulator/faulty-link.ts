import { StoreError } from "../../../src/ledger/stores/store.js";

const lost = () => new StoreError("unknown", "the connection was lost");

/** One node's way to the shared store. Calls are delayed, and while it is `flaky` they fail in every way allowed. */
export class FaultyLink {
  description = "a faulty link";
  flaky = false;
  /** Nothing more gets through, in either direction. */
  severed = false;
  /** It is severed once this many commits that stage or activate changes have got through. */
  stagedCommitsLeft = Number.POSITIVE_INFINITY;
  /** Appends that were given up for lost, and are still on their way. */
  strays = [];

  constructor(
    readonly store,
    readonly dice,
    readonly count,
  ) {}

  async #send(work) {
    await this.dice.turns(1);
    if (this.severed || (this.flaky && this.dice.percent(5))) throw lost();
    const answer = work();
    await this.dice.turns(1);
    if (this.severed) throw lost();
    return answer;
  }

  append(tenant, commit) {
    return this.#send(() => {
      const fault = this.flaky && this.dice.pick(["rejected", "lost", "unacknowledged", "late", false, false]);
      if (fault) this.count(`append ${fault}`);
      if (fault === "rejected") throw new StoreError("rejected", "the disk is full");
      if (fault === "unacknowledged") this.store.append(tenant, commit);
      if (fault === "late") this.strays.push(this.dice.turns(8).then(() => this.store.append(tenant, commit)));
      if (fault) throw lost();
      const outcome = this.store.append(tenant, commit);
      this.count(`append ${outcome}`);
      const stages = outcome === "appended" && commit.events.some(({ body }) => body.includes('"stg_'));
      if (stages && --this.stagedCommitsLeft === 0) this.severed = true;
      return outcome;
    });
  }

  read = (...args) => this.#send(() => this.store.read(...args));
  head = (...args) => this.#send(() => this.store.head(...args));
  put = (...args) => this.#send(() => this.store.put(...args));
  get = (...args) => this.#send(() => this.store.get(...args));
  erase = (...args) => this.#send(() => this.store.erase(...args));
  readSlot = (...args) => this.#send(() => this.store.readSlot(...args));

  writeSlot(...args) {
    return this.#send(() => {
      const written = this.store.writeSlot(...args);
      if (!written) this.count("slot conflict");
      if (!(this.flaky && this.dice.percent(10))) return written;
      this.count("slot unacknowledged");
      throw lost();
    });
  }

  async *list(...args) {
    yield* await this.#send(() => this.store.list(...args));
  }

  /** Most hints are dropped, so that nodes fall behind. */
  watch(tenant, changed) {
    return this.store.watch(tenant, () => !this.severed && this.dice.percent(10) && changed());
  }
}
