import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statfsSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { placeFiles } from "../../src/system/placed-files.js";
import { scratch } from "../support/scratch.js";

const bytes = Buffer.from([0, 1, 0xff, 13, 10, 0]);
const place = (dir, ...paths) =>
  placeFiles(new Map(paths.map((path) => [path, bytes])), { dir, home: join(dir, "home") });
const tmpfs = 0x01021994;

test("a file is regular, private, exact and in memory, and goes with the folders that were made for it", () => {
  const dir = scratch({ "home/.keep": "" });
  const descriptors = readdirSync("/proc/self/fd").length;
  const placed = place(dir, "a/b/key", "a/other", "~/.ssh/id", "$KEY");
  for (const path of [join(dir, "a/b/key"), join(dir, "home/.ssh/id"), placed.variables.get("KEY").toString()]) {
    expect([readFileSync(path), readFileSync(path)]).toEqual([bytes, bytes]);
    expect(statSync(path)).toMatchObject({ mode: 0o100600, size: bytes.length, nlink: 0 });
    expect(statfsSync(path).type).toBe(tmpfs);
  }
  expect(statSync(join(dir, "home/.ssh")).mode & 0o777).toBe(0o700);
  placed.remove();
  expect(readdirSync(dir, { recursive: true }).sort()).toEqual(["home", "home/.keep"]);
  expect(readdirSync("/proc/self/fd")).toHaveLength(descriptors);
});

test.each([
  ["a file", (at) => writeFileSync(at, "mine")],
  ["a folder", (at) => mkdirSync(at)],
  ["a link that leads nowhere", (at) => symlinkSync("elsewhere", at)],
  ["a link to a process's output", (at) => symlinkSync("/proc/4194303/fd/1", at)],
])("%s is never replaced, and the other files are then not made", (_, make) => {
  const dir = scratch();
  make(join(dir, "key"));
  const before = lstatSync(join(dir, "key")).ino;
  expect(() => place(dir, "a/first", "key")).toThrow(`${dir}/key exists`);
  expect([readdirSync(dir), lstatSync(join(dir, "key")).ino]).toEqual([["key"], before]);
});

test("no link below the base is followed, though the base may be one", () => {
  const [dir, elsewhere] = [scratch({ file: "" }), scratch()];
  symlinkSync(elsewhere, join(dir, "conf"));
  expect(() => place(dir, "conf/key")).toThrow(`${dir}/conf is a link`);
  expect(() => place(dir, "file/key")).toThrow(`${dir}/file is not a folder`);
  expect(() => place(dir, "../key")).toThrow("no sandbox can declare");
  expect(readdirSync(elsewhere)).toEqual([]);
  const placed = place(join(dir, "conf"), "key");
  expect(readdirSync(elsewhere)).toEqual(["key"]);
  placed.remove();
});

test("a live file is not taken over, and a dead link is, even if its pid and descriptor come round again", () => {
  const dir = scratch();
  const first = place(dir, "key");
  const target = readlinkSync(join(dir, "key"));
  expect(() => place(dir, "key")).toThrow("still running");
  first.remove();
  symlinkSync(target, join(dir, "key"));
  const second = place(dir, "key");
  expect([readlinkSync(join(dir, "key")), readFileSync(join(dir, "key"))]).toEqual([target, bytes]);
  second.remove();
});

test("what the work put in a file's place, or beside it, stays", () => {
  const dir = scratch();
  const placed = place(dir, "a/key", "b/key");
  rmSync(join(dir, "a/key"));
  writeFileSync(join(dir, "a/key"), "the work's own");
  writeFileSync(join(dir, "b/log"), "");
  placed.remove();
  expect(["a/key", "b/log", "b/key"].map((path) => existsSync(join(dir, path)))).toEqual([true, true, false]);
});
