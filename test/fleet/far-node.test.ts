import { describe, expect, onTestFinished, test } from "vitest";
import { startNode, startProcess } from "../support/chassis.js";
import { mintToken, setUpRelease, stack } from "../support/release.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { newPath, newStore, open, postgres, times } from "./support.js";

describe.skipIf(postgres.skip)("a node 20 ms each way from PostgreSQL, beside a busy one", () => {
  test("releases and revokes, and the busy one goes on", async () => {
    const [store, secretMasterKey] = [await newStore(postgres), newPath("master.key")];
    const env = { TXCO_STORE: store, TXCO_SECRET_MASTER_KEY: secretMasterKey };
    const near = await startProcess({ env, flags: ["--run-grant-budget-max", "1000000"] });
    await setUpRelease(near.client);
    const [busy, slow] = await times(2, () => mintToken(near.client, { budget: 1_000_000 }));
    const farStore = new URL(store);
    const link = await startTcpProxy(Number(farStore.port), 20);
    farStore.port = `${link.port}`;
    const far = await startNode({ store: farStore.href, secretMasterKey });
    onTestFinished(() => far.stop().finally(link.stop));

    const load = times(16, async () => {
      let answer;
      do answer = await open(near, busy.token);
      while (answer.status === 200);
      return answer.status;
    });
    for (let left = 3; left > 0; left--) expect((await open(far, slow.token)).status).toBe(200);
    await far.client.call("delegate/revoke", { id: busy.grant.id }, { stack });
    expect(await load).toEqual(Array(16).fill(403));
  });
});

test("revocations are decided before the requests that were waiting when they came", async () => {
  const node = await startNode();
  await setUpRelease(node.client);
  const { grant } = await mintToken(node.client);
  const { ledger } = await node.chassis.tenants.get("default");
  const order = [];
  const submit = (name, purpose) =>
    ledger.submit({ ...ledger.ownCaller(), purpose }, (state) => {
      order.push(name);
      return { events: [], answer: () => state.runGrants.get(grant.id) };
    });
  const call = (op) => ({ verb: "call", op, callers: ["node"] });
  const revocations = ["delegate/revoke", "delegate/contain", "person/disable", "person/sign-out", "tenant/suspend"];
  await Promise.all([
    submit("opening", { verb: "use" }),
    submit("mint", call("delegate/mint")),
    submit("close", call("delegate/close")),
    ...revocations.map((op) => submit(op, call(op))),
  ]);
  expect(order).toEqual([...revocations, "opening", "mint", "close"]);
});
