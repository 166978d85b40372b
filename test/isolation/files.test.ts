import { existsSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { cannotIsolate, isolatedWork, waitForGo } from "./support.js";

const node = await startNode();
const key = Buffer.from("-----KEY-----\n\0binary-\xff-0123456789\n", "latin1");
const setup = {
  secrets: { KEY: key },
  files: {
    "SANDBOXES/keys.yaml": `files: {~/.ssh/id: secret:KEY, tls/key.pem: secret:KEY, $KEY_FILE: secret:KEY}
values: {LEVEL: info}
dotenv: run.env`,
  },
};

describe.skipIf(cannotIsolate)("a sandbox's files, isolated", () => {
  test.each([
    ["--sandbox keys", ""],
    ["--allow keys", '"$TXCO_BIN" sandbox keys --'],
  ])("with %s they are exact, private and masked, and none is left", async (flags, prefix) => {
    const { run, cwd } = await isolatedWork(node, setup);
    const home = scratch({ ".ssh/id": "the user's own" });
    writeFiles(cwd, {
      script: 'set -- ~/.ssh/id tls/key.pem "$KEY_FILE"; cat "$@" >got; stat -Lc %a "$@"; cat run.env "$1"',
    });
    const { stdout, stderr } = await run(flags, `${prefix} sh script`, { env: { HOME: home } }).ended;
    expect(stderr).toBe("");
    expect(stdout).toMatch(/^600\n600\n600\nLEVEL=.?info.?\n\[REDACTED]\s*$/);
    expect(readFileSync(join(cwd, "got"))).toEqual(Buffer.concat([key, key, key]));
    expect(readdirSync(cwd).sort()).toEqual(["got", "script"]);
    expect(readFileSync(join(home, ".ssh/id"), "utf8")).toBe("the user's own");
  });

  test("nobody outside reads one, a second run leaves it alone, and the link of a killed run is replaced", async () => {
    const { run, cwd } = await isolatedWork(node, setup);
    const link = join(cwd, "tls/key.pem");
    const first = run("--sandbox keys", `echo up; ${waitForGo}`);
    await first.prints(/up/);
    expect([lstatSync(link).isSymbolicLink(), existsSync(link)]).toEqual([true, false]);
    expect(await run("--sandbox keys", "true").ended).toMatchObject({
      code: 73,
      stderr: expect.stringContaining("still running"),
    });
    await first.stop("SIGKILL");
    expect(await run("--sandbox keys", "wc -c <tls/key.pem").ended).toMatchObject({
      code: 0,
      stdout: `${key.length}\n`,
    });
  });

  test("a --dir that the work would not see is refused before anything is released", async () => {
    const { run, events } = await isolatedWork(node, setup);
    expect((await run(`--sandbox keys --dir ${scratch()}`, "true").ended).code).toBe(73);
    expect(await events("SandboxOpened")).toEqual([]);
  });
});
