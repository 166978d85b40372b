import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { eventSchemas } from "../src/events/index.js";
import { startNode } from "./support/chassis.js";
import { mintToken } from "./support/release.js";
import { scratch } from "./support/scratch.js";

const fixture = fileURLToPath(new URL("fixtures/format-1", import.meta.url));
const kept = (file) => readFileSync(join(fixture, file), "utf8").trim();

const data = scratch();
cpSync(join(fixture, "data"), data, { recursive: true });
const node = await startNode({ data });
const stored = (await Promise.all(["_system", "default", "crew-1"].map((tenant) => node.events(tenant)))).flat();

describe("a stored ledger of format 1", () => {
  // A release that adds a type commits another ledger beside this one, and checks the two together.
  test("holds every event type", () => {
    expect(new Set(stored.map(({ type }) => type))).toEqual(new Set(Object.keys(eventSchemas)));
  });

  test.each(["default", "crew-1"])("verifies, and replays every decision, in the tenant %s", async (tenant) => {
    const client = node.clientFor({ tenant });
    expect(await client.call("ledger/verify", {})).toMatchObject({ ok: true });
    const replay = await client.call("audit/replay", {});
    expect(replay).toMatchObject({ matched: replay.decisions, mismatched: 0, unverifiable: 0 });
    expect(replay.decisions).toBeGreaterThan(3);
  });

  test("extends a checkpoint that was kept before its keys were rotated", async () => {
    const verified = await node.cli(["ledger", "verify", "--key", kept("key"), "--since", join(fixture, "checkpoint")]);
    expect(verified).toMatchObject({ code: 0, stderr: "" });
  });

  test("still knows its credentials, and opens its sealed values", async () => {
    const auditor = node.clientFor({ token: kept("auditor-token") });
    expect(await auditor.call("audit/releases", { secret: "GITHUB_PAT" })).toMatchObject({ count: 3 });
    expect(await auditor.call("user/get", { email: "oncall@example.com" })).toMatchObject({ display_name: "On call" });
    const env = await node.client.open((await mintToken(node.client)).token, ["github"]);
    expect(env.get("GH_TOKEN").toString()).toBe("format-1-example-value");
  });
});
