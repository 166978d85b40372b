import { expect, onTestFinished, test, vi } from "vitest";
import { stringify } from "yaml";
import { verified } from "../../src/cli/ledger/verify.js";
import { answering, caughtUp, eventually, reaches as feedReaches, range, startReceiver } from "../feeds/support.js";
import { startNode } from "../support/chassis.js";
import { newTenant, times } from "../support/tenant.js";
import { standInWitness } from "./counterparts.js";
import { current, keyOf, reaches } from "./support.js";

test("a receiver and a witness that are down for an hour stop no release, are asked sparingly, and catch up", async () => {
  // Witnesses and `verify` go by the wall clock, so that is the one to put forward.
  vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  const skip = (minutes) => vi.setSystemTime(Date.now() + minutes * 60_000);
  const tenant = await newTenant(await startNode({ clock: () => Date.now() }));
  const { client } = tenant;
  const [receiver, witness] = [await startReceiver(), await standInWitness("w.example.org", [await keyOf(client)])];
  const file = {
    feeds: { siem: { url: receiver.url, format: "ocsf" } },
    witnesses: [{ url: witness.url, key: witness.key }],
  };
  await client.call("stack/apply", { stacks: { "_sys/tenant": { "TENANT.yaml": stringify(file) } } });
  await Promise.all([caughtUp(client), reaches(client, current)]);

  receiver.answer = answering(503);
  witness.instead = (response) => response.destroy();
  const asked = () => [receiver.posts.length, witness.requests.length];
  const before = asked();
  for (let minutes = 0; minutes < 60; minutes += 20) {
    const { token } = await tenant.mintToken();
    await Promise.all(times(30, () => tenant.open(token)));
    const [posts, requests] = asked();
    skip(20);
    await eventually(() => expect(asked()[0] > posts && asked()[1] > requests).toBe(true));
  }
  await Promise.all([feedReaches(client, { state: "stuck" }), reaches(client, { status: "failing" })]);
  expect(await tenant.events("SandboxOpened")).toHaveLength(90);
  // Each retry is the same batch or the newest head: nothing queues up for either.
  expect(new Set(receiver.posts.slice(before[0]).map(({ body }) => body)).size).toBe(1);
  expect(witness.requests.length - before[1]).toBeLessThan(30);

  const held = [...witness.latest.values()][0].size;
  receiver.answer = answering(200);
  witness.instead = undefined;
  skip(1);
  await eventually(async () => expect(await tenant.events("FeedRecovered")).toHaveLength(1));
  const [{ position }] = await Promise.all([caughtUp(client), reaches(client, current)]);
  const [{ position: start }] = await tenant.events("FeedDeclared");
  expect(receiver.positions()).toEqual(range(start, position));
  expect(witness.requests.findLast(({ old }) => old === held).size).toBeGreaterThan(held + 90);
  expect(await tenant.events("WitnessDisagreed")).toEqual([]);
  const { witnesses } = await verified({ client }, { witness: [witness.key] });
  expect(witnesses).toMatchObject([{ name: witness.name }]);
});
