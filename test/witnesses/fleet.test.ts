import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { esdb, eventually, keepDoing, newStore, postgres } from "../fleet/support.js";
import { startNode } from "../support/chassis.js";
import { cosignedAt, standInWitness } from "./counterparts.js";
import { current, declare, grow, keyOf, newLedger, reaches } from "./support.js";

for (const driver of [postgres, esdb]) {
  describe.skipIf(driver.skip)(`three nodes on ${driver.name}`, () => {
    test("each hand out fully cosigned receipts under load, raise no false alarm, and outlast two of them", async () => {
      const store = await newStore(driver);
      const first = await startNode({ store });
      const joining = { store, secretMasterKey: join(first.data, "master.key") };
      const nodes = [first, await startNode(joining), await startNode(joining)];
      const key = await keyOf(first.client);
      const witnesses = [
        await standInWitness("near.example.org", [key]),
        await standInWitness("far.example.org", [key]),
      ];
      witnesses[1].instead = (_response, honestly) => setTimeout(honestly, 300);
      await declare(first.client, witnesses);

      const load = keepDoing(3, (index) => grow(nodes[index].client).then(() => sleep(30)));
      for (const _round of [1, 2]) {
        for (const { checkpoint } of await Promise.all(
          nodes.map(({ client }) => client.call("ledger/prove", { position: 0 })),
        )) {
          for (const witness of witnesses) expect(cosignedAt(checkpoint, witness.key)).toBeDefined();
        }
      }
      await load.stop();

      const last = nodes.pop();
      await Promise.all(nodes.map((node) => node.stop()));
      await grow(last.client);
      await reaches(last.client, current, current);
      expect((await last.events()).map(({ type }) => type)).not.toContain("WitnessDisagreed");
      await last.stop();
    });
  });
}

test("a tenant rests only once its witness has its head", async () => {
  const node = await startNode({ tenantIdleTimeout: "0" });
  const { name, client, key } = await newLedger(node);
  const isAwake = () => node.chassis.tenants.open.some((tenant) => tenant.name === name);
  const witness = await standInWitness("w.example.org", []);
  await declare(client, [witness]);
  await eventually(() => expect(witness.requests.length).toBeGreaterThan(1));
  expect(isAwake()).toBe(true);
  witness.logKeys = [key];
  await eventually(() => expect(isAwake()).toBe(false));
  expect([...witness.latest.values()]).toMatchObject([{ size: (await node.events(name)).length }]);
});
