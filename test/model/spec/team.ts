import { demand } from "./refusal.js";

const readyMs = 90_000;
const claimMs = 5000;
const applyMs = 20_000;
const isWaiting = ({ state }) => state === "pending" || state === "claimed";

/** One team, its workers and their controls. Where several reasons reject a control, the contract allows any. */
export class Team {
  exists = false;
  mode = "typed";
  epoch = 1;
  /** The current registration of each name that an admin has seated. */
  leads = new Map();
  /** The latest spawn of each worker's name. */
  workers = new Map();
  spawns = new Map();
  controls = new Map();
  replayKeys = new Map();

  constructor(readonly access) {}

  /** Ends a control or a spawn if its time has run out, and answers its state. */
  lapse(item, now) {
    if (isWaiting(item) && now >= item.expiresAt) item.state = "expired";
    if (item.state === "applying" && now >= item.applyBy) this.#lose(item, "indeterminate", "actor_lost");
    if (item.state === "provisioning" && now >= item.readyBy) this.#end(item);
    return item.state;
  }

  #lose(control, state, reason) {
    Object.assign(control, { state, reasons: [reason] });
    control.target.recovery = true;
  }

  #end(spawn) {
    for (const control of spawn.controls) {
      if (isWaiting(control)) Object.assign(control, { state: "rejected", reasons: ["target_gone"] });
      if (control.state === "applying") Object.assign(control, { state: "indeterminate", reasons: ["actor_lost"] });
    }
    Object.assign(spawn, { state: "ended", recovery: false });
  }

  #leadAt(seat) {
    const lead = [...this.leads.values()].find((lead) => lead.seat === seat);
    demand(lead, "unauthorized");
    demand(!this.access.suspended, "no_tenant");
    return lead;
  }

  #watchedBy(seat) {
    return [...this.spawns.values()].find((spawn) => spawn.watcher === seat);
  }

  #passGate() {
    demand(!this.access.suspended, "no_tenant");
    demand(this.mode === "typed", "conflict");
  }

  #holds(lead) {
    return this.leads.get(lead.name) === lead;
  }

  "agent/join"({ agent }, { drawn }) {
    const rebound = this.leads.has(agent);
    this.exists = true;
    this.leads.set(agent, { name: agent, seat: drawn.seat });
    return { state: "active", rebound };
  }

  "agent/leave"({ as }) {
    demand(this.leads.delete(as), "not_found");
    return { state: "left" };
  }

  "agent/mode"({ mode }) {
    demand(this.exists, "not_found");
    if (mode !== this.mode) this.epoch += 1;
    this.mode = mode;
    return { mode, epoch: this.epoch };
  }

  "agent/spawn"({ spawn: id, agent, capability, allow_remote, grace_ms }, { seat, now, drawn }) {
    const controller = this.#leadAt(seat);
    demand(this.mode === "typed", "conflict");
    const before = this.workers.get(agent);
    if (before && before.state !== "ended") {
      demand(before.state === "provisioning" && before.controller === controller, "conflict");
      this.#end(before);
    }
    const spawn = {
      ...{
        id,
        agent,
        capability,
        controller,
        allow_remote,
        grace_ms,
        watcher: drawn.watcher,
        epoch: this.epoch,
        controls: [],
      },
      ...{ generation: (before?.generation ?? 0) + 1, state: "provisioning", readyBy: now + readyMs, recovery: false },
    };
    this.workers.set(agent, spawn);
    this.spawns.set(id, spawn);
    return spawnView(spawn);
  }

  "watcher/ready"(_params, { seat, now }) {
    const spawn = this.#watchedBy(seat);
    demand(spawn.state === "provisioning" && now < spawn.readyBy, "not_live");
    demand(spawn.epoch === this.epoch, "conflict");
    demand(this.#holds(spawn.controller), "forbidden");
    this.#passGate();
    spawn.state = "active";
    return spawnView(spawn);
  }

  "agent/control"(request, { seat, now, drawn }) {
    const issuer = this.#leadAt(seat);
    const key = `${seat} ${request.replay_key}`;
    const first = this.replayKeys.get(key);
    const aim = ({ operation, version, agent, generation }) => [operation, version, agent, generation].join();
    if (first && aim(first.request) === aim(request)) return controlView(first);
    this.#passGate();

    const target = this.workers.get(request.agent);
    const control = { id: drawn.control, request, issuer, target, expiresAt: Date.parse(request.expires_at) };
    const reasons = failing({
      unknown_operation: request.operation !== "lifecycle.despawn" || request.version !== 1,
      replayed: first,
      not_controller: target?.controller !== issuer,
      stale_generation: target && target.generation !== request.generation,
      bad_capability: target && target.capability !== request.capability,
      too_many: target?.controls.filter(isWaiting).length >= 16,
    });
    this.#settle(control, [...reasons, ...(target ? this.#obstacles(control) : [])], "pending", now);
    if (control.state === "pending") target.controls.push(control);
    else turnAway(issuer, now);
    this.controls.set(control.id, control);
    if (!first) this.replayKeys.set(key, control);
    return controlView(control);
  }

  /** What is checked at the request, at the claim and at the authorization alike. */
  #obstacles({ target, request }) {
    return failing({
      controller_revoked: !this.#holds(target.controller),
      target_gone: target.state === "ended",
      target_not_ready: target.state === "provisioning",
      target_reserved: target.state === "terminating",
      stale_epoch: request.epoch !== this.epoch,
    });
  }

  #settle(control, reasons, next, now) {
    if (reasons.length > 0) Object.assign(control, { state: "rejected", reasons });
    else control.state = now < control.expiresAt ? next : "expired";
  }

  #controlOf(seat, id) {
    const control = this.controls.get(id);
    const spawn = this.#watchedBy(seat);
    demand(spawn.controls.includes(control), "not_found");
    return control;
  }

  "watcher/claim"({ control: id, claim }, { seat, now }) {
    const control = this.#controlOf(seat, id);
    if (!isWaiting(control)) return controlView(control);
    this.#passGate();
    if (control.state === "claimed" && now < control.claimedUntil) {
      demand(control.claim === claim, "conflict");
      return controlView(control);
    }
    this.#settle(control, this.#obstacles(control), "claimed", now);
    if (control.state === "claimed") Object.assign(control, { claim, claimedUntil: now + claimMs });
    return controlView(control);
  }

  "watcher/authorize"({ control: id, claim, local, in_place }, { seat, now, drawn }) {
    const control = this.#controlOf(seat, id);
    // Only the watcher that was authorized may hear so again, or a second one would repeat the teardown.
    demand(control.claim === claim, "conflict");
    if (!isWaiting(control)) return controlView(control);
    this.#passGate();
    demand(now < control.claimedUntil, "conflict");
    const { target } = control;
    const found = failing({ not_local: !local && !target.allow_remote, stale_placement: !in_place });
    Object.assign(control, { applyBy: now + target.grace_ms + applyMs });
    this.#settle(control, [...this.#obstacles(control), ...(now < control.expiresAt ? found : [])], "applying", now);
    if (control.state === "applying") {
      control.authorization = drawn.authorization;
      target.state = "terminating";
    }
    return controlView(control);
  }

  "watcher/report"({ outcome, authorization }, { seat }) {
    const spawn = this.#watchedBy(seat);
    if (spawn.state === "ended") return spawnView(spawn);
    const control = spawn.controls.find((control) => authorization && control.authorization === authorization);
    if (outcome === "survived") {
      if (control?.state === "applying") this.#lose(control, "failed", "teardown_failed");
      return spawnView(spawn);
    }
    if (control?.state === "applying") control.state = "completed";
    this.#end(spawn);
    return spawnView(spawn);
  }
}

/** At most 30 of a seat's requests are recorded as turned away in a minute. */
function turnAway(lead, now) {
  if (!(lead.since <= now && now < lead.since + 60_000)) Object.assign(lead, { since: now, turnedAway: 0 });
  demand(lead.turnedAway < 30, "too_many");
  lead.turnedAway += 1;
}

const failing = (checks) => Object.keys(checks).filter((reason) => checks[reason]);
const spawnView = ({ id, generation, state, recovery }) => ({ id, generation, state, recovery_required: recovery });

function controlView({ id, state, reasons, authorization }) {
  return { id, state, authorization, reason: reasons && new Set(reasons) };
}
