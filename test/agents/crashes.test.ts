import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { applyMarginMs, claimMs } from "../../src/commands/agents/controls.js";
import { provisioningMsMax } from "../../src/events/agents/controls.js";
import { identify, signal } from "../../src/lifecycle/processes.js";
import { manualClock, startNode, startProcess } from "../support/chassis.js";
import { startGate } from "./gate.js";
import { eventually, team } from "./support.js";
import { hostCrew, stubbornProgram } from "./workers.js";

const statesOf = async (crew) => (await crew.status()).controls.map(({ state }) => state);

describe("crash and restart: the watcher is killed", () => {
  const clock = manualClock();
  let node;
  beforeAll(async () => {
    node = await startNode({ clock });
  });

  async function gatedCrew() {
    const gate = await startGate(node.url);
    return { gate, crew: await hostCrew(node, { url: gate.url }) };
  }

  test("before its host has a record: nothing runs, and the registration is abandoned", async () => {
    const { gate, crew } = await gatedCrew();
    const held = gate.hold("after", "agent/spawn");
    const spawning = crew.begin(crew.spawnArgs());
    await held;
    const { pid } = spawning.child;
    signal(identify(Number(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"))), "SIGKILL");
    expect((await spawning.ended).code).toBe(1);
    clock.advance(provisioningMsMax);
    await eventually(async () => expect((await crew.status()).spawn.cause).toBe("abandoned"));
    expect([crew.folders(), crew.started()]).toEqual([[], false]);
  });

  test.each(["before", "after"])("%s the worker is recorded as ready: the program never starts", async (when) => {
    const { gate, crew } = await gatedCrew();
    const held = gate.hold(when, "watcher/ready");
    const spawning = crew.agent(crew.spawnArgs());
    await held;
    const worker = crew.current();
    await worker.kill("watcher");
    expect((await spawning).json.error.code).toBe("not_started");
    await worker.gone();
    expect([(await crew.status()).spawn.cause, crew.folders(), crew.started()]).toEqual(["not_started", [], false]);
  });

  test("or instead the command that spawns: the watcher undoes the spawn", async () => {
    const { gate, crew } = await gatedCrew();
    const held = gate.hold("after", "watcher/ready");
    const spawning = crew.begin(crew.spawnArgs());
    await held;
    const worker = crew.current();
    await spawning.stop("SIGKILL");
    await worker.gone();
    expect([(await crew.status()).spawn.cause, crew.folders(), crew.started()]).toEqual(["not_started", [], false]);
  });

  test("while idle, before the claim and after it: the worker runs on, and a new watcher reclaims only an expired claim", async () => {
    const { gate, crew } = await gatedCrew();
    const worker = await crew.launch();
    await worker.kill("watcher");
    const unheard = crew.begin(["despawn", team, "worker", "--timeout", "1"]);
    await unheard.prints(/is not running/);
    clock.advance(1000);
    expect(JSON.parse((await unheard.ended).stdout).state).toBe("expired");

    const despawning = crew.despawn();
    for (const [when, state] of [
      ["before", "pending"],
      ["after", "claimed"],
    ]) {
      const held = gate.hold(when, "watcher/claim");
      expect((await crew.recover()).json.outcome).toBe("rewatched");
      await held;
      await crew.current().kill("watcher");
      expect(await statesOf(crew)).toEqual([state, "expired"]);
    }

    await crew.recover();
    await eventually(() => expect(readFileSync(worker.spawned.log, "utf8")).toContain("only an expired claim"));
    expect(worker.alive()).toEqual(["leader", "program"]);
    clock.advance(claimMs);
    expect([(await despawning).json.state, worker.signals()]).toEqual(["completed", "TERM\n"]);
  });

  test("after the authorization: the control is indeterminate, nothing is retried, and recover finishes", async () => {
    const { gate, crew } = await gatedCrew();
    const worker = await crew.launch({ flags: ["--grace", "1"] });
    const held = gate.hold("after", "watcher/authorize");
    const despawning = crew.despawn();
    await held;
    await worker.kill("watcher");
    clock.advance(1000 + applyMarginMs);
    expect(await despawning).toMatchObject({ code: 1, json: { state: "indeterminate" } });
    expect(await crew.status()).toMatchObject({ state: "terminating", recovery_required: true });
    expect([worker.alive(), worker.signals()]).toEqual([["leader", "program"], ""]);

    expect((await crew.recover()).json).toMatchObject({ outcome: "forced", reported: true });
    await worker.gone();
    expect(await crew.status()).toMatchObject({
      state: "left",
      recovery_required: false,
      controls: [{ state: "indeterminate" }],
    });
  });

  test("between TERM and KILL: recover finishes, and the control is indeterminate", async () => {
    const { crew } = await gatedCrew();
    const worker = await crew.launch({ flags: ["--grace", "60"], program: stubbornProgram });
    const despawning = crew.despawn();
    await eventually(() => expect(worker.signals()).toBe("TERM\n"));
    await worker.kill("watcher");
    worker.local.write("record", { ...worker.local.record, graceMs: 0 });
    expect((await crew.recover()).json.outcome).toBe("forced");
    expect([(await despawning).json.state, worker.alive()]).toEqual(["indeterminate", []]);
  });

  test("or instead loses its chassis to another address: recover points it there", async () => {
    const { gate, crew } = await gatedCrew();
    await crew.launch();
    gate.close();
    const moved = { env: { TXCO_URL: node.url } };
    expect((await crew.recover(moved)).json.outcome).toBe("watched");
    expect((await crew.despawn([], moved)).json.state).toBe("completed");
  });

  test("after the teardown: the report is on disk, and the next spawn of that name delivers it", async () => {
    const { gate, crew } = await gatedCrew();
    const worker = await crew.launch();
    const held = gate.hold("before", "watcher/report");
    const despawning = crew.despawn();
    await held;
    await worker.kill("watcher");
    expect(await statesOf(crew)).toEqual(["applying"]);
    expect((await crew.launch()).spawned.generation).toBe(2);
    expect((await despawning).json.state).toBe("completed");
  });
});

describe("crash and restart: the chassis is killed", () => {
  let chassis;
  let gate;
  let crew;
  beforeAll(async () => {
    chassis = await startProcess();
    gate = await startGate(chassis.url);
    const through = {
      ...chassis,
      url: gate.url,
      clientFor: (options) => chassis.clientFor({ ...options, url: gate.url }),
    };
    crew = await hostCrew(through);
  });

  async function restart() {
    chassis = await startProcess({ data: chassis.data });
    gate.target = chassis.url;
  }

  async function killAt(held) {
    const drop = await held;
    await chassis.stop("SIGKILL");
    drop();
  }

  test("as it registers a worker, and as it records one as ready: nothing runs, and the name is free again", async () => {
    const causes = async () => (await crew.status()).generations.map(({ state, cause }) => cause ?? state);
    for (const [op, after] of [
      ["agent/spawn", ["provisioning"]],
      ["watcher/ready", ["not_started", "superseded"]],
    ]) {
      const [{ code }] = await Promise.all([crew.agent(crew.spawnArgs()), killAt(gate.hold("after", op))]);
      await restart();
      await eventually(async () =>
        expect([code, await causes(), crew.folders(), crew.started()]).toEqual([69, after, [], false]),
      );
    }
  });

  test("after the claim, after the authorization and before the report: the despawn completes, with one teardown", async () => {
    const worker = await crew.launch();
    const steps = [
      ["after", "watcher/claim"],
      ["after", "watcher/authorize"],
      ["before", "watcher/report"],
    ];
    let held = gate.hold(...steps[0]);
    const despawning = crew.despawn(["--timeout", "60"]);
    for (const [index, [, op]] of steps.entries()) {
      await killAt(held);
      expect(worker.signals()).toBe(op === "watcher/report" ? "TERM\n" : "");
      if (index + 1 < steps.length) held = gate.hold(...steps[index + 1]);
      await restart();
    }
    expect([(await despawning).json.state, worker.signals()]).toEqual(["completed", "TERM\n"]);
    await worker.gone();
  });

  test("and stays down: --force still tears down, and the ledger is told afterwards", async () => {
    const worker = await crew.launch();
    await chassis.stop("SIGKILL");
    const [graceful, recovered] = await Promise.all([crew.despawn(), crew.recover()]);
    expect([graceful.code, recovered.json.outcome]).toEqual([69, "watched"]);
    expect(await crew.despawn(["--force"])).toMatchObject({ code: 0, json: { outcome: "forced", reported: false } });
    expect(worker.alive()).toEqual(["watcher"]);
    await restart();
    await worker.gone();
    expect([(await crew.status()).spawn.cause, crew.folders()]).toEqual(["forced", []]);
  });
});
