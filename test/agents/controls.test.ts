import { beforeAll, describe, expect, test } from "vitest";
import { applyMarginMs, claimMs, recordedRejectionsMax } from "../../src/commands/agents/controls.js";
import { manualClock, startNode } from "../support/chassis.js";
import { crewWithWorker, eventually, rejected, team } from "./support.js";

const clock = manualClock();
let node;
beforeAll(async () => {
  node = await startNode({ clock });
});

const statesOf = ({ steps }) => steps.map(({ state }) => state);

async function expectUntouched(crew) {
  expect(await crew.events(/^(ControlAuthorized|SpawnEnded)$/)).toEqual([]);
  expect(await crew.status()).toMatchObject({ state: "active", recovery_required: false });
}

describe("missing or invalid authority, a spoofed issuer, a wrong generation, expiry, replay, duplicates, and unknown or malformed controls fail closed", () => {
  test("unauthorized and spoofed senders", async () => {
    const { crew, worker } = await crewWithWorker(node);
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
    const { crew, worker } = await crewWithWorker(node);
    const other = await crew.spawn("other");
    for (const capability of [undefined, "", other.capability]) {
      expect(await worker.despawn({ capability })).toMatchObject(rejected("bad_capability"));
    }
    await expectUntouched(crew);
  });

  test("wrong generation", async () => {
    const { crew, worker } = await crewWithWorker(node);
    expect(await worker.despawn({ generation: 2 })).toMatchObject(rejected("stale_generation"));
    expect(await worker.despawn({ agent: "lead" })).toMatchObject(rejected("not_controller"));
    await expectUntouched(crew);
  });

  test("stale placement", async () => {
    const { crew, worker } = await crewWithWorker(node);
    expect(await worker.apply(await worker.despawn(), { in_place: false })).toMatchObject(rejected("stale_placement"));
    await expectUntouched(crew);
  });

  test("expiry: on arrival, while pending, and between the claim and the authorization", async () => {
    const { crew, worker } = await crewWithWorker(node);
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
    const { crew, worker } = await crewWithWorker(node);
    const first = await worker.despawn({ replay_key: "once" });
    expect((await worker.despawn({ replay_key: "once" })).id).toBe(first.id);
    await worker.complete(await worker.apply(first));
    const next = await crew.spawn();
    expect(await worker.despawn({ replay_key: "once" })).toMatchObject({ id: first.id, state: "completed" });
    expect(await next.despawn({ replay_key: "once" })).toMatchObject(rejected("replayed"));
    expect(await crew.status()).toMatchObject({ state: "active", generation: 2 });
  });

  test("duplicates: a control that is delivered again is authorized once and has one result", async () => {
    const { crew, worker } = await crewWithWorker(node);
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
    const { crew, worker } = await crewWithWorker(node);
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
    const { crew, worker } = await crewWithWorker(node);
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
    const { crew, worker } = await crewWithWorker(node);
    await Promise.allSettled(Array.from({ length: recordedRejectionsMax + 5 }, () => worker.despawn({ version: 2 })));
    expect(await crew.events(/ControlRequested/)).toHaveLength(recordedRejectionsMax);
    expect((await worker.despawn()).state).toBe("pending");
  });
});

test("broad versus exclusive watchers: only the target's own watcher may carry out a control, whoever else can see it", async () => {
  const { crew, worker } = await crewWithWorker(node);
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
    const { crew, worker } = await crewWithWorker(node);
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
    const { crew, worker } = await crewWithWorker(node);
    const claimed = await worker.claim(await worker.despawn());
    await revoke(crew);
    expect((await crew.events(/^(Agent|Controller)/)).slice(1).map(({ type }) => type)).toEqual(order);
    expect(await worker.authorize(claimed)).toMatchObject(rejected("controller_revoked"));
    await expectUntouched(crew);
  });

  test("a seat that takes its old name again does not get its old control back", async () => {
    const { crew, worker } = await crewWithWorker(node);
    await crew.join("lead", { seat_token: crew.lead.token, project: "/elsewhere" });
    expect(await worker.despawn()).toMatchObject(rejected("controller_revoked"));
  });

  test("after authorization, the effect may finish despite a revocation", async () => {
    const { crew, worker } = await crewWithWorker(node);
    const applying = await worker.apply(await worker.despawn());
    await crew.lead.call("agent/leave", { team });
    await worker.complete(applying);
    expect((await crew.status()).controls.map(statesOf)).toEqual([["pending", "claimed", "applying", "completed"]]);
  });

  test("only an expired claim is reclaimed, and its old holder is then shut out", async () => {
    const { worker } = await crewWithWorker(node);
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
    const { crew, worker } = await crewWithWorker(node);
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
    const { crew, worker } = await crewWithWorker(node);
    const { authorization } = await worker.apply(await worker.despawn());
    await worker.watcher.call("watcher/report", { outcome: "survived", authorization });
    expect(await crew.status()).toMatchObject({ recovery_required: true, controls: [{ state: "failed" }] });
  });
});
