import { spawn } from "node-pty";
import { expect, onTestFinished } from "vitest";
import { startNode } from "../support/chassis.js";
import { txcoBin } from "../support/processes.js";
import { principal, setUpRelease } from "../support/release.js";
import { scratch } from "../support/scratch.js";

export const patiently = { timeout: 30_000, interval: 10 };
export const secret = "ghp_test_value_0123456789";

/** A chassis, and the variables under which `$RUN` in front of a command is a real `txco run`. */
export async function startWrapper() {
  const node = await startNode();
  await setUpRelease(node.client, { secrets: { GITHUB_PAT: secret } });
  const run = `${txcoBin} run --stack release --principal ${principal}`;
  const env = { PATH: process.env.PATH, TXCO_DATA: node.data, RUN: `${run} --sandbox github --` };
  return { node, env, allowing: `${run} --allow github --` };
}

/** An interactive bash on a real terminal. Each `shows` looks only past what the one before it found. */
export async function interactiveShell(env, files = {}) {
  const cwd = scratch(files);
  const variables = { ...env, PS1: "ready> ", TERM: "dumb", HISTFILE: "/dev/null" };
  const terminal = spawn("bash", ["--norc", "-i"], { cwd, cols: 200, env: variables });
  onTestFinished(() => terminal.kill("SIGHUP"));
  let [screen, seen] = ["", 0];
  terminal.onData((text) => {
    screen += text.replaceAll("\r", "");
  });
  const shows = async (text) => {
    await expect.poll(() => screen.slice(seen), patiently).toContain(text);
    seen = screen.indexOf(text, seen) + text.length;
  };
  await shows("ready> ");
  return {
    cwd,
    shows,
    screen: () => screen,
    /** Types, and waits for each of the texts in turn. */
    async type(keys, ...texts) {
      terminal.write(keys);
      for (const text of texts) await shows(text);
    },
  };
}
