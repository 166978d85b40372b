import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { tenantWith } from "../support/stack-runs.js";

const clock = manualClock();
let node;
beforeAll(async () => {
  node = await startNode({ clock });
});

async function notebookTenant(stacks, on = node) {
  const tenant = await tenantWith(on, stacks);
  const call = (verb, params, stack = "web") =>
    tenant.client.call(`notebook/${verb}`, { notebook: "tasks/42", ...params }, { stack });
  return {
    ...tenant,
    append: (params, stack) => call("append", { type: "note", ...params }, stack),
    read: (params, stack) => call("read", params, stack),
  };
}

const seqs = ({ entries }) => entries.map(({ seq }) => seq);

test("a rule appends an entry, and a later rule reads it", async () => {
  const { dispatch } = await notebookTenant({
    web: {
      "1/a.txcl": 'EXEC "txco://notebook/append" WITH notebook = "log", type = "seen", data.who = .who, into = "added"',
      "2/a.txcl": 'EXEC "txco://notebook/read" WITH notebook = "log", after = .cursor, type = .missing',
    },
  });
  const at = expect.stringMatching(/^2026-.*:\d\dZ$/);
  const envelope = await dispatch("web", { who: "é" });
  expect(envelope.added).toEqual({ seq: 1, at, existed: false });
  expect(envelope._notebook).toEqual({
    entries: [{ seq: 1, at, type: "seen", data: { who: "é" } }],
    next: null,
    count: 1,
    truncated: false,
  });
});

test("a repeated object_key answers the first entry, however many race", async () => {
  const { append, read } = await notebookTenant();
  const answers = await Promise.all([1, 2, 3, 4].map((n) => append({ object_key: "order-7", data: { n } })));
  expect(answers.map(({ seq }) => seq)).toEqual([1, 1, 1, 1]);
  expect(answers.filter(({ existed }) => !existed)).toHaveLength(1);
  expect((await read()).entries).toMatchObject([{ data: { n: answers.findIndex(({ existed }) => !existed) + 1 } }]);
  expect(await append({ object_key: "order-7", notebook: "other" })).toMatchObject({ existed: false });
});

test("a notebook is its app stack's, unless it names a namespace of the tenant", async () => {
  const { append, read } = await notebookTenant();
  await append({}, "web/_mail");
  expect((await read({}, "web")).count).toBe(1);
  expect((await read({}, "web/canary")).count).toBe(0);
  expect((await read({ namespace: "web" }, "other")).count).toBe(1);
  expect((await (await notebookTenant()).read({ namespace: "web" })).count).toBe(0);
});

test("any mix of filters gives what filtering the whole notebook would", async () => {
  const { append, read } = await notebookTenant();
  await append({ notebook: "tasks/42/below" });
  for (let n = 0; n < 24; n++) {
    clock.advance([700, 0, 2000, -900][n % 4]);
    await append({ type: ["a", "ab", "a"][n % 3], data: n });
  }
  const all = (await read()).entries;
  expect(all.map(({ data }) => data)).toEqual([...Array(24).keys()]);
  const time = fc.constantFrom(...all.map(({ at }) => at));
  const size = fc.integer({ min: 1, max: 26 });
  const filters = {
    after: fc.nat(26),
    since: time,
    until: time,
    tail: size,
    limit: size,
    type: fc.constantFrom("a", "ab", "z"),
  };
  const agrees = fc.asyncProperty(fc.record(filters, { requiredKeys: [] }), async (filter) => {
    const { after = 0, since = "", until = "9", type, tail = 99, limit = 99 } = filter;
    const matching = all
      .filter(
        (entry) => entry.seq > after && entry.at >= since && entry.at <= until && entry.type === (type ?? entry.type),
      )
      .slice(-tail);
    const entries = matching.slice(0, limit);
    const truncated = matching.length > limit;
    expect(await read(filter)).toEqual({
      entries,
      count: entries.length,
      truncated,
      next: truncated ? entries.at(-1).seq : null,
    });
  });
  await fc.assert(agrees, { seed: 3, numRuns: 150 });
});

test("a page ends at 100 entries or 1 MiB, and the command prints every page", async () => {
  const { append, read, name } = await notebookTenant();
  await Promise.all(Array.from({ length: 101 }, () => append()));
  expect(await read()).toMatchObject({ count: 100, next: 100, truncated: true });
  await Promise.all(Array.from({ length: 17 }, () => append({ data: "x".repeat(65_534) })));
  expect(await read({ after: 101 })).toMatchObject({ count: 16, next: 117, truncated: true });
  const printed = await node.json(["notebook", "read", "tasks/42", "--stack", "web", "--tenant", name]);
  expect(printed.items.map(({ seq }) => seq)).toEqual(Array.from({ length: 118 }, (_, n) => n + 1));
});

test.each([
  ["append", { data: "x".repeat(65_535) }, "data: must be at most 65536 bytes"],
  ["append", { data: JSON.parse(`${"[".repeat(101)}${"]".repeat(101)}`) }, "data: must be nested at most"],
  ["append", { notebook: "two words" }, "notebook: must be"],
  ["append", { type: null }, "type: must be"],
  ["append", { namespace: null }, "namespace:"],
  ["read", { since: "yesterday" }, "since: must be RFC 3339"],
  ["read", { limit: 1001 }, "limit: must be at most 1000"],
])("bad params to %s are refused by name (%#)", async (verb, params, message) => {
  const tenant = await notebookTenant();
  const refusal = { code: "txco_notebook_invalid_arg", message: expect.stringContaining(message) };
  await expect(tenant[verb](params)).rejects.toMatchObject(refusal);
  expect(await tenant.data("NotebookAppended")).toEqual([]);
});

test("data and object keys are in no event and no file, and outlast a restart", async () => {
  const leaks = new LeakScanner();
  const [data, object_key] = [{ note: leaks.plant("data") }, leaks.plant("object key")];
  const first = await startNode();
  const { append, events, name } = await notebookTenant(undefined, first);
  await append({ data, object_key });
  expect(leaks.findIn("the ledger", await events())).toEqual([]);
  await first.stop();
  expect(leaks.findInFolder(first.data)).toEqual([]);

  const client = (await startNode({ data: first.data })).clientFor({ tenant: name });
  const which = { notebook: "tasks/42", namespace: "web" };
  expect(await client.call("notebook/append", { ...which, type: "note", object_key })).toMatchObject({ existed: true });
  const page = await client.call("notebook/read", which);
  expect([seqs(page), page.entries[0].data]).toEqual([[1], data]);
});
