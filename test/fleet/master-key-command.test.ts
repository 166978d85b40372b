import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freePorts, startNode, startProcess } from "../support/chassis.js";
import { txco } from "../support/processes.js";
import { mintToken, setUpRelease } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { eventually, ledgerCli, ledgerJson, newPath, open, secretValue } from "./support.js";

/** A stand-in for a KMS: a script that prints one key, traces itself on stderr, and counts its runs. */
function standInKms() {
  const key = randomBytes(32).toString("base64");
  const folder = scratch({ "kms.sh": `set -x\necho >> "$0.runs"\necho ${key}\n` });
  const script = join(folder, "kms.sh");
  return { key, command: `sh ${script}`, runs: () => readFileSync(`${script}.runs`).length };
}

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));

const released = async (node) => (await open(node, (await mintToken(node.client)).token)).value;

test("every command takes the master key from a command, and none writes or prints it", async () => {
  const [kms, next] = [standInKms(), standInKms()];
  const env = { TXCO_MASTER_KEY_COMMAND: kms.command };
  const node = await startProcess({
    command: ["dev", scratch({ "OPS/.keep": "" })],
    flags: ["--log-level", "debug"],
    env,
  });
  await setUpRelease(node.client);
  const [live, stopped, store] = [newPath("live"), newPath("stopped"), `sqlite:${newPath("moved.db")}`];
  const runs = kms.runs();
  await ledgerJson(node, ["backup", "--out", live], env);
  await Promise.all(["ledger/verify", "audit/replay", "audit/releases"].map((op) => node.client.call(op, {})));
  expect(kms.runs(), "the node's threads are given the key that it has").toBe(runs);

  const run = ["run", "--stack", "release", "--sandbox", "github", "--", "env"];
  const ran = await node.cli(run, { env });
  expect(ran).toMatchObject({ code: 0, stdout: expect.not.stringContaining("MASTER_KEY") });

  const outputs = [await node.stop()];
  for (const args of [
    ["verify"],
    ["backup", "--out", stopped],
    ["restore", live],
    ["copy", "--to", store],
    ["rotate-master-key", "--store", store, "--new-key-command", next.command],
    ["verify", "--store", store, "--master-key-command", next.command],
  ]) {
    outputs.push(await ledgerCli(node, args, env));
    expect(outputs.at(-1), args[0]).toMatchObject({ code: 0 });
  }
  await expect(startNode({ store, masterKeyCommand: kms.command })).rejects.toThrow("does not open the ledger");
  const last = await startNode({ store, masterKeyCommand: next.command });
  await last.client.call("tenant/resume", { name: "default" });
  expect(await released(last)).toBe(secretValue);

  const files = [node.data, last.data, live, stopped].flatMap(filesIn);
  expect(files.filter((file) => file.endsWith("master.key"))).toEqual([]);
  const written = [JSON.stringify(outputs), ...files.map((file) => readFileSync(file, "latin1"))];
  expect(written.filter((text) => text.includes(kms.key) || text.includes(next.key))).toEqual([]);
});

test("a key file moves into a KMS as it is, and no key is made while the KMS is down", async () => {
  const first = await startNode();
  await setUpRelease(first.client);
  await first.stop();
  const { data } = first;
  const [file, kept] = [join(data, "master.key"), newPath("kept")];
  await expect(startNode({ data, masterKeyCommand: "exit 2" }), "the file is no fall-back").rejects.toThrow("code 2");

  const both = await startProcess({ data, flags: ["--master-key-command", `tr -d '\\n' < ${file}`] });
  expect((await both.stop()).stderr).toContain("this file is not used");
  renameSync(file, kept);
  await expect(startNode({ data })).rejects.toThrow("--master-key-command");
  expect(existsSync(file)).toBe(false);
  const flagWins = await ledgerCli(first, ["verify", "--secret-master-key", kept], {
    TXCO_MASTER_KEY_COMMAND: "exit 2",
  });
  expect(flagWins.code).toBe(0);
  expect(await released(await startNode({ data, masterKeyCommand: `cat ${kept}` }))).toBe(secretValue);
});

const leak = "0123456789abcdef0123456789abcdef";

test.each([
  ["fails", `echo ${leak}; echo ${leak} >&2; exit 3`, "failed with exit code 3"],
  ["is not installed", `no-such-program ${leak}`, "was not found"],
  ["is killed", "kill -TERM $$", "was killed by SIGTERM"],
  ["fails early in a pipeline", "false | base64 -d", "printed no key"],
  ["prints too little", "echo null", "shorter than 32 bytes"],
  ["prints without end", `yes ${leak}`, "printed over 65536 bytes"],
  ["prints an error", `echo '{"errors":["permission denied ${leak}"]}'`, "a message or a document"],
  ["makes a key each time", "head -c 32 /dev/urandom", "another key each time"],
  ["is empty", " ", "must not be empty"],
])("a first start makes no key when the command %s", async (_what, masterKeyCommand, cause) => {
  const data = newPath("data");
  const error = await startNode({ data, masterKeyCommand }).catch((thrown) => thrown);
  expect(error.message).toContain(cause);
  expect(error.message).not.toContain(leak);
  expect(existsSync(join(data, "master.key"))).toBe(false);
  // The store is still unused, so any key may found it.
  await (await startNode({ data, masterKeyCommand: `echo ${leak}` })).stop();
});

test("a command that hangs is ended at the time limit, with all that it started", async () => {
  const pidFile = newPath("pid");
  const command = `sleep 600 & echo $! > ${pidFile}; wait`;
  const flags = ["--master-key-command", command, "--master-key-timeout", "1s"];
  const { code, stderr } = await txco(["serve", "--data", newPath("data"), ...freePorts, ...flags]);
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("did not end within 1 s") });
  const status = `/proc/${readFileSync(pidFile, "utf8").trim()}/status`;
  await eventually(() => expect(existsSync(status) && !/zombie/.test(readFileSync(status, "utf8"))).toBe(false));
});

test("a file and a command together are refused", async () => {
  const flags = ["--secret-master-key", newPath("key"), "--master-key-command", "true"];
  expect(await txco(["serve", "--data", newPath("data"), ...flags])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("not both"),
  });
});
