// Runs the demo in a temporary folder, and leaves nothing behind.

import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { approvalDemo } from "./approval.js";
import { consoleDemo } from "./console.js";
import { deployDemo } from "./deploy.js";
import { isolatedAgentDemo } from "./isolated-agent.js";
import { Shell } from "./shell.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "txco-demo-"));
cpSync(join(root, "stacks"), join(folder, "stacks"), { recursive: true });

// The reader's own chassis, git settings and proxy must play no part.
const inherited = Object.entries(process.env).filter(([name]) => !/^(TXCO_|GIT_|GH_)|_proxy$/i.test(name));
const env = {
  ...Object.fromEntries(inherited),
  PATH: `${join(root, "bin")}:${process.env.PATH}`,
  TXCO_DATA: join(folder, "data"),
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_TERMINAL_PROMPT: "0",
};
const shell = new Shell({ cwd: folder, env });

async function end(exitCode) {
  await shell.stopAll();
  rmSync(folder, { recursive: true, force: true });
  process.exit(exitCode);
}

for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => end(130));
try {
  const parts = process.argv.includes("--console") ? [consoleDemo] : [deployDemo, approvalDemo, isolatedAgentDemo];
  for (const part of parts) await part(shell, folder);
  await end(0);
} catch (error) {
  console.error(`The demo failed: ${error.message}`);
  await end(1);
}
