import { once } from "node:events";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { spawnExact, VariableError } from "../../src/system/exact-spawn.js";
import { scratch } from "../support/scratch.js";
import { awkwardBytes, finished } from "../support/stand-in-chassis.js";

const env = { PATH: "/usr/bin:/bin", KEY: "overridden" };
const start = (argv, variables, options = {}) =>
  spawnExact({ argv, env, exactEnv: new Map(Object.entries(variables)), stdio: "pipe", ...options });

describe.each([
  ["UTF-8", Buffer.from('\ufeffit\'s "$(echo é)" \\ \n')],
  ["not UTF-8", awkwardBytes],
])("exact bytes that are %s", (_, KEY) => {
  test("the program gets them, its folder and its stdin, and has the child's pid", async () => {
    const cwd = realpathSync(scratch());
    const child = start(["sh", "-c", 'echo $$ "$(pwd)" "$(cat)" >&2; printf %s "$KEY"'], { KEY }, { cwd });
    child.stdin.end("input");
    expect(await finished(child)).toMatchObject({ code: 0, bytes: KEY, stderr: `${child.pid} ${cwd} input\n` });
  });

  test("the program gets no other variable", async () => {
    const { stdout } = await finished(
      start([process.execPath, "-p", "Object.keys(process.env).sort().join()"], { KEY }),
    );
    expect(stdout).toBe("KEY,PATH\n");
  });

  test.skipIf(!existsSync("/proc/self"))("they are on no argument list", async () => {
    const child = start(["cat"], { KEY });
    const argumentList = readFileSync(`/proc/${child.pid}/cmdline`, "latin1");
    child.stdin.end();
    await finished(child);
    expect(`${child.spawnargs} ${argumentList}`).not.toContain("$(echo");
  });

  test("a missing program is an error event", async () => {
    const [error] = await once(start(["no-such-program"], { KEY }), "error");
    expect(error.code).toBe("ENOENT");
  });

  test("many values of 64 KiB arrive whole, and too many are a typed error", async () => {
    const many = (count) =>
      Object.fromEntries(Array.from({ length: count }, (_, n) => [`V${n}`, Buffer.alloc(65536, KEY)]));
    expect((await finished(start(["sh", "-c", 'printf %s "$V7"'], many(8)))).bytes.equals(many(1).V0)).toBe(true);
    expect(() => start(["true"], many(128))).toThrow(expect.objectContaining({ code: "too_large", exitCode: 126 }));
  });
});

test("exact bytes: a NUL is a typed error that names the variable and not the value", () => {
  const starting = () => start(["true"], { KEY: Buffer.from("s3cr3t\0") });
  expect(starting).toThrow(VariableError);
  expect(starting).toThrow(expect.objectContaining({ code: "nul", exitCode: 65 }));
  expect(starting).toThrow(/^KEY (?!.*s3cr3t)/);
});
