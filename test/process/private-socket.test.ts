import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, existsSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { prepareSocketPath } from "../../src/system/private-socket.js";
import { scratch } from "../support/scratch.js";

test("the socket's folder is made 0700", async () => {
  const readable = scratch();
  chmodSync(readable, 0o755);
  for (const path of [join(scratch(), "new/grant.sock"), join(readable, "grant.sock")]) {
    await prepareSocketPath(path);
    expect(statSync(dirname(path)).mode & 0o777).toBe(0o700);
  }
});

test("a stale socket is replaced", async () => {
  const path = join(scratch(), "grant.sock");
  spawnSync(process.execPath, [
    "-e",
    "net.createServer().listen(process.argv[1], () => process.kill(process.pid, 9))",
    path,
  ]);
  expect(statSync(path).isSocket()).toBe(true);
  await prepareSocketPath(path);
  expect(existsSync(path)).toBe(false);
});

test("a live socket is never replaced", async () => {
  const path = join(scratch(), "grant.sock");
  const server = createServer().listen(path);
  onTestFinished(() => void server.close());
  await once(server, "listening");
  await expect(prepareSocketPath(path)).rejects.toMatchObject({ code: "in_use" });
  expect(statSync(path).isSocket()).toBe(true);
});

test("a file that is not a socket is never replaced", async () => {
  const path = join(scratch({ "grant.sock": "notes" }), "grant.sock");
  await expect(prepareSocketPath(path)).rejects.toMatchObject({ code: "not_a_socket" });
  expect(readFileSync(path, "utf8")).toBe("notes");
});

test.each([0o770, 0o1777])("a folder that others may write to is refused and left as it is (%i)", async (mode) => {
  const folder = scratch();
  chmodSync(folder, mode);
  await expect(prepareSocketPath(join(folder, "grant.sock"))).rejects.toMatchObject({ code: "not_private" });
  expect(statSync(folder).mode & 0o7777).toBe(mode);
});

test.skipIf(process.getuid() !== 0)("a folder that another user owns is refused", async () => {
  const folder = scratch();
  chownSync(folder, 65534, 65534);
  await expect(prepareSocketPath(join(folder, "grant.sock"))).rejects.toThrow("Another user owns");
});

test("a path is at most 100 bytes", async () => {
  const longest = `${scratch()}/`.padEnd(100, "s");
  await prepareSocketPath(longest);
  await expect(prepareSocketPath(`${longest.slice(0, -1)}é`)).rejects.toMatchObject({ code: "too_long" });
});
