// Only the client and the command line are used here, so that these can be run against any release.
import { beforeAll, describe, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { principal } from "../support/release.js";
import { auditedTenant } from "./support.js";

const clock = manualClock();
let node;
beforeAll(async () => {
  node = await startNode({ clock });
});

describe("a time as an end covers its whole last unit", () => {
  let tenant;
  let at;
  beforeAll(async () => {
    tenant = await auditedTenant(node);
    clock.advance(77_793);
    at = new Date(clock()).toISOString();
    await tenant.release();
    await tenant.call("notebook/append", { notebook: "log", type: "note" });
    clock.advance(60_000);
    await tenant.release();
  });

  test.each([
    ["a minute", 16],
    ["a second", 19],
    ["a tenth of a second", 21],
  ])("%s", async (_unit, length) => {
    const time = `${at.slice(0, length)}Z`;
    const period = { from: time, to: time };
    expect((await tenant.ask("releases", period)).items).toMatchObject([{ at }]);
    expect((await tenant.ask("trace", { ...period, type: "SandboxOpened" })).items).toMatchObject([{ at }]);
    expect((await tenant.ask("exposure", period)).items).toMatchObject([{ count: 1 }]);
    expect((await tenant.ask("holders", { principal, at: time })).items).toMatchObject([{ handed: { count: 1 } }]);
    expect((await tenant.call("notebook/read", { notebook: "log", until: time })).entries).toHaveLength(1);
  });
});
