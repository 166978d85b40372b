import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { eventSchemas } from "../src/events/index.js";
import { manualClock, startNode } from "./support/chassis.js";
import { start } from "./support/processes.js";
import { mint, mintToken } from "./support/release.js";
import { scratch } from "./support/scratch.js";
import { fails } from "./support/tenant.js";

const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
const kept = (folder, file) => readFileSync(join(folder, file), "utf8").trim();

function open(folder, options) {
  const data = scratch();
  cpSync(join(folder, "data"), data, { recursive: true });
  return startNode({ data, ...options });
}

async function replayed(client) {
  expect(await client.call("ledger/verify", {})).toMatchObject({ ok: true });
  const replay = await client.call("audit/replay", {});
  expect(replay).toMatchObject({ matched: replay.decisions, mismatches: [], unverifiable: 0 });
  return replay.decisions;
}

describe.each(["format-1", "semantics-2"])("the stored ledger %s", (name) => {
  const folder = fixture(name);
  let node;
  beforeAll(async () => {
    node = await open(folder);
  });

  test.each(["default", "crew-1"])("verifies, and replays every decision, in the tenant %s", async (tenant) => {
    expect(await replayed(node.clientFor({ tenant }))).toBeGreaterThan(3);
  });

  test("extends a checkpoint that was kept before its keys were rotated", async () => {
    const verified = await node.cli([
      "ledger",
      "verify",
      "--key",
      kept(folder, "key"),
      "--since",
      join(folder, "checkpoint"),
    ]);
    expect(verified).toMatchObject({ code: 0, stderr: "" });
  });

  test("still knows its credentials, and opens its sealed values", async () => {
    const auditor = node.clientFor({ token: kept(folder, "auditor-token") });
    expect(await auditor.call("audit/releases", { secret: "GITHUB_PAT" })).toMatchObject({ count: 3 });
    expect(await auditor.call("user/get", { email: "oncall@example.com" })).toMatchObject({ display_name: "On call" });
    const env = await node.client.open((await mintToken(node.client)).token, ["github"]);
    expect(env.get("GH_TOKEN").toString()).toBe("format-1-example-value");
  });
});

test("the script makes a next fixture that holds every event type, and overwrites none", async () => {
  const script = fileURLToPath(new URL("../scripts/make-fixture.js", import.meta.url));
  const folder = join(scratch(), "next");
  expect(await start(process.execPath, [script, folder]).ended).toMatchObject({ code: 0, stderr: "" });
  expect(await start(process.execPath, [script, folder]).ended).toMatchObject({ code: 2 });
  const node = await open(folder);
  const stored = (
    await Promise.all(["_system", "default", "crew-1", "erasing"].map((tenant) => node.events(tenant)))
  ).flat();
  expect(new Set(stored.map(({ type }) => type))).toEqual(new Set(Object.keys(eventSchemas)));
  await replayed(node.client);
});

describe("a ledger with the decisions that semantics 2 makes otherwise", () => {
  const folder = fixture("semantics-1");
  let node;
  beforeAll(async () => {
    node = await open(folder, { clock: manualClock("2026-03-02T10:05:00Z"), grantRefusalWindow: "0" });
  });
  const opened = async (tenant, token) =>
    (await node.clientFor({ tenant }).open(token, ["github"])).get("GH_TOKEN").toString();

  test.each(["default", "broken"])("replays and explains each by semantics 1, in the tenant %s", async (tenant) => {
    const client = node.clientFor({ tenant });
    expect(await replayed(client)).toBeGreaterThan(1);
    for (const { position, type } of await node.events(tenant)) {
      if (!["RunGrantMinted", "SandboxOpened"].includes(type)) continue;
      const [{ checks, outcome }] = (await client.call("audit/explain", { position })).items;
      expect([checks.filter(({ passed }) => !passed), outcome.join()]).toEqual([
        [],
        expect.not.stringContaining("replay"),
      ]);
    }
  });

  test("a run whose generations were used up starts again", async () => {
    expect(await mint(node.client, { run: "nightly" })).toMatchObject({ generation: 1, live: true });
  });

  test.each(["outlived-token", "lent-token"])("the %s, whose credential has ended, no longer opens", async (file) => {
    await fails(opened("default", kept(folder, file)), "refused");
    expect((await node.events()).findLast(({ type }) => type === "SandboxRefused").data.reason).toBe(
      "credential_ended",
    );
  });

  test("a stack whose secret was revoked then still gets the tenant's", async () => {
    expect(await opened("default", (await mintToken(node.client)).token)).toBe("the tenant's example value");
  });

  test("the _grant stack that does not compile now refuses, and old and new decisions replay together", async () => {
    const client = node.clientFor({ tenant: "broken" });
    await fails(opened("broken", (await mintToken(client)).token), "refused");
    await Promise.all([client, node.client].map(replayed));
  });
});
