import { admin } from "./callers.js";

const team = "crew";
const host = "hst_simulated";
const placement = { host, boot: "boot", leader: { pid: 4242, start: 1 } };
const leadNames = ["lead", "deputy"];
const workerNames = ["w1", "w2"];

const bySeat = (id, op, params) => ({ op, params, actor: { kind: "seat", id } });

/** Draws what leads and watchers do: mostly a worker's next step, and otherwise any step, out of turn. */
export class TeamCommands {
  #spawned = 0;

  constructor(
    readonly dice,
    readonly model,
    readonly now,
  ) {}

  choices() {
    const { dice } = this;
    const { mode, leads } = this.model.team;
    const seat = () => admin("agent/join", { team, agent: dice.pick(leadNames), project: "/p" });
    return [
      [leads.size === 0 ? 50 : 2, seat],
      [1, () => admin("agent/leave", { team, as: dice.pick(leadNames) })],
      [mode === "typed" ? 2 : 40, () => admin("agent/mode", { team, mode: dice.pick(["typed", "maintenance"]) })],
      [190, () => this.step(dice.pick(workerNames))],
    ];
  }

  step(agent) {
    const { dice } = this;
    const { workers, spawns } = this.model.team;
    const spawn = dice.percent(4) ? dice.pick([...spawns.values()].slice(-4)) : workers.get(agent);
    if (!spawn) return this.spawn(agent);
    const open = spawn.controls.filter(({ state }) => ["pending", "claimed", "applying"].includes(state));
    const control = dice.pick(dice.percent(85) ? open : spawn.controls);
    const next =
      { provisioning: "ready", ended: "spawn" }[spawn.state] ??
      { pending: "claim", claimed: "authorize", applying: "report" }[control?.state] ??
      (spawn.state === "active" ? "control" : "report");
    const orphaned = this.model.team.leads.get(spawn.controller.name) !== spawn.controller;
    if (orphaned && spawn.state !== "ended" && dice.percent(25)) return this.report(spawn);
    const step = dice.mostly(next, 30, [
      "spawn",
      "ready",
      "control",
      "control",
      "claim",
      "authorize",
      "authorize",
      "report",
    ]);
    return step === "spawn" ? this.spawn(agent) : this[step](spawn, control);
  }

  lead() {
    return this.dice.pick([...this.model.team.leads.values()]);
  }

  spawn(agent) {
    const lead = this.lead();
    const spawn = `spn_${String(++this.#spawned).padStart(26, "0")}`;
    const terms = { type: "t", project: "/p", host, allow_remote: this.dice.percent(30), grace_ms: 1000 };
    return lead && bySeat(lead.seat, "agent/spawn", { spawn, team, agent, capability: `proof of ${spawn}`, ...terms });
  }

  ready({ watcher }) {
    return bySeat(watcher, "watcher/ready", { placement });
  }

  control({ agent, generation, controller, capability }) {
    const { dice } = this;
    const { epoch } = this.model.team;
    return bySeat(dice.mostly(controller, 10, [this.lead() ?? controller]).seat, "agent/control", {
      ...{ team, agent, operation: dice.mostly("lifecycle.despawn", 2, ["lifecycle.spawn"]) },
      version: dice.mostly(1, 2, [2]),
      generation: dice.mostly(generation, 4, [Math.max(generation - 1, 1), generation + 1]),
      epoch: dice.mostly(epoch, 4, [Math.max(epoch - 1, 1)]),
      expires_at: new Date(this.now() + dice.mostly(120_000, 20, [-1000, 2000])).toISOString(),
      replay_key: `key-${dice.below(dice.mostly(2 ** 32, 20, [3]))}`,
      capability: dice.mostly(capability, 4, [undefined, "another proof"]),
    });
  }

  /** Two watchers may share a seat, as after a recovery. Each has its own claim. */
  claimOf(control) {
    const claims = ["1", "2"].map((digit) => `clm_${digit.repeat(26)}`);
    return { control: control.id, claim: this.dice.mostly(control.claim ?? claims[0], 20, claims) };
  }

  claim({ watcher }, control) {
    return control && bySeat(watcher, "watcher/claim", this.claimOf(control));
  }

  authorize({ watcher }, control) {
    const found = { local: this.dice.percent(90), in_place: this.dice.percent(95) };
    return control && bySeat(watcher, "watcher/authorize", { ...this.claimOf(control), ...found });
  }

  report({ watcher, controls }) {
    const { authorization } = controls.find((control) => control.authorization) ?? {};
    const outcome = this.dice.mostly(authorization ? "despawned" : "exited", 25, ["exited", "survived", "despawned"]);
    return bySeat(watcher, "watcher/report", {
      outcome,
      authorization: outcome === "exited" ? undefined : authorization,
    });
  }
}
