import { beforeAll, describe, expect, test } from "vitest";
import { applyMarginMs, claimMs, recordedRejectionsMax } from "../../src/commands/agents/controls.js";
import { accept } from "../../src/commands/decision.js";
import { provisioningMsMax } from "../../src/events/controls.js";
import { Layer } from "../../src/projections/layer.js";
import { applyEvent, tablesOver } from "../../src/projections/state.js";
import { manualClock, startNode } from "../support/chassis.js";
import { mintToken, setUpRelease, stack } from "../support/release.js";
import { eventually, ledgerCrew, team } from "./support.js";

const clock = manualClock();
let node;
beforeAll(async () => {
  node = await startNode({ clock });
});

async function crewWithWorker(terms) {
  const crew = await ledgerCrew(node);
  return { crew, worker: await crew.spawn("worker", terms) };
}

const rejected = (reason) => ({ state: "rejected", reason });
const statesOf = ({ steps }) => steps.map(({ state }) => state);

async function expectUntouched(crew) {
  expect(await crew.events(/^(ControlAuthorized|SpawnEnded)$/)).toEqual([]);
  expect(await crew.status()).toMatchObject({ state: "active", recovery_required: false });
}

describe("missing or invalid authority, a spoofed issuer, a wrong generation, expiry, replay, duplicates, and unknown or malformed controls fail closed", () => {
  test("unauthorized and spoofed senders", async () => {
    const { crew, worker } = await crewWithWorker();
    const peer = await crew.join("peer");
    const outsider = await crew.join("lead", { team: "ops" });
    for (const from of [peer, outsider, worker.seat, worker.watcher]) {
      // Each shows the real capability, and claims the controller's name.
      expect(await worker.despawn({ from, as: "lead" })).toMatchObject(rejected("not_controller"));
    }
    await expect(worker.despawn({ from: crew.admin })).rejects.toMatchObject({ status: 403 });
    expect((await crew.status()).controls).toHaveLength(4);
    await expectUntouched(crew);
  });

  test("a missing capability, or another spawn's", async () => {
    const { crew, worker } = await crewWithWorker();
    const other = await crew.spawn("other");
    for (const capability of [undefined, "", other.capability]) {
      expect(await worker.despawn({ capability })).toMatchObject(rejected("bad_capability"));
    }
    await expectUntouched(crew);
  });

  test("wrong generation", async () => {
    const { crew, worker } = await crewWithWorker();
    expect(await worker.despawn({ generation: 2 })).toMatchObject(rejected("stale_generation"));
    expect(await worker.despawn({ agent: "lead" })).toMatchObject(rejected("not_controller"));
    await expectUntouched(crew);
  });

  test("stale placement", async () => {
    const { crew, worker } = await crewWithWorker();
    expect(await worker.apply(await worker.despawn(), { in_place: false })).toMatchObject(rejected("stale_placement"));
    await expectUntouched(crew);
  });

  test("expiry: on arrival, while pending, and between the claim and the authorization", async () => {
    const { crew, worker } = await crewWithWorker();
    const lasting = (ms) => worker.despawn({ expires_at: new Date(clock() + ms).toISOString() });
    expect((await lasting(0)).state).toBe("expired");
    await expect(lasting(3_600_001)).rejects.toThrow(/at most 3600 seconds/);
    await lasting(1000);
    const claimed = await worker.claim(await lasting(1000));
    clock.advance(1000);
    expect((await worker.authorize(claimed)).state).toBe("expired");
    await eventually(async () => {
      expect((await crew.status()).controls.map(statesOf)).toEqual([
        ["pending", "claimed", "expired"],
        ["pending", "expired"],
        ["expired"],
      ]);
    });
    await expectUntouched(crew);
  });

  test("replay: a key answers with its first result, and is of no use against the next generation", async () => {
    const { crew, worker } = await crewWithWorker();
    const first = await worker.despawn({ replay_key: "once" });
    expect((await worker.despawn({ replay_key: "once" })).id).toBe(first.id);
    await worker.complete(await worker.apply(first));
    const next = await crew.spawn();
    expect(await worker.despawn({ replay_key: "once" })).toMatchObject({ id: first.id, state: "completed" });
    expect(await next.despawn({ replay_key: "once" })).toMatchObject(rejected("replayed"));
    expect(await crew.status()).toMatchObject({ state: "active", generation: 2 });
  });

  test("duplicates: a control that is delivered again is authorized once and has one result", async () => {
    const { crew, worker } = await crewWithWorker();
    const control = await worker.despawn();
    const [applying, again] = [await worker.apply(control), await worker.apply(control)];
    expect(again.authorization).toBe(applying.authorization);
    await worker.complete(applying);
    await worker.complete(applying);
    expect((await worker.apply(control)).state).toBe("completed");
    expect(
      (await crew.events(/^Control(Claimed|Authorized|Refused|Ended)|SpawnEnded/)).map(({ type }) => type),
    ).toEqual(["ControlClaimed", "ControlAuthorized", "ControlEnded", "SpawnEnded"]);
  });

  test("malformed records", async () => {
    const { crew, worker } = await crewWithWorker();
    const changes = [
      { version: "1" },
      { generation: undefined },
      { expires_at: "soon" },
      { replay_key: "" },
      { host_proof: "x" },
      { operation: "x".repeat(100_000) },
    ];
    for (const change of changes) await expect(worker.despawn(change)).rejects.toMatchObject({ status: 400 });
    expect((await crew.status()).controls).toEqual([]);
  });

  test("unknown operations and versions", async () => {
    const { crew, worker } = await crewWithWorker();
    for (const change of [
      { version: 2 },
      { version: 0 },
      { operation: "lifecycle.spawn" },
      { operation: "ctrl:despawn" },
    ]) {
      expect(await worker.despawn(change)).toMatchObject(rejected("unknown_operation"));
    }
    await expectUntouched(crew);
  });

  test("a seat's rejections cannot flood the ledger, and do not shut out its valid control", async () => {
    const { crew, worker } = await crewWithWorker();
    await Promise.allSettled(Array.from({ length: recordedRejectionsMax + 5 }, () => worker.despawn({ version: 2 })));
    expect(await crew.events(/ControlRequested/)).toHaveLength(recordedRejectionsMax);
    expect((await worker.despawn()).state).toBe("pending");
  });
});

test("a broad watcher or an unrelated session cannot execute a control for an exclusive target, even if it observes the record", async () => {
  const { crew, worker } = await crewWithWorker();
  const [peer, other] = [await crew.join("peer"), await crew.spawn("other")];
  await worker.despawn();
  const [{ id: control }] = (await peer.call("agent/status", { team, agent: "worker" })).controls;
  const claim = "clm_observed";
  await worker.claim({ id: control }, { claim });
  for (const caller of [peer, crew.lead, worker.seat, other.watcher, crew.admin]) {
    const attempts = await Promise.allSettled([
      caller.call("watcher/claim", { control, claim }),
      caller.call("watcher/authorize", { control, claim, local: true, in_place: true }),
    ]);
    expect(attempts.map(({ reason }) => reason?.code)).toEqual(
      attempts.map(() => expect.stringMatching(/forbidden|not_found/)),
    );
  }
  await expect(worker.seat.call("watcher/report", { outcome: "exited" })).rejects.toMatchObject({ status: 403 });
  await expectUntouched(crew);
});

describe("the authorizing commit", () => {
  test("reserves the target for one of several racing controls", async () => {
    const { crew, worker } = await crewWithWorker();
    const controls = await Promise.all(Array.from({ length: 8 }, async () => worker.claim(await worker.despawn())));
    const decided = await Promise.all(controls.map((control) => worker.authorize(control)));
    expect(decided.map(({ state, reason }) => reason ?? state).sort()).toEqual([
      "applying",
      ...Array(7).fill("target_reserved"),
    ]);
    await expect(crew.lead.call("agent/send", { team, to: "worker", body: "more" })).rejects.toThrow(/terminating/);
  });

  test.each([
    ["leaving", (crew) => crew.lead.call("agent/leave", { team }), ["ControllerRevoked", "AgentLeft"]],
    ["rebinding", (crew) => crew.join("lead"), ["ControllerRevoked", "AgentLeft", "AgentJoined"]],
  ])("revocation before authorization gives no effect: %s revokes control first", async (_how, revoke, order) => {
    const { crew, worker } = await crewWithWorker();
    const claimed = await worker.claim(await worker.despawn());
    await revoke(crew);
    expect((await crew.events(/^(Agent|Controller)/)).slice(1).map(({ type }) => type)).toEqual(order);
    expect(await worker.authorize(claimed)).toMatchObject(rejected("controller_revoked"));
    await expectUntouched(crew);
  });

  test("a seat that takes its old name again does not get its old control back", async () => {
    const { crew, worker } = await crewWithWorker();
    await crew.join("lead", { seat_token: crew.lead.token, project: "/elsewhere" });
    expect(await worker.despawn()).toMatchObject(rejected("controller_revoked"));
  });

  test("after authorization, the effect may finish despite a revocation", async () => {
    const { crew, worker } = await crewWithWorker();
    const applying = await worker.apply(await worker.despawn());
    await crew.lead.call("agent/leave", { team });
    await worker.complete(applying);
    expect((await crew.status()).controls.map(statesOf)).toEqual([["pending", "claimed", "applying", "completed"]]);
  });

  test("only an expired claim is reclaimed, and its old holder is then shut out", async () => {
    const { worker } = await crewWithWorker();
    const control = await worker.claim(await worker.despawn());
    const successor = { claim: "clm_successor" };
    clock.advance(claimMs - 1);
    await expect(worker.claim(control, successor)).rejects.toThrow(/only an expired claim/);
    clock.advance(1);
    await expect(worker.authorize(control)).rejects.toThrow(/has expired/);
    await worker.claim(control, successor);
    await expect(worker.authorize(control)).rejects.toThrow(/not held by this claim/);
    expect((await worker.authorize(control, successor)).state).toBe("applying");
  });

  test("a lost applying actor is indeterminate, and its target stays reserved with no retry", async () => {
    const { crew, worker } = await crewWithWorker();
    const applying = await worker.apply(await worker.despawn());
    clock.advance(1000 + applyMarginMs);
    await eventually(async () =>
      expect(await crew.status()).toMatchObject({ state: "terminating", recovery_required: true }),
    );
    expect((await worker.claim(applying, { claim: "clm_successor" })).state).toBe("indeterminate");
    expect(await worker.despawn()).toMatchObject(rejected("target_reserved"));
    await expect(crew.provision()).rejects.toThrow(/txco agent recover/);

    await worker.complete(applying);
    const { controls, ...target } = await crew.status();
    expect([target.state, target.recovery_required, controls.at(-1).state]).toEqual(["left", false, "indeterminate"]);
  });

  test("a teardown that left something alive has failed, and needs recovery", async () => {
    const { crew, worker } = await crewWithWorker();
    const { authorization } = await worker.apply(await worker.despawn());
    await worker.watcher.call("watcher/report", { outcome: "survived", authorization });
    expect(await crew.status()).toMatchObject({ recovery_required: true, controls: [{ state: "failed" }] });
  });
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
    const { crew, worker: old } = await crewWithWorker();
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
    const { crew, worker } = await crewWithWorker();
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
    const { crew, worker } = await crewWithWorker();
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
  const { crew, worker } = await crewWithWorker();
  const [pending, applying] = [await worker.despawn(), await worker.apply(await worker.despawn())];
  const events = await crew.events();
  const tables = tablesOver(() => new Layer());
  for (const event of [...events, { ...events.at(-1), type: "LedgerRestored", data: { epoch: 2 } }])
    applyEvent(tables, event);
  expect([pending, applying].map(({ id }) => tables.controls.get(id))).toMatchObject([
    rejected("restored"),
    { state: "indeterminate" },
  ]);
  expect(tables.spawns.get(worker.spawn.id)).toMatchObject({ recoveryRequired: true, openControls: [] });
  expect(tables.openControls.scan()).toEqual([]);
});

describe("the audit", () => {
  test("trace, explain and replay show a control's request and its authorization", async () => {
    const { crew, worker } = await crewWithWorker();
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
      "txco agent despawn --force crew worker",
    ]);
    expect(refusal.checks.at(-1).causes).toMatchObject([{ type: "SpawnStarted" }]);
    expect(failing(await explain({ position: remote.steps.at(-1).position }))).toEqual(["origin"]);
    expect(await explain({ rid: done.rid })).toMatchObject({
      verdict: "allow",
      outcome: [/claimed/, /authorized/, /completed/].map((step) => expect.stringMatching(step)),
    });

    const [trace, replay] = await Promise.all([crew.cli(["trace"]), crew.cli(["--json", "audit", "replay"])]);
    expect(trace.stdout).toMatch(/rejected \(not_controller\).*rejected \(not_local\).*was authorized.*was despawned/s);
    expect(JSON.parse(replay.stdout)).toMatchObject({ decisions: 7, matched: 7 });
  });

  test("replay finds an authorization that the deciders would not have given", async () => {
    const { crew, worker } = await crewWithWorker();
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
    await ledger.submit({ ...ledger.ownCaller(), actor }, () => accept([planted], () => undefined));
    const { code, stdout } = await crew.cli(["--json", "audit", "replay"]);
    expect([code, JSON.parse(stdout).mismatched]).toEqual([1, 1]);
  });
});
