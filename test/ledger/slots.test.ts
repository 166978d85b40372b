import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { readOwnLedgers, writeBackup } from "../../src/ledger/maintenance/backup.js";
import { Slots } from "../../src/ledger/slots.js";
import { open } from "../stores/fixtures.js";
import { startNode } from "../support/chassis.js";
import { scratch } from "../support/scratch.js";
import { patience, times } from "../support/tenant.js";

const node = await startNode();
await node.client.call("tenant/create", { name: "other" });
const { store } = node.chassis.storage;
const tenant = await node.chassis.tenants.get("default");
const other = await node.chassis.tenants.get("other");
const counter = (name, of = tenant) => of.slots.slot(name, z.int());
const asAnotherNode = (clock = Date.now) => new Slots(tenant.ledger, clock);

test("racing updates of a slot all count, and add no event", async () => {
  const { size } = tenant.ledger;
  await Promise.all(times(5, () => counter("sum").update(({ value = 0 }) => value + 1)));
  expect(await counter("sum").read()).toEqual({ value: 5, epoch: 1, version: 5 });
  expect(await counter("sum").write({ version: 4 }, 0)).toBeUndefined();
  expect(tenant.ledger.size).toBe(size);
});

test("a value that was edited, or moved to another slot or ledger, reads as lost and can be written over", async () => {
  await counter("honest").write({ version: 0 }, 7);
  const { bytes } = await store.readSlot("default", "honest");
  await store.writeSlot("default", "moved", { version: 1, bytes });
  await store.writeSlot("other", "honest", { version: 1, bytes });
  await store.writeSlot("default", "honest", { version: 2, bytes: Buffer.from(`${bytes}0`) });
  await store.writeSlot("default", "rubbish", { version: 1, bytes: Buffer.from([255, 0]) });
  for (const slot of [counter("moved"), counter("honest", other), counter("honest"), counter("rubbish")]) {
    expect((await slot.read()).value).toBeUndefined();
    expect((await slot.update(() => 1)).value).toBe(1);
  }
});

test("a value outlives a key rotation", async () => {
  await counter("kept").write({ version: 0 }, 3);
  await node.client.call("ledger/rotate-keys", {});
  expect([tenant.ledger.keys.id, (await counter("kept").read()).value]).toEqual(["k2", 3]);
});

test("one node has a claim until it releases it or its time runs out", async () => {
  const [mine, theirs] = times(2, () => asAnotherNode().claim("job", 60_000));
  expect([await mine.hold(), await theirs.hold(), await mine.hold()]).toEqual([true, false, true]);
  await mine.release();
  expect([await theirs.hold(), await mine.hold()]).toEqual([true, false]);
  const later = asAnotherNode(() => Date.now() + 60_001);
  expect(await later.claim("job", 60_000).hold()).toBe(true);
});

test("a claim made by a clock that was far ahead runs out all the same", async () => {
  const ahead = asAnotherNode(() => Date.now() + 1e9);
  await ahead.claim("skewed", 50).hold();
  const claim = asAnotherNode().claim("skewed", 50);
  expect(await claim.hold()).toBe(false);
  await vi.waitFor(async () => expect(await claim.hold()).toBe(true), patience);
});

test("work under a claim hears when another node has taken it", async () => {
  const taker = asAnotherNode(() => Date.now() + 1e9).claim("taken", 60_000);
  const worked = await asAnotherNode()
    .claim("taken", 60)
    .during(async (lost) => {
      await vi.waitFor(async () => expect(await taker.hold()).toBe(true), patience);
      await expect(sleep(30_000, undefined, { signal: lost })).rejects.toThrow("aborted");
    });
  expect(worked).toBe(true);
});

test("a backup holds slots, and no claims", async () => {
  await counter("saved").write({ version: 0 }, 9);
  await tenant.slots.claim("left", 60_000).hold();
  const out = join(scratch(), "backup");
  await writeBackup(out, readOwnLedgers({ data: node.data }), () => {});
  const backup = await open(`sqlite:${out}/ledgers.db`, { readOnly: true });
  expect(await backup.readSlot("default", "saved")).toEqual(await store.readSlot("default", "saved"));
  expect(await backup.readSlot("default", "claim/left")).toBeUndefined();
});
