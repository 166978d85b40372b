import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { checkHeld, checkIntent, checkSettled } from "../lease-laws.js";
import { leaseOutcomes } from "./lease-outcomes.js";
import { tenantName } from "./node.js";
import { faultPrefix, StandInDatabase } from "./stand-in-database.js";
import { connections } from "./stand-in-sources.js";

const [realSleep, realNow] = [timers.setTimeout, Date.now];
/** Longer than any wait between two attempts at a lease. */
const retryMs = 10_000;
const settlingTurnsMax = 20;
/** More than a node takes between one call to the store or the database and its next. */
const quietTurns = 12;

/** The part of an episode that leases add: the database and its mishaps, the work in the background, and the laws. */
export class Leasing {
  #elapsedMs = 0;
  #breach;
  #counted = 0;

  constructor(readonly world) {
    this.database = new StandInDatabase(world.dice, world.count, (name) => {
      // The product would take what is thrown here for a fault of the source.
      try {
        checkIntent(name, world.store.eventsOf(tenantName));
      } catch (breach) {
        this.#breach ??= breach;
      }
    });
  }

  /** Waits and retries run on the time that the process has been up, so here the seed has to fix that too. */
  takeOverTime() {
    performance.now = () => this.#elapsedMs;
    // Leases are worked on in the order of their ids, which is random within one millisecond.
    let tick = realNow();
    Date.now = () => tick++;
    timers.setTimeout = (ms) => {
      this.#elapsedMs += ms;
      return timers.setImmediate();
    };
    syncBuiltinESMExports();
  }

  giveBackTime() {
    timers.setTimeout = realSleep;
    Date.now = realNow;
    syncBuiltinESMExports();
  }

  connect(stopping, link) {
    connections.set(stopping, { link, database: this.database });
  }

  /** What happens beside a round's commands. A lease takes many turns, so a node that is `crashing` does so at any. */
  async beside(crashing) {
    const { dice, nodes } = this.world;
    if (dice.percent(this.database.flaky ? 30 : 15)) this.database.flaky = !this.database.flaky;
    this.#elapsedMs += dice.below(400);
    const node = crashing || dice.pick(nodes);
    this.database.doomed = crashing?.link;
    await Promise.all([
      crashing && dice.turns(90).then(() => Object.assign(crashing.link, { severed: true })),
      (crashing || dice.percent(30)) && this.#reactor(node, "leases").work(node.tenant),
      dice.percent(10) && dice.turns(12).then(() => this.#reactor(node, "lease_sweep").work(node.tenant)),
    ]);
  }

  #reactor({ features }, name) {
    return features.reactors.find((reactor) => reactor.name === name);
  }

  /** An opening may be `unavailable` if the database failed it, or if its manager is not stored or may not have been. */
  excuse(steps) {
    const { access, grants } = this.world.model;
    const changing = steps.some(({ op }) => /^(secret\/revoke|stack\/)/.test(op));
    for (const step of steps.filter(({ answer }) => answer.error === "unavailable")) {
      const { params, answer } = step;
      const [, manager] = /its manager is not stored; run: txco secrets set (\w+)/.exec(answer.message) ?? [];
      const unstored = manager && (changing || !access.secretFor(grants.all.get(params.grant).stack, manager));
      if (!unstored && !answer.message.includes(faultPrefix)) continue;
      step.troubled = true;
      this.world.count(unstored ? "lease unmanaged" : "lease unavailable");
    }
  }

  async betweenRounds() {
    const { dice, model } = this.world;
    this.#check();
    if (dice.percent(5)) this.database.restoreOne(({ lease }) => model.leases.all.get(lease).issued);
    if (dice.percent(4)) await this.settle();
  }

  #check() {
    const { referee, model, count } = this.world;
    referee.judge([]);
    if (this.#breach) throw this.#breach;
    checkHeld(model.leases, this.database.held);
    for (const event of referee.events.slice(this.#counted))
      for (const outcome of leaseOutcomes(event, model)) count(outcome);
    this.#counted = referee.events.length;
  }

  /** Stops the faults, and gives one node its turns: any node that can reach the database must be enough. */
  async settle() {
    const { dice, nodes, model, count } = this.world;
    const node = dice.pick(nodes);
    this.database.flaky = false;
    await this.#quiet();
    for (let turn = 0; turn < settlingTurnsMax; turn++) {
      this.#elapsedMs += retryMs;
      await node.sync();
      await node.react();
      model.windows.tidy(node.index, node.clock());
      await this.#quiet();
      if (this.#reactor(node, "leases").backlog(node.tenant, node.clock(), 1) === 0) break;
    }
    this.#check();
    checkSettled(model.leases, this.database.held, node.clock());
    count("leases settled");
  }

  async #quiet() {
    const size = () => this.world.store.head(tenantName);
    for (let still = 0; still < quietTurns; ) {
      const before = size();
      await timers.setImmediate();
      still = this.database.busy === 0 && size() === before ? still + 1 : 0;
    }
  }
}
