import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { drivers, pooledPostgres, type StoreServer } from "../support/stores.js";
import { blob, commit, failureOf, listed, open as openFor, readAll, rowsOf, watching } from "./fixtures.js";

const mebibyte = 1024 * 1024;

const threadedSqlite = { ...drivers[0], name: "SQLite in its own thread" };

for (const driver of [...drivers, threadedSqlite, pooledPostgres]) {
  const open = (url, options = {}) =>
    openFor(url, { serving: driver === threadedSqlite && !options.readOnly, ...options });

  describe.skipIf(driver.skip)(driver.name, () => {
    let server: StoreServer;
    beforeAll(async () => {
      server = await driver.start();
    });
    afterAll(() => server.stop());

    const fresh = async () => open(await server.newUrl());
    async function twoNodes() {
      const url = await server.newUrl();
      return Promise.all([open(url), open(url)]);
    }

    test("a tenant's ledger and blobs are its own, and empty at first", async () => {
      const store = await fresh();
      const value = blob();
      await store.append("_system", commit(0, 2, { sealed: [value] }));
      expect(await store.head("_system")).toBe(2);
      expect(await store.head("default")).toBe(0);
      expect(await store.read("default", 0, 10)).toEqual([]);
      expect(await store.get("default", "sealed", value.id)).toBeUndefined();
      expect(await store.get("_system", "keyrings", value.id)).toBeUndefined();
      expect(await listed(store)).toEqual([]);
    });

    test("events come back in order from any position, with the commit tag on each commit's last, after a reopening", async () => {
      const url = await server.newUrl();
      const commits = [commit(0, 3), commit(3), commit(4, 2)];
      const writer = await open(url);
      for (const each of commits) expect(await writer.append("default", each)).toBe("appended");
      await writer.close();
      const store = await open(url);
      expect(await store.head("default")).toBe(6);
      expect(await store.read("default", 0, 100)).toEqual(rowsOf(...commits));
      expect(await store.read("default", 2, 3)).toEqual(rowsOf(...commits).slice(2, 5));
      expect(await store.read("default", 6, 3)).toEqual([]);
      expect(await store.read("default", 60, 3)).toEqual([]);
    });

    test("a body and a commit tag keep their exact text", async () => {
      const store = await fresh();
      const body = String.raw`{ "b":1.0,"a":"é 😀 \u0000 \\ \" ' $1 {x,NULL}", "a":12345678901234567890 }`;
      const made = commit(0);
      const odd = { ...made, events: [{ ...made.events[0], body }], commitTag: "1e3" };
      await store.append("default", odd);
      expect(await readAll(store)).toEqual([{ position: 0, body, commitTag: "1e3" }]);
    });

    test("an append behind or ahead of the head is a conflict and adds no event", async () => {
      const store = await fresh();
      const first = commit(0, 3);
      expect(await store.append("default", commit(1))).toBe("conflict");
      await store.append("default", first);
      for (const position of [0, 2, 4]) expect(await store.append("default", commit(position, 5))).toBe("conflict");
      expect(await readAll(store)).toEqual(rowsOf(first));
    });

    test("a commit sent again writes nothing twice", async () => {
      const store = await fresh();
      const value = blob();
      const [first, second] = [commit(0, 2, { sealed: [value] }), commit(2)];
      await Promise.all([store.append("default", first), store.append("default", first)]);
      await store.append("default", second);
      await store.append("default", first);
      expect(await readAll(store)).toEqual(rowsOf(first, second));
      expect(await listed(store)).toEqual([value.id]);
    });

    test("of racing appends from nodes that started together, exactly one wins", async () => {
      const url = await server.newUrl();
      const nodes = await Promise.all([1, 2, 3, 4].map(() => open(url)));
      const winners = [];
      for (let round = 0; round < 10; round++) {
        const position = await nodes[round % 4].head("default");
        const commits = nodes.map((_, index) => commit(position, index + 1));
        const answers = await Promise.all(nodes.map((node, index) => node.append("default", commits[index])));
        expect([...answers].sort()).toEqual(["appended", "conflict", "conflict", "conflict"]);
        winners.push(commits[answers.indexOf("appended")]);
      }
      expect(await readAll(nodes[0])).toEqual(rowsOf(...winners));
    });

    test("the largest commits fit, and a read of them is bounded", async () => {
      const store = await fresh();
      const large = Array.from({ length: 10 }, (_, index) => commit(index * 8, 8, { note: "x".repeat(65_000) }));
      const commits = [...large, commit(80, 2500, { note: "x".repeat(120) })];
      for (const each of commits) expect(await store.append("default", each)).toBe("appended");
      expect(await store.read("default", 0, 1000)).toHaveLength(65);
      expect(await readAll(store)).toEqual(rowsOf(...commits));
    });

    test("a commit carries sealed values of any size", async () => {
      const store = await fresh();
      const sealed = [0, 1, 768 * 1024, 2 * mebibyte + 28, 2 * mebibyte, 2 * mebibyte].map((size) => blob(size));
      expect(await store.append("default", commit(0, 1, { sealed }))).toBe("appended");
      for (const { id, bytes } of sealed) expect((await store.get("default", "sealed", id))?.equals(bytes)).toBe(true);
    });

    test.each([48, mebibyte])("of racing puts of %i bytes, one wins and keeps its bytes", async (size) => {
      const nodes = await twoNodes();
      const values = nodes.map(() => blob(size, "ring/1"));
      const answers = await Promise.all(nodes.map((node, index) => node.put("default", "keyrings", values[index])));
      expect([...answers].sort()).toEqual([false, true]);
      expect(await nodes[0].put("default", "keyrings", blob(8, "ring/1"))).toBe(false);
      const kept = await nodes[1].get("default", "keyrings", "ring/1");
      expect(kept?.equals(values[answers.indexOf(true)].bytes)).toBe(true);
      expect(await listed(nodes[0], "keyrings")).toEqual(["ring/1"]);
    });

    test("an erased value is gone for good, even when its commit is sent again", async () => {
      const store = await fresh();
      const [kept, erased] = [blob(), blob()];
      const carrying = commit(0, 1, { sealed: [kept, erased] });
      await store.append("default", carrying);
      for (const id of [erased.id, erased.id, "absent"]) await store.erase("default", "sealed", id);
      await store.append("default", carrying);
      expect(await store.put("default", "sealed", erased)).toBe(false);
      expect(await store.get("default", "sealed", erased.id)).toBeUndefined();
      expect(await store.get("default", "sealed", kept.id)).toEqual(kept.bytes);
      expect(await listed(store)).toEqual([kept.id]);
    });

    test("two nodes erase many values at once, of which some are absent or named twice", async () => {
      const [store, other] = await twoNodes();
      const [kept, ...erased] = Array.from({ length: 40 }, () => blob());
      await store.append("default", commit(0, 1, { sealed: [kept, ...erased] }));
      const ids = [...erased.map(({ id }) => id), "absent", erased[0].id];
      await Promise.all([store.erase("default", "sealed", ...ids), other.erase("default", "sealed", ...ids.reverse())]);
      expect(await listed(store)).toEqual([kept.id]);
    });

    test("a listing runs past one page", async () => {
      const store = await fresh();
      const sealed = Array.from({ length: 1005 }, () => blob(4));
      await store.append("default", commit(0, 1, { sealed }));
      expect(await listed(store)).toEqual(sealed.map(({ id }) => id).sort());
    });

    test("a slot is written only over the version before, and is its tenant's own", async () => {
      const [store, other] = await twoNodes();
      const slot = (version: number, size = 48) => ({ version, bytes: blob(size).bytes });
      const [first, second] = [slot(1), slot(2, 64 * 1024)];
      expect(await store.readSlot("default", "feed/a")).toBeUndefined();
      expect(await store.writeSlot("default", "feed/a", second)).toBe(false);
      expect(await store.writeSlot("default", "feed/a", first)).toBe(true);
      expect(await other.readSlot("default", "feed/a")).toEqual(first);
      for (const version of [1, 3]) expect(await other.writeSlot("default", "feed/a", slot(version))).toBe(false);
      expect(await other.writeSlot("default", "feed/a", second)).toBe(true);
      expect(await store.readSlot("default", "feed/a")).toEqual(second);
      expect(await store.readSlot("_system", "feed/a")).toBeUndefined();
      expect([await store.listSlots("default"), await store.listSlots("_system")]).toEqual([["feed/a"], []]);
      expect(await store.head("default")).toBe(0);
    });

    test("of racing writes to a slot, exactly one wins", async () => {
      const nodes = await twoNodes();
      for (let version = 1; version <= 5; version++) {
        const slots = nodes.map(() => ({ version, bytes: blob().bytes }));
        const answers = await Promise.all(nodes.map((node, index) => node.writeSlot("default", "job", slots[index])));
        expect([...answers].sort()).toEqual([false, true]);
        expect(await nodes[0].readSlot("default", "job")).toEqual(slots[answers.indexOf(true)]);
      }
    });

    test("a watch hears another node's appends until it is stopped", async () => {
      const [store, other] = await twoNodes();
      const [stopped, running] = [await watching(store, other), await watching(store, other)];
      stopped.stop();
      stopped.changed.mockClear();
      await running.hears();
      expect(stopped.changed).not.toHaveBeenCalled();
    });

    test("a read-only store follows a live writer and writes nothing", async () => {
      const url = await server.newUrl();
      const writer = await open(url);
      const reader = await open(url, { readOnly: true });
      const value = blob();
      const first = commit(0, 2, { sealed: [value] });
      await writer.append("default", first);
      expect((await failureOf(reader.append("default", commit(2)))).outcome).toBe("rejected");
      expect((await failureOf(reader.put("default", "sealed", blob()))).outcome).toBe("rejected");
      expect((await failureOf(reader.erase("default", "sealed", value.id))).outcome).toBe("rejected");
      const slot = { version: 1, bytes: value.bytes };
      expect((await failureOf(reader.writeSlot("default", "job", slot))).outcome).toBe("rejected");
      await writer.writeSlot("default", "job", slot);
      expect(await reader.readSlot("default", "job")).toEqual(slot);
      expect(await reader.head("default")).toBe(2);
      expect(await readAll(reader)).toEqual(rowsOf(first));
      expect(await reader.get("default", "sealed", value.id)).toEqual(value.bytes);
    });

    test("a probe leaves nothing to be read, and fails where nothing can be written", async () => {
      const url = await server.newUrl();
      const store = await open(url);
      await Promise.all([store.probe(0), store.probe(300_000), store.probe(300_000)]);
      for (const tenant of ["", "_system"]) {
        expect([await store.head(tenant), await listed(store, "sealed", tenant)]).toEqual([0, []]);
      }
      await failureOf((await open(url, { readOnly: true })).probe(0));
    });

    test("a closed store rejects calls", async () => {
      const store = await fresh();
      await store.close();
      expect((await failureOf(store.append("default", commit(0)))).outcome).toBe("rejected");
      await failureOf(store.head("default"));
    });
  });
}
