import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { startNode, startProcess } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { setSecret } from "../support/release.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { tenantWith } from "../support/stack-runs.js";

let node;
beforeAll(async () => {
  node = await startNode();
});

const says = (word) => ({ "1/a.txcl": `EMIT .word = "${word}"` });
const versions = async ({ client }) =>
  (await client.call("stack/list", {})).items.map(({ name, version }) => `${name} ${version}`);

test("an apply takes effect in one event, versions only what changed, and keeps what it does not name", async () => {
  const tenant = await tenantWith(node, { a: says("1"), b: says("1"), c: says("1") });
  await tenant.apply({ a: says("2"), b: says("1") });
  await tenant.apply({ a: says("2") });
  expect(await versions(tenant)).toEqual(["a 2", "b 1", "c 1"]);
  expect((await tenant.data("StacksActivated")).map(({ stacks }) => stacks.length)).toEqual([3, 1]);
  await tenant.client.call("stack/apply", { stacks: { a: says("2") }, prune: true });
  expect(await versions(tenant)).toEqual(["a 2"]);
});

test.each([
  ["a rule that does not parse", { "1/a.txcl": "\nEMIT .word = = 1" }, /b\/1\/a\.txcl:2:\d+/],
  [
    "a sandbox with an unknown key",
    { "SANDBOXES/s.yaml": "env: {A: 'secret:A'}\nfiles: []" },
    /b\/SANDBOXES\/s\.yaml:2:1/,
  ],
  ["a capability that a kept stack answers", { "CAPS/crm.lookup.yaml": "" }, /already answers crm\.lookup/],
])("%s refuses the whole apply", async (_what, b, message) => {
  const tenant = await tenantWith(node, { a: says("1"), kept: { "CAPS/crm.lookup.yaml": "" } });
  const before = await tenant.events();
  await expect(tenant.apply({ a: says("2"), b })).rejects.toThrow(message);
  expect(await tenant.events()).toEqual(before);
});

test("a file too large for one event, with characters across its parts, comes back whole", async () => {
  const word = "😀".repeat(40_000);
  const tenant = await tenantWith(node, { a: { "1/a.txcl": ` ${says(word)["1/a.txcl"]}` } });
  await tenant.client.call("ledger/rebuild", {});
  await tenant.apply({ a: says("short") });
  await tenant.client.call("stack/rollback", { name: "a" });
  expect((await tenant.dispatch("a")).word).toBe(word);
});

test("of two applies at once, each takes effect whole or not at all", async () => {
  const tenant = await tenantWith(node);
  const outcomes = await Promise.allSettled(["x", "y"].map((word) => tenant.apply({ a: says(word), b: says(word) })));
  expect(outcomes.some(({ status }) => status === "fulfilled")).toBe(true);
  expect((await tenant.dispatch("a")).word).toBe((await tenant.dispatch("b")).word);
});

test("a file that holds a stored secret's value is refused, and none of it is stored", async () => {
  const leaks = new LeakScanner();
  const [old, line] = [leaks.plant("a rotated value"), leaks.plant("a key's line")];
  const quoted = `${leaks.plant("a quoted value")}"\\`;
  const tenant = await tenantWith(node);
  await setSecret(tenant.client, "TOKEN", old);
  await setSecret(tenant.client, "TOKEN", "only 15 of them");
  await setSecret(tenant.client, "KEY", `-----BEGIN KEY-----\n${line}\n-----END KEY-----\n`, { stack: "other" });
  await setSecret(tenant.client, "QUOTED", quoted);

  for (const [files, message] of [
    [{ "1/a.txcl": `\n# ${old}` }, "a/1/a.txcl:2 holds the value of the secret TOKEN"],
    [{ "1/key.pem": `-----BEGIN KEY-----\r\n${line}\r\n-----END KEY-----` }, "the secret KEY"],
    [{ "1/a.txcl": `EMIT .key = "-----BEGIN KEY-----\\n${line}\\n-----END KEY-----\\n"` }, "the secret KEY"],
    [{ "1/a.txcl": `EMIT .key = ${JSON.stringify(quoted)}` }, "the secret QUOTED"],
    [{ "1/a.txcl": `\n\nEMIT .basic = "${btoa(old)}"` }, "a/1/a.txcl:3 holds the value of the secret TOKEN"],
    [{ "1/k.yml": `key: |\n  -----BEGIN KEY-----\n  ${line}\n  -----END KEY-----` }, "a/1/k.yml:2 holds"],
    [{ [`1/${old}.txcl`]: "EMIT .a = 1" }, "the secret TOKEN"],
  ]) {
    const refusal = await tenant.apply({ a: files }).catch((error) => error.message);
    expect(refusal).toContain(message);
    expect(leaks.findIn("the refusal", refusal)).toEqual([]);
  }
  expect(await tenant.events("StackFileStored")).toEqual([]);
  await tenant.apply({ a: says("only 15 of them") });
});

test("a rollback applies an earlier version's files as the next version", async () => {
  const tenant = await tenantWith(node, { a: says("1") });
  await tenant.apply({ a: says("2") });
  await tenant.apply({ a: says("3") });
  const { stdout } = await node.cli(["--tenant", tenant.name, "stack", "rollback", "a"]);
  expect([stdout, (await tenant.dispatch("a")).word]).toEqual(["a: version 4 applied\n", "2"]);
  await tenant.client.call("stack/rollback", { name: "a", version: 1 });
  expect((await tenant.dispatch("a")).word).toBe("1");
  await expect(tenant.client.call("stack/rollback", { name: "a", version: 9 })).rejects.toMatchObject({ status: 404 });
});

test("txco dev applies before it is ready and on every save, and keeps the last good version", async () => {
  const dir = scratch({ "OPS/a/1/a.txcl": 'EMIT .word = "1"' });
  const dev = await startProcess({ command: ["dev", dir] });
  const word = async () => (await dev.client.call("stack/dispatch", { stack: "a" })).word;
  expect(await word()).toBe("1");

  writeFiles(dir, { "OPS/a/1/.a.txcl.tmp": 'EMIT .word = "2"' });
  renameSync(join(dir, "OPS/a/1/.a.txcl.tmp"), join(dir, "OPS/a/1/a.txcl"));
  await dev.process.prints(/a: version 2 applied/);
  expect(await word()).toBe("2");

  writeFiles(dir, { "OPS/a/1/a.txcl": "EMIT .word = = 3" });
  await dev.process.prints(/a\.txcl:1:\d+.*last good version/s);
  expect(await word()).toBe("2");

  rmSync(join(dir, "OPS/a"), { recursive: true });
  await dev.process.prints(/holds no stack/);
  rmSync(dir, { recursive: true });
  await dev.process.prints(/does not exist.*last good version/s);
  writeFiles(dir, { "OPS/a/2/new.txcl": 'EMIT .word = "3"' });
  await dev.process.prints(/a: version 3 applied/);
  expect(await word()).toBe("3");
  expect(await dev.stop()).toMatchObject({ code: 0, signal: null });
});
