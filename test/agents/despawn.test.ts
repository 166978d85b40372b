import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { identify, isAlive } from "../../src/lifecycle/processes.js";
import { controlCapability } from "../../src/lifecycle/seat-file.js";
import { startNode, startProcess } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { start } from "../support/processes.js";
import { principal, setUpRelease, stack } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { eventually, team } from "./support.js";
import { commandLinesOf, hostCrew, politeProgram, stubbornProgram } from "./workers.js";

let node;
beforeAll(async () => {
  node = await startNode();
});

const whole = ["watcher", "leader", "program"];
/** Leaves the session and its parent. */
const daemon = `setsid -f sh -c 'echo $$ > daemon; exec sleep 300'; until [ -s daemon ]; do sleep 0.02; done;`;

test("ordinary-body regression: ctrl:despawn from any sender is printed, and cannot drop a role, release its lock or end its process", async () => {
  const crew = await hostCrew(node);
  const peer = await crew.join("peer");
  const worker = await crew.launch({ program: `: > started; exec "$TXCO_BIN" agent watch crew worker` });
  const seat = node.clientFor(JSON.parse(readFileSync(worker.local.seatFile, "utf8")));
  for (const from of [crew.lead, peer, seat])
    await from.call("agent/send", { team, to: "worker", body: "ctrl:despawn" });
  await eventually(() =>
    expect(readFileSync(worker.spawned.log, "utf8").match(/\w+(?= → worker \| ctrl:despawn\n)/g)).toEqual([
      "lead",
      "peer",
      "worker",
    ]),
  );

  await expect(
    seat.stream("/feeds/agent/messages", { body: JSON.stringify({ team, agent: "worker" }) }),
  ).rejects.toThrow(/another exclusive watch/);
  expect(await crew.status()).toMatchObject({ state: "active", controls: [] });
  expect(worker.alive()).toEqual(whole);
});

test("authorized graceful despawn: racing controls tear down once, and one durable result is completed", async () => {
  const crew = await hostCrew(node);
  const worker = await crew.launch();
  const despawns = await Promise.all([1, 2, 3].map(() => crew.despawn()));
  expect(despawns.map(({ code, json }) => [code, json.state]).sort()).toEqual([
    [0, "completed"],
    [1, "rejected"],
    [1, "rejected"],
  ]);
  await worker.gone();
  expect(worker.signals()).toBe("TERM\n");
  expect(await crew.events(/ControlAuthorized/)).toHaveLength(1);
  expect((await crew.status()).spawn).toMatchObject({ state: "ended", cause: "despawned", exit_code: 0 });
  expect(crew.folders()).toEqual([]);
});

test("what ignores TERM is killed after the grace period, with the rest of its process group and what left its session", async () => {
  const crew = await hostCrew(node);
  const child = `(trap "" TERM; exec sleep 300) & echo $! > child; ${daemon}`;
  const worker = await crew.launch({ flags: ["--grace", "0.3"], program: child + stubbornProgram });
  const family = [worker.program, crew.noted("child"), crew.noted("daemon")];
  expect((await crew.despawn()).json.state).toBe("completed");
  expect(family.map(isAlive)).toEqual([false, false, false]);
  expect((await crew.status()).spawn.exit_code).toBe(137);
});

test("what outlives a killed leader is ended, and a worker that the worker spawned runs on", async () => {
  const crew = await hostCrew(node);
  const program = `"$TXCO_BIN" agent spawn crew helper -- sleep 300; ${daemon} ${politeProgram}`;
  const worker = await crew.launch({ program });
  const stray = crew.noted("daemon");
  await worker.kill("leader");
  await eventually(async () => expect((await crew.status()).spawn.cause).toBe("exited"));
  const { state, spawn } = await crew.status("helper");
  expect([isAlive(stray), isAlive(spawn.placement.leader)]).toEqual([false, true]);
  expect([state, spawn.controller.revoked]).toEqual(["active", true]);
});

test("a worker that exits by itself gives up its name, and leaves nothing behind", async () => {
  const crew = await hostCrew(node);
  expect((await crew.agent(crew.spawnArgs({ program: "sleep 300 & echo $! > child; exit 3" }))).code).toBe(0);
  await eventually(async () => expect((await crew.status()).spawn).toMatchObject({ cause: "exited", exit_code: 3 }));
  const child = Number(readFileSync(join(crew.project, "child"), "utf8"));
  expect(commandLinesOf([{ pid: child }])).toBe("");
});

test("a control from another host is obeyed only if the spawn allowed that", async () => {
  const elsewhere = { env: { TXCO_DATA: join(scratch(), "another-host") } };
  const [strict, open] = [await hostCrew(node), await hostCrew(node)];
  const [kept] = await Promise.all([strict.launch(), open.launch({ flags: ["--allow-remote"] })]);
  const [refused, forced, obeyed] = await Promise.all([
    strict.despawn([], elsewhere),
    strict.despawn(["--force"], elsewhere),
    open.despawn([], elsewhere),
  ]);
  expect(refused).toMatchObject({ code: 1, json: { state: "rejected", reason: "not_local" } });
  expect(forced.json.error.code).toBe("not_found");
  expect(kept.alive()).toEqual(whole);
  expect(obeyed.json.state).toBe("completed");

  // The ledger shows the proof of a local control, which fits no other.
  await strict.despawn(["--generation", "7"]);
  const {
    control: _id,
    capability_held: _held,
    state: _state,
    reason: _reason,
    semantics: _semantics,
    ...seen
  } = (await strict.events(/ControlRequested/)).at(-1).data;
  await strict.lead.call("agent/control", {
    ...seen,
    generation: 1,
    replay_key: "copied",
    capability: controlCapability(strict.lead, kept.spawned.id),
  });
  await eventually(async () => expect((await strict.status()).controls[0].reason).toBe("not_local"));
});

test("despawn --force is a separate local path, unreachable through inbound control ingestion", async () => {
  const crew = await hostCrew(node);
  const worker = await crew.launch();
  const request = {
    operation: "lifecycle.despawn",
    version: 1,
    team,
    agent: "worker",
    generation: 1,
    epoch: 1,
    expires_at: new Date().toISOString(),
    replay_key: "k",
  };
  await expect(crew.lead.call("agent/control", { ...request, force: true })).rejects.toThrow(
    /unknown parameter: force/,
  );
  const { paths } = await (await fetch(`${node.url}/openapi.json`)).json();
  expect(Object.keys(paths).filter((path) => /force|recover/.test(path))).toEqual([]);

  // Even the watcher's own credential only records, and the next control finds the worker as it was.
  await node.clientFor(worker.local.record.access).call("watcher/report", { outcome: "forced" });
  expect((await crew.despawn()).json.reason).toBe("target_gone");
  expect([worker.alive(), worker.signals()]).toEqual([whole, ""]);

  expect((await crew.despawn(["--force"], { env: { TXCO_SEAT: "" } })).json).toMatchObject({
    outcome: "forced",
    reported: true,
  });
  await worker.gone();
});

test.each([
  ["a reused pid", (note) => ({ ...note, start: note.start - 1 }), {}],
  ["a pid of an earlier boot", (note) => note, { boot: "earlier" }],
])("stale placement: --force does not signal %s", async (_what, age, record) => {
  const crew = await hostCrew(node);
  const worker = await crew.launch();
  await worker.kill("watcher");
  await worker.kill("leader");
  await worker.gone();
  const bystander = identify(start("setsid", ["sleep", "300"]).child.pid);
  worker.local.write("record", { ...worker.local.record, ...record });
  worker.local.write("placement", { ...worker.local.read("placement"), leader: age(bystander) });
  for (const note of ["watcher", "program"]) worker.local.write(note, age(bystander));

  expect((await crew.despawn(["--force"])).json).toMatchObject({ outcome: "gone", reported: true });
  expect(isAlive(bystander)).toBe(true);
});

test("a seat file is all that a lead needs, and it and the watcher follow a chassis that restarts on another port", async () => {
  const first = await startNode();
  const [home, seat] = [scratch(), join(scratch(), "seat")];
  const env = { TXCO_SEAT: seat, TXCO_DATA: "", HOME: home, XDG_STATE_HOME: "" };
  const crew = await hostCrew(first, { data: first.data, env });
  await crew.cli(["agent", "join", team, "ana", "--seat-out", seat]);
  const worker = await crew.launch();
  await first.stop();
  await startNode({ data: first.data });

  expect((await crew.despawn([], { env: { TXCO_DATA: first.data } })).json.state).toBe("completed");
  await worker.gone();
  expect(await crew.recover()).toMatchObject({ code: 0, json: { outcome: "already_ended", cause: "despawned" } });
  expect(readdirSync(home)).toEqual([]);
});

test("a seat alone mints nothing, and a refused sandbox or a broken program leaves no worker", async () => {
  const crew = await hostCrew(node);
  await setUpRelease(crew.admin, { pull: "none" });
  const { token } = await crew.admin.call("token/create", { role: "runner", stack, principal, allow: ["github"] });
  const args = crew.spawnArgs({ flags: ["--principal", principal, "--sandbox", "github"] });
  writeFileSync(join(crew.project, "broken"), "#!/no/such/shell\n", { mode: 0o755 });
  const [alone, refused, broken] = await Promise.all([
    crew.agent(args, { env: { TXCO_DATA: node.data } }),
    crew.agent(args, { env: { TXCO_TOKEN: token } }),
    crew.agent(["spawn", team, "broken", "--", "./broken"]),
  ]);
  expect(alone).toMatchObject({ code: 1, stderr: expect.stringContaining("a seat alone mints nothing") });
  expect(refused).toMatchObject({ code: 77, stderr: expect.stringContaining("txco audit explain rid_") });
  expect(broken).toMatchObject({ code: 126, stderr: expect.stringContaining("#! line") });
  expect((await crew.admin.call("agent/list", { team })).items).toMatchObject([{ agent: "lead" }]);
  expect((await crew.admin.call("delegate/list", { live: true })).count).toBe(0);
  expect([crew.folders(), crew.started()]).toEqual([[], false]);
});

test("secret absence: no capability, seat, token, secret or body is in the ledger, history, logs or an argument list", async () => {
  const leaks = new LeakScanner();
  const logged = await startProcess({ flags: ["--log-level", "debug"] });
  const crew = await hostCrew(logged);
  const secret = leaks.plant("the secret");
  await setUpRelease(crew.admin, { secrets: { GITHUB_PAT: secret } });
  const { token } = await crew.admin.call("token/create", { role: "runner", stack, principal, allow: ["github"] });
  const program = `printf %s "$GH_TOKEN" > got; printf %s "$TXCO_RUN_GRANT" > run-token; env; cat "$TXCO_SEAT"; ${politeProgram}`;
  const worker = await crew.launch({
    flags: ["--principal", principal, "--sandbox", "github"],
    program,
    env: { TXCO_TOKEN: token },
  });
  const read = (...path) => readFileSync(join(...path), "utf8");
  expect(read(crew.project, "got")).toBe(secret);

  leaks.watch("the runner credential", token);
  leaks.watch("the run token", read(crew.project, "run-token"));
  leaks.watch("the lead's seat", crew.lead.token);
  leaks.watch("the worker's seat", JSON.parse(read(worker.local.seatFile)).token);
  leaks.watch("the watcher's seat", worker.local.record.access.token);
  leaks.watch("the capability", controlCapability(crew.lead, worker.spawned.id));
  leaks.watch("the host key", readFileSync(join(crew.data, "agents", "host.key")));
  const environments = [worker.watcher, worker.leader].map(({ pid }) => read(`/proc/${pid}/environ`));
  const running = [commandLinesOf([worker.watcher, worker.leader, worker.program]), environments];
  const shown = [
    worker.spawned,
    await crew.despawn(),
    await crew.lead.call("agent/history", { team }),
    await crew.status(),
  ];
  await crew.lead.call("agent/send", { team, to: "lead", body: leaks.plant("a body") });
  expect((await crew.admin.call("delegate/get", { id: worker.spawned.grant }, { stack })).live).toBe(false);

  // The watcher removes the seats in the worker's folder only after the control has its result.
  await worker.gone();
  const { stderr: chassisLog } = await logged.stop();
  expect(read(worker.spawned.log)).toContain("GH_TOKEN=[REDACTED]");
  expect(chassisLog).toContain("watcher/authorize");
  expect([
    ...leaks.findIn("a process", running),
    ...leaks.findIn("an answer", shown),
    ...leaks.findIn("the chassis's log", chassisLog),
    ...leaks.findInFolder(logged.data),
    ...leaks.findInFolder(crew.data, { except: ["agents/host.key"] }),
  ]).toEqual([]);
});
