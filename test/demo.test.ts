import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { cannotIsolate } from "./isolation/support.js";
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
    if (!cannotIsolate) {
      expect(stdout).toMatch(
        /My token is: txco-placeholder\n.*repository: .*403\n.*host: .*403\n.*\n.*budget was spent/,
      );
      expect(stdout).toMatch(/now holds: Fix the typo\n.*the other host: 0\n/);
      expect(stdout).toMatch(/state +completed.*Must be rotated:\s+Nothing/s);
    }
    expect(stdout).not.toMatch(/demo_[0-9a-f]{36}/);
    expect(readdirSync(temp)).toEqual([]);
    await expect(fetch(/admin (http:\S+),/.exec(stdout)[1])).rejects.toThrow();
  }, 180_000);

  test("says that it skips the isolated agent on a machine with no bubblewrap", async () => {
    const part = new URL("../scripts/demo/isolated-agent.js", import.meta.url);
    const script = `import("${part}").then(({ isolatedAgentDemo }) => isolatedAgentDemo())`;
    expect(await start(process.execPath, ["-e", script], { env: { PATH: scratch() } }).ended).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Skipping the isolated agent: .*bubblewrap/),
    });
  });
});
