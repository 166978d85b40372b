import { join } from "node:path";
import { expect, test } from "vitest";
import { copyLedgers } from "../../src/ledger/maintenance/copy.js";
import { startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { setSecret, stack } from "../support/release.js";
import {
  checkpoint,
  cutAfterWrites,
  esdb,
  eventually,
  finishes,
  inStore,
  keepDoing,
  ledgerCli,
  ledgerJson,
  newPath,
  newStore,
  open,
  pace,
  postgres,
  secretValue,
  servingNode,
  sqlite,
  storedEvents,
  storedLines,
} from "./support.js";

const noProgress = () => {};

test.skipIf(postgres.skip)(
  "a ledger moves through every store with the same root, and only the last is writable",
  async () => {
    let { node, token } = await servingNode();
    const { data } = node;
    await node.client.call("ledger/rotate-keys", {});
    let from;
    for (const driver of [postgres, esdb, sqlite]) {
      const to = await newStore(driver);
      const { size, root } = await checkpoint(node);
      await node.stop();

      const { ledgers } = await ledgerJson(node, ["copy"], { TXCO_STORE: from, TXCO_COPY_TO: to });
      expect(ledgers).toContainEqual({ tenant: "default", size, root });
      await expect(startNode({ data, store: from })).rejects.toThrow(/has been moved to/);
      node = await startNode({ data, store: to });
      expect(await checkpoint(node)).toMatchObject({ size, root });
      expect(await open(node, token)).toMatchObject({ status: 200, value: secretValue });
      from = to;
    }
    expect(await node.client.call("ledger/verify", {})).toMatchObject({ ok: true });
  },
);

test("a copy under load loses no release, and the node on the old store releases no more", async () => {
  const { node, grant, token } = await servingNode();
  const to = await newStore(sqlite);
  const received = [];
  const load = keepDoing(2, async () => {
    const { status, rid } = await open(node, token);
    if (status === 200) received.push(rid);
    await pace();
  });
  await ledgerJson(node, ["copy", "--to", to]);
  expect(await open(node, token)).toMatchObject({ status: 503 });
  await load.stop();
  await node.stop();

  const recorded = (await storedEvents(to)).filter(({ type }) => type === "SandboxOpened");
  expect(received.length).toBeGreaterThan(0);
  expect(recorded.map(({ rid }) => rid).sort()).toEqual(received.sort());
  const moved = await startNode({ data: node.data, store: to });
  expect((await moved.client.call("delegate/get", { id: grant.id }, { stack })).spent.calls).toBe(received.length);
});

test("cut short at any write, a copy leaves at most one store in use, and is finished by running it again", async () => {
  const { node, token } = await servingNode();
  await node.stop();
  const { data } = node;
  const secretMasterKey = join(data, "master.key");
  const usable = (store) =>
    startNode({ store, secretMasterKey }).then(
      async (fresh) => {
        const { status } = await open(fresh, token);
        await fresh.stop();
        return status === 200;
      },
      () => false,
    );

  let from = node.chassis.storage.storeUrl;
  let cuts = 0;
  for (let finished = false; !finished; cuts += 1) {
    const to = await newStore(sqlite);
    const mend = await cutAfterWrites(cuts + 1);
    finished = await finishes(copyLedgers({ data, store: from }, to, noProgress)).finally(mend);

    if (!finished) await expect(startNode({ store: to, secretMasterKey })).rejects.toThrow(/incomplete.*ledger copy/);
    await copyLedgers({ data, store: from }, to, noProgress);
    expect([await usable(from), await usable(to)]).toEqual([false, true]);
    from = to;
  }
  expect(cuts).toBeGreaterThan(6);
});

test("a value that is erased while a copy waits is erased in the new store too", async () => {
  const { node } = await servingNode();
  await setSecret(node.client, "DOOMED", "doomed-value-0123456789");
  const { id } = (await node.events()).at(-1).data.value;
  const to = await newStore(sqlite);
  const stopAfterDefault = (step) => {
    if (step === "copying default") throw new Error("cut");
  };
  await expect(copyLedgers({ data: node.data }, to, stopAfterDefault)).rejects.toThrow("cut");
  const copiedValue = () => inStore(to, (store) => store.get("default", "sealed", id));
  expect(await copiedValue()).toBeInstanceOf(Buffer);

  await node.client.call("secret/revoke", { name: "DOOMED" });
  await eventually(async () => expect((await node.events()).at(-1).type).toBe("SealedValuesErased"));
  await copyLedgers({ data: node.data }, to, noProgress);
  expect(await copiedValue()).toBeUndefined();
});

test("a copy that cannot work says why, shows no password, and leaves both stores working", async () => {
  const { node, token } = await servingNode();
  const other = await startNode({ store: await newStore(sqlite) });
  const taken = other.chassis.storage.storeUrl;
  const before = await storedLines(taken, "_system");
  const leaks = new LeakScanner();
  const password = leaks.plant("the password");
  const wrongPassword = postgres.skip
    ? []
    : [[node, (await newStore(postgres)).replace(/:pw-\w+@/, `:${password}@`), /authentication failed/]];

  for (const [source, to, cause] of [
    [node, taken, /holds ledgers already/],
    [node, node.chassis.storage.storeUrl, /holds ledgers already/],
    [node, `postgres://txco:${password}/x@127.0.0.1/txco`, /percent-encode/],
    [{ data: newPath("nothing") }, await newStore(sqlite), /--data and --store/],
    ...wrongPassword,
  ]) {
    const result = await ledgerCli(source, ["copy"], { TXCO_COPY_TO: to });
    expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
    expect(leaks.findIn("the error", result)).toEqual([]);
  }
  expect(await storedLines(taken, "_system")).toEqual(before);
  expect(await open(node, token)).toMatchObject({ status: 200 });
});
