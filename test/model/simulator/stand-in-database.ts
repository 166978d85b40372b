import { SourceError } from "../../../src/features/leases/source-kind.js";

export const faultPrefix = "the stand-in database";
const hangTurnsMax = 60;

/**
 * A stand-in for the servers of a kind of source. It keeps the contract of `source-kind.ts` and no more: while it is
 * `flaky`, a call is refused, is lost, hangs, takes effect with its answer lost, or takes effect after it has failed.
 */
export class StandInDatabase {
  flaky = false;
  /** The link of a node that is about to crash, which it may do on either side of a call. */
  doomed;
  /** The credentials that exist, by name. */
  held = new Map();
  /** How many calls are under way, counting those that were given up for lost. */
  busy = 0;
  #destroyed = [];
  /** By name: what a revocation has to wait for. */
  #locks = new Map();

  /** `made` is told of each credential as it comes to exist. */
  constructor(
    readonly dice,
    readonly count,
    readonly made,
  ) {}

  /** `link` is the calling node's, and is severed when that crashes. */
  async #call(link, verb, effect) {
    const { dice } = this;
    const faults = ["refused", "lost", "hung", "unanswered", "late", false, false];
    const fault = this.flaky && dice.pick(faults);
    if (fault) this.count(`${verb} ${fault}`);
    const failure = (mayExist) =>
      new SourceError(`${faultPrefix}: ${fault || "the node crashed"}`, { mayExist, refused: fault === "refused" });
    const takeEffect = () => this.#during(() => effect(fault === "late" || dice.percent(15) ? hangTurnsMax : 2));

    await this.#during(() => dice.turns(fault === "hung" ? hangTurnsMax : 2));
    if (this.#crashes(link, `${verb} crashed before`) || fault === "refused" || fault === "lost")
      throw failure(fault !== "refused");
    if (fault === "late") {
      takeEffect().catch(() => {});
      await this.#during(() => dice.turns(8));
      throw failure(true);
    }
    const answer = await takeEffect();
    await this.#during(() => dice.turns(2));
    if (this.#crashes(link, `${verb} crashed after`) || fault === "unanswered") throw failure(true);
    return answer;
  }

  #crashes(link, outcome) {
    if (link === this.doomed && this.dice.percent(40)) link.severed = true;
    if (link.severed) this.count(outcome);
    return link.severed;
  }

  async #during(work) {
    this.busy += 1;
    try {
      return await work();
    } finally {
      this.busy -= 1;
    }
  }

  create(link, credential, isWanted) {
    const { name } = credential;
    const make = async (turnsMax) => {
      if (!(await isWanted().catch(() => false))) throw new SourceError(`${faultPrefix}: it is not wanted`);
      await this.dice.turns(turnsMax);
      this.held.set(name, credential);
      this.made(name);
    };
    return this.#call(link, "create", (turnsMax) => {
      const making = make(turnsMax).finally(() => this.#locks.delete(name));
      this.#locks.set(name, Promise.allSettled([making]));
      return making;
    });
  }

  /** Answers the targets that it failed on. Like a real server, it calls one that it does not have done. */
  #change(link, verb, server, targets, change) {
    return this.#call(link, verb, async (turnsMax) => {
      await this.dice.turns(turnsMax);
      const failures = new Map();
      for (const target of targets) {
        if (verb === "destroy" && this.#locks.has(target.name)) this.count("destroy waited");
        await this.#locks.get(target.name);
        const credential = this.held.get(target.name);
        if (this.flaky && this.dice.percent(20)) {
          this.count(`${verb} stuck`);
          failures.set(target.name, new SourceError(`${faultPrefix}: stuck`, { refused: true }));
        } else if (credential?.server === server) change(credential, target);
      }
      return failures;
    });
  }

  destroy(link, server, targets) {
    return this.#change(link, "destroy", server, targets, (credential) => {
      this.held.delete(credential.name);
      this.#destroyed = [...this.#destroyed.slice(-9), credential];
    });
  }

  extend(link, server, targets) {
    return this.#change(link, "extend", server, targets, (credential, { expiresAt }) => {
      credential.expiresAt = Math.max(credential.expiresAt, expiresAt);
    });
  }

  list(link, server) {
    return this.#call(link, "list", async () =>
      [...this.held.values()].filter((one) => one.server === server).map(({ name }) => ({ name })),
    );
  }

  /** A server gets one of the destroyed credentials that `suit` back from its own backup. */
  restoreOne(suit) {
    const credential = this.dice.pick(this.#destroyed.filter(suit));
    if (credential) this.held.set(credential.name, { ...credential, restored: true });
  }
}
