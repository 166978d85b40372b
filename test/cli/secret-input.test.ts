import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readSecretValue } from "../../src/cli/io/secret-input.ts";
import { onTerminal, programUsing, watchProcess } from "../support/module-process.ts";
import { lacks, scratch } from "../support/scratch.ts";

const program = programUsing(
  "cli/io/secret-input",
  `try { console.log("got " + (await subject.readSecretValue({ prompt: "Value: " })).toString("hex") + "."); }
   catch (error) { console.log(error.message); process.exitCode = error.exitCode; }`,
);
const got = (value) => `got ${Buffer.from(value).toString("hex")}.`;
const fromFile = (content) => readSecretValue({ file: join(scratch({ f: content }), "f"), prompt: "" });

describe("a file", () => {
  test("keeps every byte", async () => {
    const bytes = Buffer.from([0xef, 0xbb, 0xbf, 0xff, 0, 0x24, 0x0d, 0x0a]);
    expect(await fromFile(bytes)).toEqual(bytes);
  });

  test("holds 1 byte to 64 KiB, and an endless one is refused", async () => {
    expect(await fromFile("x".repeat(65536))).toHaveLength(65536);
    await expect(fromFile("x".repeat(65537))).rejects.toThrow("over the limit");
    await expect(fromFile("")).rejects.toThrow("empty");
    await expect(readSecretValue({ file: "/dev/zero", prompt: "" })).rejects.toThrow("over the limit");
  });

  test("that is missing is not named, since the name may be the secret", async () => {
    const error = await readSecretValue({ file: join(scratch(), "hunter2"), prompt: "" }).catch((thrown) => thrown);
    expect(error.message).toContain("ENOENT");
    expect(error.message).not.toContain("hunter2");
  });
});

describe("a pipe", () => {
  test.concurrent.each([
    ["one line loses its LF", " a b \n", got(" a b ")],
    ["one line loses its CRLF", "abc\r\n", got("abc")],
    ["one line loses its byte order mark", "\ufeffabc\r\n", got("abc")],
    ["so does one with no line ending", "\ufeffabc", got("abc")],
    ["several lines are kept exactly", "\ufeffa\r\nb\n", got("\ufeffa\r\nb\n")],
    ["UTF-16 text is refused", Buffer.from("\ufeffabc\r\n", "utf16le"), "the value is UTF-16 text"],
    ["a line of 64 KiB fits with its mark and ending", `\ufeff${"x".repeat(65536)}\r\n`, got("x".repeat(65536))],
    ["a bare line ending is empty", "\n", "the value is empty"],
  ])("%s", async (_rule, input, expected) => {
    const run = watchProcess(process.execPath, [program]);
    run.child.stdin.end(input);
    expect((await run.ended).stdout).toContain(expected);
  });

  test("is refused past the limit without waiting for its end", async () => {
    const run = watchProcess(process.execPath, [program]);
    run.child.stdin.write("x".repeat(70_000));
    expect(await run.ended).toMatchObject({ status: 1, stdout: expect.stringContaining("over the limit") });
  });
});

describe.skipIf(lacks("script"))("a terminal", () => {
  const pasted = (text) => `\u001b[200~${text}\u001b[201~`;

  test.concurrent.each([
    ["takes a line", "hunter2\r", 0, got("hunter2")],
    ["erases whole characters and lines", "no\u0015hunter2é\u007f\r", 0, got("hunter2")],
    [
      "takes a line longer than its own line buffer",
      `hunter2${"x".repeat(9000)}\r`,
      0,
      got(`hunter2${"x".repeat(9000)}`),
    ],
    ["keeps every line of a marked paste", `${pasted("hunter2\rb\r\nc\r")}\r`, 0, got("hunter2\nb\nc\n")],
    ["drops the ending of one pasted line", `${pasted("hunter2\r")}\r`, 0, got("hunter2")],
    ["refuses an unmarked paste of several lines", "hunter2\rhunter2\r", 1, "several lines"],
    ["refuses an arrow key", "hunter2\u001b[D\r", 1, "arrow or control key"],
    ["stops at Ctrl-C", "hunter2\u0003", 130, "cancelled"],
  ])("%s, and echoes nothing", async (_rule, keys, status, expected) => {
    const run = onTerminal(program);
    await run.shows("Value: ");
    run.child.stdin.write(keys);
    const ended = await run.ended;
    expect(ended.stdout).toContain(expected);
    expect(ended.stdout).not.toContain("hunter2");
    expect(ended.status).toBe(status);
  });
});
