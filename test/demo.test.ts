import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { start } from "./support/processes.js";
import { lacks, scratch } from "./support/scratch.js";

describe.skipIf(lacks("git"))("the demo", () => {
  test("pushes with a granted token between two refusals, verifies the ledger, and leaves nothing", async () => {
    const temp = scratch();
    const demo = fileURLToPath(new URL("../scripts/demo/main.js", import.meta.url));
    const { code, stdout, stderr } = await start(process.execPath, [demo], { env: { TMPDIR: temp } }).ended;

    expect(code, stdout + stderr).toBe(0);
    const held = [...stdout.matchAll(/The remote now holds: (.*)/g)].map(([, subject]) => subject);
    expect(held).toEqual(["nothing", "nothing", "Release 1.0", "Release 1.1", "Release 1.1"]);
    expect(stdout).toMatch(/github: refused.*\[REDACTED\].*github: refused.*\$ txco trace.*OK: \d+ events/s);
    expect(stdout).not.toMatch(/demo_[0-9a-f]{36}/);
    expect(readdirSync(temp)).toEqual([]);
    await expect(fetch(/admin (http:\S+),/.exec(stdout)[1])).rejects.toThrow();
  }, 120_000);
});
