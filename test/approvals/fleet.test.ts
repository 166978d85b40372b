import { expect, test } from "vitest";
import { readOwnLedgers, writeBackup } from "../../src/ledger/maintenance/backup.js";
import { restoreLedgers } from "../../src/ledger/maintenance/restore-stores.js";
import { newPath, newStore, sqlite, times } from "../fleet/support.js";
import { startNode, startProcess } from "../support/chassis.js";
import { drivers } from "../support/stores.js";
import { approvalTenant, holdEverything, principal, stack } from "./support.js";

const terms = { principal, run: "deploy", allow: ["prod"] };

for (const driver of drivers.filter((each) => each !== sqlite)) {
  test.skipIf(driver.skip)(`two nodes on ${driver.name} that race for one approval release once`, async () => {
    const settings = { store: await newStore(driver), secretMasterKey: newPath("master.key") };
    const nodes = [await startNode(settings), await startNode(settings)];
    const tenant = await approvalTenant(nodes[0], { stacks: holdEverything });
    const kims = nodes.map((node) => node.clientFor({ tenant: tenant.name, token: tenant.tokens.kim }));
    const work = await tenant.work();

    const asked = await times(4, (index) => work.open({}, kims[index % 2]));
    const [id, ...others] = new Set(asked.map(({ error }) => error.approval));
    expect(others).toEqual([]);
    const waiting = kims[1].call("approval/wait", { id, timeout: 60 });
    await tenant.approve(id);
    expect((await waiting).state).toBe("approved");

    const answers = await times(12, (index) => work.open({}, kims[index % 2]));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, ...Array(11).fill(409)]);
    expect([(await tenant.events("SandboxOpened")).length, await work.spent()]).toEqual([1, 1]);
    await Promise.all(nodes.map((node) => node.stop()));
  });
}

test("a crash loses no vote", async () => {
  const crashing = await startProcess();
  const tenant = await approvalTenant(crashing);
  const id = await tenant.hold({ reason: "a release" });
  await tenant.approve(id, "sue");
  await crashing.stop("SIGKILL");

  const node = await startNode({ data: crashing.data });
  const as = (handle) => node.clientFor({ tenant: tenant.name, token: tenant.tokens[handle] });
  expect(await as("sid").call("approval/show", { id })).toMatchObject({
    approvers: ["sue"],
    requester_reason: "a release",
  });
  await as("sid").call("approval/approve", { id });
  expect((await as("kim").call("delegate/mint", terms, { stack })).approval).toBe(id);
});

test("a restore does not bring back an approval that was used since the backup", async () => {
  const before = await startNode();
  const tenant = await approvalTenant(before);
  const id = await tenant.hold();
  await tenant.approve(id);
  const { settings } = before.chassis;
  const backup = newPath("backup");
  await writeBackup(backup, readOwnLedgers(settings), () => {});
  await tenant.mint();
  await before.stop();
  await restoreLedgers(settings, { backup, progress: () => {} });

  const admin = (await startNode({ data: before.data })).clientFor({ tenant: tenant.name });
  expect(await admin.call("approval/show", { id })).toMatchObject({ state: "cancelled", cause: "restore" });
});
