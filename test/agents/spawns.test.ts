import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { provisioningMsMax } from "../../src/events/agents/controls.js";
import { manualClock, startNode } from "../support/chassis.js";
import { mintToken, setUpRelease, stack } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { crewWithWorker, eventually, ledgerCrew, rejected, team } from "./support.js";

const clock = manualClock();
let node;
beforeAll(async () => {
  node = await startNode({ clock });
});

describe("spawns", () => {
  test("work is admitted only when ready", async () => {
    const crew = await ledgerCrew(node);
    const worker = await crew.provision();
    const send = (from, to) => from.call("agent/send", { team, to, body: "hi" });
    await expect(send(worker.seat, "lead")).rejects.toThrow(/not ready/);
    await expect(send(crew.lead, "worker")).rejects.toThrow(/provisioning/);
    expect(await worker.despawn()).toMatchObject(rejected("target_not_ready"));
    await worker.ready();
    await send(worker.seat, "lead");
    await expect(worker.ready()).rejects.toThrow(/active/);
  });

  test("one that is superseded, late, or left by its controller never becomes ready", async () => {
    const crew = await ledgerCrew(node);
    const [first, late] = [await crew.provision(), await crew.provision()];
    await expect(first.ready()).rejects.toThrow(/superseded/);
    clock.advance(provisioningMsMax);
    await expect(late.ready()).rejects.toMatchObject({ code: "txco_watcher_not_live" });
    await eventually(async () => expect((await crew.status()).spawn.cause).toBe("abandoned"));
    const orphan = await crew.provision();
    await crew.lead.call("agent/leave", { team });
    await expect(orphan.ready()).rejects.toThrow(/controller left/);
  });

  test("a respawn ends the old generation's controls and keeps the controller", async () => {
    const { crew, worker: old } = await crewWithWorker(node);
    const open = await old.despawn();
    await old.watcher.call("watcher/report", { outcome: "exited", exit_code: 0 });
    const next = await crew.spawn();
    expect(next.spawn).toMatchObject({ generation: 2, controller: { ...old.spawn.controller, revoked: false } });
    expect(await old.claim(open)).toMatchObject(rejected("target_gone"));
    expect(await old.despawn()).toMatchObject(rejected("stale_generation"));
    expect(await next.despawn({ capability: old.capability })).toMatchObject(rejected("bad_capability"));
    await expect(old.seat.call("agent/inbox", { team })).rejects.toMatchObject({ status: 401 });
    await old.watcher.call("watcher/report", { outcome: "forced" });
    expect((await next.apply(await next.despawn())).state).toBe("applying");
  });

  test("a live worker's name is not spawned over, rebound or left, but an admin can evict it", async () => {
    const { crew, worker } = await crewWithWorker(node);
    for (const attempt of [
      () => crew.provision(),
      () => crew.join("worker"),
      () => worker.seat.call("agent/leave", { team }),
    ]) {
      await expect(attempt()).rejects.toThrow(/txco agent despawn crew worker/);
    }
    expect((await crew.admin.call("agent/leave", { team, as: "worker" })).spawn.cause).toBe("evicted");
  });

  test("a worker's end closes its run grant, renewed or not, and the watcher must hold that grant to name it", async () => {
    const crew = await ledgerCrew(node);
    await setUpRelease(crew.admin);
    const { grant, token } = await mintToken(crew.admin);
    const worker = await crew.provision();
    await expect(worker.ready({ run_token: grant.id })).rejects.toMatchObject({ status: 403 });
    await worker.ready({ run_token: token, renews: true });
    const { id } = await crew.admin.call("delegate/renew", { id: grant.id }, { stack });
    const applying = await worker.apply(await worker.despawn());
    expect((await crew.admin.call("delegate/get", { id }, { stack })).live).toBe(true);
    await worker.complete(applying);
    expect(await crew.admin.call("delegate/get", { id }, { stack })).toMatchObject({
      live: false,
      close_reason: "despawned",
    });
  });
});

describe("modes", () => {
  test("maintenance blocks spawns, requests, claims and authorizations, and each change outdates open controls", async () => {
    const { crew, worker } = await crewWithWorker(node);
    const [pending, claimed] = [await worker.despawn(), await worker.claim(await worker.despawn())];
    expect((await crew.admin.call("agent/mode", { team, mode: "maintenance" })).epoch).toBe(2);
    for (const attempt of [
      () => crew.provision("new"),
      () => worker.despawn({ epoch: 2 }),
      () => worker.claim(pending),
      () => worker.authorize(claimed),
    ]) {
      await expect(attempt()).rejects.toThrow(/is maintenance/);
    }
    expect((await crew.status()).controls.map(({ state }) => state)).toEqual(["claimed", "pending"]);
    await crew.lead.call("agent/send", { team, to: "worker", body: "messages still flow" });

    await crew.admin.call("agent/mode", { team, mode: "typed" });
    for (const stale of [await worker.claim(pending), await worker.authorize(claimed), await worker.despawn()]) {
      expect(stale).toMatchObject(rejected("stale_epoch"));
    }
    expect((await worker.despawn({ epoch: 3 })).state).toBe("pending");
  });

  test("a new team is typed, and none goes back to dormant or preparing", async () => {
    const { admin } = await ledgerCrew(node);
    for (const mode of ["dormant", "preparing"])
      await expect(admin.call("agent/mode", { team, mode })).rejects.toMatchObject({ status: 409 });
    expect(await admin.call("agent/list", { team })).toMatchObject({ mode: "typed", epoch: 1 });
  });
});

test("a restore ends open controls, and one that was applying needs recovery", async () => {
  const before = await startNode({ clock });
  const { crew, worker } = await crewWithWorker(before);
  await worker.despawn();
  await worker.apply(await worker.despawn());
  const backup = join(scratch(), "backup");
  await before.json(["ledger", "backup", "--out", backup]);
  await before.stop();
  await before.json(["ledger", "restore", backup]);

  const admin = (await startNode({ data: before.data, clock })).clientFor({ tenant: crew.tenant });
  expect(await admin.call("agent/status", { team, agent: "worker" })).toMatchObject({
    recovery_required: true,
    controls: [{ state: "indeterminate", reason: "restored" }, rejected("restored")],
  });
});

describe("the audit", () => {
  test("trace, explain and replay show a control's request and its authorization", async () => {
    const { crew, worker } = await crewWithWorker(node);
    const spoofed = await worker.despawn({ from: await crew.join("peer") });
    const remote = await worker.apply(await worker.despawn(), { local: false });
    const done = await worker.apply(await worker.despawn());
    await worker.complete(done);
    const explain = async (params) => (await crew.admin.call("audit/explain", params)).items[0];
    const failing = ({ checks }) => checks.filter(({ passed }) => !passed).map(({ name }) => name);

    const refusal = await explain({ rid: spoofed.rid });
    expect([refusal.verdict, failing(refusal), refusal.fixes[0].command]).toEqual([
      "refuse",
      ["controller"],
      `txco agent despawn --force crew worker --tenant ${crew.tenant}`,
    ]);
    expect(refusal.checks.at(-1).causes).toMatchObject([{ type: "SpawnStarted" }]);
    expect(failing(await explain({ position: remote.steps.at(-1).position }))).toEqual(["origin"]);
    expect(await explain({ rid: done.rid })).toMatchObject({
      verdict: "allow",
      outcome: [/sent by "lead"/, /claimed/, /authorized/, /completed/].map((step) => expect.stringMatching(step)),
    });

    const [trace, replay] = await Promise.all([crew.cli(["trace"]), crew.cli(["--json", "audit", "replay"])]);
    expect(trace.stdout).toMatch(/rejected \(not_controller\).*rejected \(not_local\).*was authorized.*was despawned/s);
    expect(JSON.parse(replay.stdout)).toMatchObject({ decisions: 7, matched: 7 });
  });

  test("replay finds an authorization that the deciders would not have given", async () => {
    const { crew, worker } = await crewWithWorker(node);
    const { id } = await worker.claim(await worker.despawn());
    const [{ actor, data }] = await crew.events(/ControlClaimed/);
    await crew.lead.call("agent/leave", { team });
    const { ledger } = await node.chassis.tenants.get(crew.tenant);
    const effect = {
      authorization: "eff_planted",
      findings: { claim: data.claim, local: true, in_place: true },
      apply_by: data.until,
    };
    const planted = {
      type: "ControlAuthorized",
      data: { control: id, team, agent: "worker", ...effect, semantics: 1 },
    };
    await ledger.record({ ...ledger.ownCaller(), actor }, planted);
    const { code, stdout } = await crew.cli(["--json", "audit", "replay"]);
    expect([code, JSON.parse(stdout).mismatched]).toEqual([1, 1]);
  });
});
