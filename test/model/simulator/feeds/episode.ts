import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { asRefused } from "../../../../src/runtime/op.js";
import { afterArrivals } from "../../../../src/system/arrivals.js";
import { newId } from "../../../../src/system/ids.js";
import { FeedLaws, stalledAfterMs } from "../../feed-laws.js";
import { law, uphold } from "../../law.js";
import { StoredTree } from "../../witness-laws.js";
import { Dice } from "../dice.js";
import { MemoryStore } from "../memory-store.js";
import { Node, tenantName } from "../node.js";
import { FeedCommands, feedNames } from "./commands.js";
import { HostedWitness } from "./hosted-witness.js";
import { Network } from "./network.js";
import { settle } from "./settling.js";
import { indexInProcess } from "./stand-in-index.js";
import { StandInReceiver } from "./stand-in-receiver.js";
import { VirtualTime } from "./virtual-time.js";

/** One ledger's life with feeds and witnesses, from one seed. A step is a moment in which commands and mishaps may begin. */
export class FeedEpisode {
  withFeeds = true;
  refusalWindowMs = 0;
  now = Date.parse("2026-03-02T12:00:00Z");
  steps = 0;
  store = new MemoryStore();
  time = new VirtualTime();
  tree = new StoredTree(this.store.eventsOf(tenantName));
  receiver = new StandInReceiver(this);
  commands = new FeedCommands(this);
  witnesses = [];
  /** The least and the most that any clock has read since every feed was last known to be well. */
  clockRange = { least: this.now, most: this.now };
  feedLaws = new FeedLaws(() => this.clockRange.most - this.clockRange.least);
  network = new Network(this, (request) =>
    (this.witnesses.find(({ url }) => request.url.startsWith(url)) ?? this.receiver).call(request),
  );
  #withMishaps = false;
  #settlesAt;
  #breach;
  #indexes = new Map();
  /** The commands and reactors' turns that are under way, each with its node. */
  #inFlight = new Map();

  constructor(
    seed,
    readonly count,
  ) {
    this.dice = new Dice(seed);
    this.folder = mkdtempSync(join(tmpdir(), "txco-simulation-"));
    this.nodes = Array.from({ length: 1 + ((seed + 1) % 3) }, (_, index) => new Node(index, this));
  }

  /** No model follows the decisions here. */
  decided() {}

  /** The product would take what a check throws for a fault of the store or the network, so it is kept for the step's end. */
  judge = (check) => {
    try {
      return check();
    } catch (breach) {
      this.#breach ??= breach;
    }
  };

  async run(steps) {
    const { dice, nodes } = this;
    await afterArrivals();
    const giveBack = [await this.network.takeOver(), this.time.takeOver(() => this.now)];
    try {
      await this.#setUp();
      for (; this.steps < steps; this.steps++) {
        await this.#mishaps();
        if (dice.percent(20)) this.#begin(dice.pick(nodes), (node) => this.perform(node, this.commands.draw()));
        await this.moment(dice.mostly(dice.below(400), 1, [3000, 7000]), 12);
        if (dice.percent(0.7) || this.steps === this.#settlesAt) await this.#settle();
      }
      await this.#settle();
      this.count("steps with feeds", steps);
    } finally {
      for (const node of nodes) await this.#crash(node);
      for (const witness of this.witnesses) witness.close();
      for (const restore of giveBack) restore();
      rmSync(this.folder, { recursive: true });
    }
  }

  async #setUp() {
    const { store, nodes } = this;
    store.watch(tenantName, () => this.judge(() => this.#judgeEvents()));
    const writeSlot = store.writeSlot.bind(store);
    store.writeSlot = (tenant, name, slot) => {
      const written = writeSlot(tenant, name, slot);
      if (written && name.startsWith("feed/")) this.judge(() => this.#judgeCursor(slot));
      return written;
    };
    for (const node of nodes) await node.start();
    for (const node of nodes) this.#indexes.set(node, indexInProcess(node, this));
    this.root = await nodes[0].firstAdmin();
    this.keys = nodes[0].tenant.ledger.keys;
    this.witnesses = ["north", "south"].map((name) => new HostedWitness(name, this));
    const answers = await this.perform(nodes[0], this.commands.setUp());
    assert.deepEqual(
      answers.filter(({ error }) => error),
      [],
    );
  }

  #judgeEvents() {
    for (const { body } of this.store.eventsOf(tenantName).slice(this.feedLaws.events.length)) {
      const event = JSON.parse(body);
      this.count(`stored ${event.type}`);
      this.feedLaws.stored(event);
      uphold(law.cosigned, event.type !== "WitnessDisagreed", event);
    }
  }

  #judgeCursor({ bytes }) {
    const cursor = JSON.parse(bytes.subarray(bytes.indexOf("{")));
    assert.doesNotMatch(cursor.failure?.message ?? "", /unexpectedly/, "a sender met an error that it does not know");
    this.feedLaws.saved(cursor);
  }

  /** As the admin, one after another. */
  async perform(node, commands) {
    const answers = [];
    for (const { op, params, value } of commands) {
      const rid = newId("rid");
      if (value !== undefined) this.feedLaws.offered.set(rid, value);
      answers.push(await node.perform({ op, params, rid, actor: { kind: "admin", id: this.root } }));
      if (op === "stack/apply") this.commands.applying = false;
    }
    return answers;
  }

  #begin(node, work) {
    const flight = work(node)
      .catch((error) => {
        if (asRefused(error) === undefined) this.#breach ??= error;
      })
      .finally(() => this.#inFlight.delete(flight));
    this.#inFlight.set(flight, node);
  }

  /** Gives each node's reactors a turn, lets the work go on for a while, and then lets time pass. */
  async moment(ms, turnsMax) {
    for (const node of this.nodes) {
      const { tenant, features } = node;
      // A real store tells a node of the others' commits sooner or later.
      if (this.dice.percent(20)) this.#begin(node, () => tenant.ledger.sync());
      for (const reactor of features.reactors.filter(({ name }) => name === "feeds" || name === "witnesses"))
        if (reactor.backlog(tenant) > 0) this.#begin(node, () => reactor.work(tenant));
    }
    await this.dice.turns(turnsMax);
    this.moveClocks(ms);
    this.time.pass(ms);
    if (this.#breach) throw this.#breach;
  }

  moveClocks(ms) {
    this.now += ms;
    const { least, most } = this.clockRange;
    const clocks = this.nodes.map(({ clock }) => clock());
    this.clockRange = { least: Math.min(least, ...clocks), most: Math.max(most, ...clocks) };
  }

  /** An outage does most harm between a receiver's answer and the record of it. */
  afterAnswer(status) {
    if (!this.#withMishaps || !this.dice.percent(status === 410 ? 70 : 8)) return;
    this.#cut(this.nodes);
    // The next event or change would cover up whatever the outage left undone.
    if (status === 410 || this.dice.percent(60)) this.#settlesAt = this.steps + 3;
  }

  #cut(nodes) {
    this.count("store cut");
    for (const { link } of nodes) link.severed = true;
    this.time.after(this.dice.mostly(this.dice.below(1500), 10, [8000]), () => {
      for (const { link } of nodes) link.severed = false;
    });
  }

  async #mishaps() {
    const { dice, nodes, network, count } = this;
    const node = dice.pick(nodes);
    this.#withMishaps = true;
    if (dice.percent(5)) node.link.flaky = dice.percent(30);
    if (dice.percent(5)) network.flaky = dice.percent(50);
    if (dice.percent(6)) this.receiver.changeMood(dice.pick(feedNames));
    if (dice.percent(1)) this.#cut([node]);
    if (dice.percent(1)) {
      const ms = dice.pick([-200_000, -3000, 30_000, stalledAfterMs]);
      count(`clock ${ms > 0 ? "forward" : "back"}`);
      node.skewMs = dice.mostly(0, 50, [-70_000, -1500, 70_000]);
      this.moveClocks(ms);
    }
    if (dice.percent(0.2)) {
      count("crash witness");
      dice.pick(this.witnesses).restart();
    }
    if (dice.percent(0.4)) {
      count("crash node");
      await this.#halt(node);
      const { feeds } = node.features;
      await node.restart(dice.percent(50));
      await feeds.ended();
      await this.#indexes.get(node).close();
      this.#indexes.set(node, indexInProcess(node, this));
    }
  }

  /** Cuts a node off, and waits until what it was doing has failed. */
  async #halt(node) {
    if (node.link) node.link.severed = true;
    for (const [flight, on] of this.#inFlight) if (on === node) await flight;
  }

  async #crash(node) {
    await this.#halt(node);
    await node.stop();
    await node.features?.feeds.ended();
    await this.#indexes.get(node)?.close();
  }

  async #settle() {
    this.#withMishaps = false;
    this.network.flaky = false;
    // Otherwise a wait that was set by a clock which then went back could last as long as the jump.
    this.now = this.clockRange.most;
    for (const node of this.nodes) {
      node.skewMs = 0;
      Object.assign(node.link, { flaky: false, severed: false });
    }
    await Promise.all([...this.#inFlight.keys(), ...this.nodes.flatMap(({ link }) => link.strays.splice(0))]);
    await settle(this);
    this.clockRange = { least: this.now, most: this.now };
  }
}
