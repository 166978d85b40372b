import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { formatProblem, lintStacks } from "../../src/stacks/index.ts";
import { readStackFolder, stacksRoot } from "../../src/system/stack-folder.ts";
import { scratch } from "../support/scratch.ts";

const sandbox = "env: {A: secret:A}";
const rule = "EMIT .a = 1";
const including = (name) => `EMIT .a = &include("${name}")`;
const each = (paths, text) => Object.fromEntries(paths.map((path) => [path, text]));

function read(dir) {
  const { stacks, problems } = readStackFolder(dir);
  const paths = Object.entries(stacks).flatMap(([name, files]) => Object.keys(files).map((path) => `${name} ${path}`));
  return { paths: paths.sort(), report: [...problems, ...lintStacks(stacks, new Map())].map(formatProblem) };
}

test("a folder of stacks is the folder itself, or the one in it named OPS", () => {
  const project = scratch({ "OPS/web/1/a.txcl": rule, "other/1/a.txcl": rule });
  expect(stacksRoot(project)).toBe(join(project, "OPS"));
  expect(stacksRoot(join(project, "OPS"))).toBe(join(project, "OPS"));
  expect(read(project)).toEqual({ paths: ["web 1/a.txcl"], report: [] });
});

test("stacks nest, and only boot is read under _sys", () => {
  const stacks = ["web", "web/canary", "web/_mail", "_grant", "_sys", "_sys/boot", "_sys/other", "_sys/boot/more"];
  const { stacks: found, problems } = readStackFolder(
    scratch(
      each(
        stacks.map((name) => `${name}/0100_A/sub/a.txcl`),
        rule,
      ),
    ),
  );
  expect(Object.keys(found).sort()).toEqual(["_grant", "_sys/boot", "web", "web/_mail", "web/canary"]);
  expect(problems).toEqual([]);
});

test("backups, dot files, packages, reserved folders and other files are passed over", () => {
  const noise = [
    "web/1/a.txcl~",
    "web/1/.#a.txcl",
    "web/1/#a.txcl#",
    "web/1/._a.txcl",
    "web/1/a.txcl.bak",
    "web/1/notes.md",
    "web/SANDBOXES/README.md",
    "web/txco.yaml",
    "web/FILES/1/a.txcl",
    "web/OUTLETS/a.yaml",
    "web/node_modules/1/a.txcl",
    ".git/1/a.txcl",
    "README.md",
    "photos/2024/a.jpg",
  ];
  const dir = scratch({ ...each(noise, Buffer.from([0xff])), "web/SANDBOXES/a.yml": sandbox, "web/CAPS/a.b.yaml": "" });
  expect(read(dir)).toEqual({ paths: ["web CAPS/a.b.yaml", "web SANDBOXES/a.yml"], report: [] });
});

test.each(["a.txcl", "sandboxes/a.yaml", "SANDBOXES/sub/a.yaml", "SANDBOXES/a.yaml.txt", "triage/a.txcl"])(
  "the misplaced %s is a warning",
  (path) => {
    expect(read(scratch({ "web/1/a.txcl": rule, [`web/${path}`]: rule }))).toEqual({
      paths: ["web 1/a.txcl"],
      report: [expect.stringContaining(`web/${path}:1:1: warning: this file is passed over`)],
    });
  },
);

test("another file is read only if a rule includes it", () => {
  const dir = scratch({
    "web/1/a.txcl": including("near.sh"),
    "web/1/b.txcl": `# ${including("unused.sh")}\n${including("FILES/far.txt")}`,
    ...each(["web/1/near.sh", "web/1/unused.sh", "web/FILES/far.txt"], "text"),
  });
  expect(read(dir)).toEqual({
    paths: ["web 1/a.txcl", "web 1/b.txcl", "web 1/near.sh", "web FILES/far.txt"],
    report: [],
  });
});

test.each(["../../other/note.txt", "../other/note.txt", "link.txt", ".env", "missing.txt", "../1"])(
  "include cannot read %s",
  (name) => {
    const dir = scratch({ "web/1/a.txcl": including(name), "other/note.txt": "private", "web/.env": "A=1" });
    symlinkSync(join(dir, "other/note.txt"), join(dir, "web/1/link.txt"));
    const { paths, report } = read(dir);
    expect(paths).toEqual(["web 1/a.txcl"]);
    expect(report.join("\n")).toMatch(/web\/1\/a\.txcl:1:\d+: error: /);
  },
);

test("links are followed to a stack or a shared file, and never round in a loop", () => {
  const dir = scratch({ "web/SANDBOXES/a.yaml": sandbox });
  symlinkSync(scratch({ "1/a.txcl": rule }), join(dir, "linked"));
  symlinkSync("a.yaml", join(dir, "web/SANDBOXES/b.yaml"));
  symlinkSync("..", join(dir, "web/up"));
  expect(read(dir)).toEqual({ paths: ["linked 1/a.txcl", "web SANDBOXES/a.yaml", "web SANDBOXES/b.yaml"], report: [] });
});

test("a file that cannot be taken is an error, never left out in silence", () => {
  const dir = scratch({ "web/1/big.txcl": "#".repeat(262_145), "web/1/utf16.txcl": Buffer.from(rule, "utf16le") });
  symlinkSync("nowhere", join(dir, "web/1/broken.txcl"));
  execFileSync("mkfifo", [join(dir, "web/1/pipe.txcl")]);
  expect(read(dir).report).toEqual([
    expect.stringContaining("web/1/big.txcl:1:1: error: the file is over the limit"),
    expect.stringContaining("web/1/broken.txcl:1:1: error: this does not exist"),
    expect.stringContaining("web/1/pipe.txcl:1:1: error: this is not a regular file"),
    expect.stringContaining("web/1/utf16.txcl:1:1: error: this is not UTF-8"),
  ]);
});

test("a folder that is missing, one too low or one too high is named as such", () => {
  const dir = scratch({ "stacks/web/SANDBOXES/a.yaml": sandbox });
  expect(read(join(dir, "typo")).report).toEqual([expect.stringContaining("error: this does not exist")]);
  expect(read(join(dir, "stacks/web")).report).toEqual([expect.stringContaining("error: this is one stack")]);
  expect(read(dir).report).toEqual([expect.stringContaining("warning: this is read as the stack stacks/web")]);
});

test("the search of a huge folder stops at its limit, and yields no part of it", () => {
  const dir = scratch({ "a/1/a.txcl": rule });
  // Each level links ten times to the next, so a few folders stand for 100,000.
  for (let level = 0; level <= 5; level++) mkdirSync(join(dir, `level${level}`));
  for (let n = 0; n < 50; n++) symlinkSync(`../level${(n % 5) + 1}`, join(dir, `level${n % 5}`, `to${n}`));
  expect(read(dir)).toEqual({ paths: [], report: [expect.stringContaining("error: this folder is over the limit")] });
});
