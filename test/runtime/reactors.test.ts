import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { newTenant, patience } from "../support/tenant.js";

const eventually = (check) => vi.waitFor(check, patience);

async function watched() {
  const clock = manualClock();
  const node = await startNode({ clock });
  const tenant = await newTenant(node);
  const ready = async () => {
    const answer = await fetch(`${node.url}/readyz`);
    return [answer.status, (await answer.json()).reactors_failing];
  };
  const metric = async (name, reactor) =>
    Number(
      new RegExp(`^txco_reactor_${name}.reactor="${reactor}". (\\d+)`, "m").exec(
        await (await fetch(`${node.url}/metrics`)).text(),
      )?.[1],
    );
  async function expiresAGrant() {
    await tenant.mint({ ttl: 1 });
    clock.advance(1000);
    await eventually(async () => expect(await tenant.events("RunGrantExpired")).toHaveLength(1));
  }
  return { node, tenant, ready, metric, expiresAGrant };
}

test("a head file that cannot be written stops no other reactor, and the node is not ready until it can", async () => {
  const { node, tenant, ready, metric, expiresAGrant } = await watched();
  const heads = join(node.data, "heads");
  renameSync(heads, `${heads}.aside`);
  writeFileSync(heads, "a file in the folder's place");
  vi.spyOn(node.chassis.storage.store, "erase").mockRejectedValueOnce(new Error("not this time"));
  await tenant.client.call("secret/revoke", { name: "DB_DSN" });

  await expiresAGrant();
  await eventually(async () => expect(await tenant.events("SealedValuesErased")).toHaveLength(1));
  await eventually(async () => expect(await ready()).toEqual([503, ["heads"]]));
  expect(await metric("backlog", "heads")).toBeGreaterThan(0);

  rmSync(heads);
  mkdirSync(heads);
  await eventually(async () => expect(await ready()).toEqual([200, []]));
});

test("an erasure that keeps failing shows as a backlog, holds up nothing, and is done in the end", async () => {
  const { node, tenant, ready, metric, expiresAGrant } = await watched();
  const erase = vi.spyOn(node.chassis.storage.store, "erase").mockRejectedValue(new Error("not now"));
  expect((await tenant.client.call("secret/revoke", { name: "DB_DSN" })).warnings.join()).toContain("keeps trying");

  await expiresAGrant();
  await eventually(async () => expect(await ready()).toEqual([200, ["erasure"]]));
  expect(await metric("backlog", "erasure")).toBe(1);
  expect(await metric("failures_total", "erasure")).toBeGreaterThan(0);

  erase.mockRestore();
  await eventually(async () => expect(await metric("backlog", "erasure")).toBe(0));
  expect(await tenant.events("SealedValuesErased")).toHaveLength(1);
});

test("a subscription that fails after its first line has its cause in the log", async () => {
  const { node } = await watched();
  const logged = vi.spyOn(node.chassis.log, "error");
  const { token } = await node.client.call("agent/join", { team: "crew", agent: "lead", type: "shell", project: "/" });
  const seat = node.clientFor({ token });
  const subscription = await seat.stream("/feeds/agent/messages", { body: JSON.stringify({ team: "crew" }) });
  const { values } = await node.chassis.tenants.get("default");
  const bug = new Error("a bug");
  vi.spyOn(values, "find").mockRejectedValue(bug);
  await seat.call("agent/send", { team: "crew", to: "lead", body: "hello" });
  await subscription.toArray();
  expect(logged).toHaveBeenCalledWith(expect.objectContaining({ err: bug }), "a subscription failed unexpectedly");
});
