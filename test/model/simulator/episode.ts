import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { systemTenant } from "../../../src/events/names.js";
import { afterArrivals } from "../../../src/system/arrivals.js";
import { newId } from "../../../src/system/ids.js";
import { checkApplies } from "../apply-law.js";
import { checkExposure } from "../exposure-law.js";
import { law, uphold } from "../law.js";
import { checkPlan, reachOf } from "../plan-law.js";
import { checkReplay } from "../replay-law.js";
import { Model } from "../spec/model.js";
import { AccessCommands } from "./access-commands.js";
import { ApprovalCommands } from "./approval-commands.js";
import { admin, Callers } from "./callers.js";
import { CredentialCommands } from "./credential-commands.js";
import { Dice } from "./dice.js";
import { GrantCommands } from "./grant-commands.js";
import { LeaseCommands } from "./lease-commands.js";
import { Leasing } from "./leasing.js";
import { MemoryStore } from "./memory-store.js";
import { Node, tenantName } from "./node.js";
import { Referee } from "./referee.js";
import { TeamCommands } from "./team-commands.js";

/** Seeds go round in this many, and each place has its kind of episode. */
export const seedsPerRound = 18;
const isAt = (seed, first, last) => {
  const place = ((seed + seedsPerRound - 1) % seedsPerRound) + 1;
  return first <= place && place <= last;
};

/** One ledger's life, from one seed: rounds of commands that are in flight together, with mishaps in and between. */
export class Episode {
  /** So that a day ends in most episodes. */
  now = Date.parse("2026-03-02T23:55:00Z");
  store = new MemoryStore();
  steps = 0;
  #inFlight = new Map();
  #decisions = 0;

  constructor(
    seed,
    readonly count,
  ) {
    const dice = new Dice(seed);
    this.dice = dice;
    this.folder = mkdtempSync(join(tmpdir(), "txco-simulation-"));
    this.refusalWindowMs = dice.mostly(5000, 25, [0]);
    this.nodes = Array.from({ length: 1 + (seed % 3) }, (_, index) => new Node(index, this));
    this.withApprovals = isAt(seed, 13, 15);
    this.withRules = seed % 2 === 0 && !this.withApprovals;
    this.withFiles = isAt(seed, 7, 15) || isAt(seed, 17, 17);
    this.leasing = isAt(seed, 16, 18) ? new Leasing(this) : undefined;
    this.model = new Model(this.refusalWindowMs);
    this.referee = new Referee(this.model, this.store, count);
  }

  decided = ({ rid, actor, purpose }, decision, submit) => {
    const step = this.#inFlight.get(rid);
    // An opening gives up the leases that it did not use after it has been decided.
    if (!step || (step.op === "open" && purpose.verb === "record")) return;
    if (step.actor === actor) {
      step.submits.set(submit, { ...decision, order: this.#decisions++ });
      // An apply stores its files side by side, and the first of those that is refused gives the answer.
      const ends = ({ refused }) => refused !== undefined && refused !== "conflict";
      step.decision = [...step.submits.values()].find(ends) ?? step.submits.get(submit);
    } else {
      step.ruleRuns[step.slot].calls[purpose.op] = decision.position;
    }
  };

  ruleRunBegan = ({ rid }, slot) => {
    const step = this.#inFlight.get(rid);
    step.slot = slot;
    step.ruleRuns[slot] ??= { times: 0, calls: {} };
    step.ruleRuns[slot].times += 1;
    return step.ruleRuns[slot];
  };

  async run(steps) {
    const { dice, model, nodes, leasing } = this;
    const callers = new Callers(dice, model, () => this.now);
    const grants = new GrantCommands(dice, model, callers);
    const credentials = new CredentialCommands(dice, model, callers, grants);
    const team = new TeamCommands(dice, model, () => this.now);
    const access = new AccessCommands(dice, model, callers, grants);
    const approvals = this.withApprovals ? new ApprovalCommands(dice, model, callers, grants, access) : undefined;
    const leases = leasing && new LeaseCommands(dice, model, callers, grants, access.files);
    // A connection that an earlier test made would cost the first commit one more turn.
    await afterArrivals();
    // Long work yields by how much real time it has taken, which no seed fixes.
    performance.now = () => 0;
    leasing?.takeOverTime();
    // It also checks its caller again on a real timer, which would pass for the command's decision.
    const { setInterval } = globalThis;
    globalThis.setInterval = (work) => setInterval(work, 2 ** 31 - 1);
    try {
      for (const node of nodes) await node.start();
      this.root = await nodes[0].firstAdmin();
      model.credentials.all.set(this.root, { role: "admin" });
      for (const commands of grants.setUp()) await this.#round(commands);
      if (this.withFiles) for (const commands of access.setUp()) await this.#round(commands);
      for (const commands of approvals?.setUp() ?? []) await this.#round(commands);
      for (const commands of leases?.setUp() ?? []) await this.#round(commands);
      while (this.steps < steps) {
        const choices = [
          ...grants.choices(this.withRules),
          ...credentials.choices(),
          ...(this.withFiles ? access : team).choices(),
          ...(approvals?.choices() ?? []),
          ...(leases?.choices() ?? []),
        ];
        const commands = [];
        for (const size = 1 + dice.below(16); commands.length < size; ) {
          // A repeat of the command before it makes the races that chance alone would seldom make.
          const last = commands.at(-1);
          const command = last && last.op !== "agent/spawn" && dice.percent(10) ? last : dice.weighted(choices)();
          if (command) commands.push(...[command].flat());
        }
        const round = await this.#round(commands.slice(0, steps - this.steps), true);
        for (const outcome of approvals?.saw(round) ?? []) this.count(outcome);
        await this.#betweenRounds();
        await leasing?.betweenRounds();
        if (this.withFiles && dice.percent(10)) await this.#planAndApply(leases?.edit() ?? access.edit());
      }
      await leasing?.settle();
      const added = (approvals && "with approvals") || (leases && "with leases");
      this.count(`steps ${added || (this.withFiles ? "with files" : "by hand")}`, steps);
      await this.#review();
    } finally {
      delete performance.now;
      leasing?.giveBackTime();
      globalThis.setInterval = setInterval;
      for (const node of nodes) await node.stop();
      rmSync(this.folder, { recursive: true });
    }
  }

  /** Plans an edit and applies just that, with nothing else in flight and on one clock. */
  async #planAndApply(stacks) {
    const { model, root } = this;
    const node = this.dice.pick(this.nodes);
    await node.sync();
    const plan = await node.perform({
      op: "stack/plan",
      params: { stacks },
      actor: { kind: "admin", id: root },
      rid: newId("rid"),
    });
    const before = reachOf(model, node.clock());
    const apply = admin("stack/apply", { stacks, plan: plan.digest, overwrite_drift: true });
    const [{ answer }] = await this.#round([{ ...apply, on: node }]);
    assert.equal(plan.error, answer.error, "a plan and its apply do not fail alike");
    if (plan.error) return;
    for (const line of checkPlan(plan, before, reachOf(model, node.clock()))) this.count(`plan ${line}`);
  }

  /** The laws that are about a whole history. */
  async #review() {
    const { nodes, referee } = this;
    for (const node of nodes) await node.sync();
    referee.judge([]);
    referee.laws.rebuilt(
      referee.events,
      nodes.map(({ tenant }) => tenant.ledger.state),
    );
    checkApplies(referee.events);
    checkExposure(referee.events);
    this.count("replay matched", await checkReplay(referee.events, (ref) => this.#evidence(ref)));
  }

  async #evidence(ref) {
    const text = await this.nodes[0].unseal(ref);
    if (text === undefined) return void this.count("evidence erased");
    assert.doesNotMatch(text, /unread/, "the evidence keeps input that no rule read");
    const evidence = JSON.parse(text);
    for (const part of ["answers", "input"])
      if (Object.keys(evidence[part] ?? {}).length > 0) this.count(`evidence ${part}`);
    return evidence;
  }

  async #round(commands, withMishaps = false) {
    const { dice, nodes } = this;
    const flaky = nodes.filter(() => withMishaps && dice.percent(6));
    const crashing = commands.some(({ crashes }) => crashes);
    const doomed = crashing || (withMishaps && dice.percent(1)) ? dice.pick(nodes) : undefined;
    const troubled = (node) => node === doomed || flaky.includes(node);
    for (const { link } of flaky) link.flaky = true;
    if (crashing) doomed.link.stagedCommitsLeft = 1 + dice.below(3);
    const mishaps = dice.turns(8).then(() => {
      if (doomed && !crashing) doomed.link.severed = true;
      if (withMishaps) this.#moveClocks(commands.find(({ endsAt }) => endsAt)?.endsAt);
    });
    const beside = withMishaps && this.leasing?.beside(crashing && doomed);
    const nodeOf = (on, { crashes }) => on ?? (crashes ? doomed : dice.pick(nodes));
    const steps = await Promise.all(
      commands.map(({ on, ...command }) => this.#perform(command, nodeOf(on, command), troubled)),
    );
    await mishaps;
    await beside;

    // An append of unknown outcome has to be settled before the model can be told what became of it.
    for (const { link } of flaky) link.flaky = false;
    for (const node of flaky) if (node !== doomed) await node.sync();
    for (const { link } of nodes) await Promise.all(link.strays.splice(0));
    this.leasing?.excuse(steps);
    this.referee.judge(steps);
    this.#inFlight.clear();
    this.steps += steps.length;
    if (doomed) await this.#restart(doomed);
    return steps;
  }

  async #perform(command, node, troubled) {
    await this.dice.turns(command.turnsMax ?? 3);
    const step = {
      ...command,
      actor: command.actor.kind === "admin" ? { id: this.root, ...command.actor } : command.actor,
      rid: newId("rid"),
      node: node.index,
      troubled: troubled(node),
      before: this.#sizes(),
      submits: new Map(),
      ruleRuns: {},
    };
    this.#inFlight.set(step.rid, step);
    const answer = await node.perform(step);
    return Object.assign(step, { answer, after: this.#sizes() });
  }

  #sizes() {
    return { [systemTenant]: this.store.head(systemTenant), [tenantName]: this.store.head(tenantName) };
  }

  async #restart(node) {
    const keepsState = this.dice.percent(50);
    this.count(keepsState ? "crash warm" : "crash cold");
    this.model.windows.forget(node.index);
    await node.restart(keepsState);
  }

  /** `endsAt` is when a credential that is in use expires. */
  #moveClocks(endsAt = 0) {
    const { dice } = this;
    // Whole seconds, so that decisions often fall exactly on a deadline.
    const seconds = dice.mostly(dice.below(2), 4, [5, 30, 100, 700, -3, -30, -61, -200]);
    if (Math.abs(seconds) > 1) this.count(`clock ${seconds > 0 ? "forward" : "back"}`);
    this.now = Math.max(this.now + seconds * 1000, endsAt);
    if (dice.percent(2)) dice.pick(this.nodes).skewMs = dice.mostly(0, 30, [-70_000, -1500, 250, 70_000]);
  }

  async #betweenRounds() {
    if (!this.dice.percent(5)) return;
    const node = this.dice.pick(this.nodes);
    await node.react();
    this.model.windows.tidy(node.index, node.clock());
    this.referee.judge([]);
    const { retention } = this.model;
    const left = [...retention.erased].filter((id) => this.store.get(tenantName, "sealed", id));
    const late = [...retention.overdue(node.clock()), ...left];
    uphold(law.retained, late.length === 0, late);
  }
}
