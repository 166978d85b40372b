// The Node half of `txco sandbox`. bin/txco evaluates what this writes to descriptor 3, if it exits 0.

import { openSandboxes } from "./ask.js";
import { help, LaunchError, parseCommandLine } from "./command-line.js";
import { readProc, signalsInMask, variablesIn } from "./inherited.js";
import { parentScript } from "./parent-script.js";
import { keepingPreload } from "./preload.js";
import { findProgram } from "./program.js";
import { execScript, grantVariables, quote, shellAdded, shellLoses, VariableError } from "./shell.js";
import { NotApproved, waitingNote } from "./waiting.js";

const { writeFileSync } = process.getBuiltinModule("node:fs");

const scriptDescriptor = 3;
const shellCheckMs = 100;

/** bin/txco, which is still as its caller started it. */
const shell = process.ppid;

/** Node starts by undoing what `nohup` did, and a rule can keep an opening waiting for long. */
function keepIgnoringSignals(): void {
  const ignored = signalsInMask(/SigIgn:\s(\w+)/.exec(readProc(shell, "status").toString())?.[1] ?? "");
  for (const [name, number] of Object.entries({ SIGHUP: 1, SIGINT: 2, SIGQUIT: 3, SIGTERM: 15 })) {
    if (ignored.includes(number)) process.on(name, () => {});
  }
}

function beginWaiting(id: string): void {
  writeFileSync(2, `txco sandbox: ${waitingNote(id)}\n`);
  // A signal to the shell does not reach this process, which would go on to use the approval up for nobody.
  setInterval(() => process.ppid === shell || process.exit(69), shellCheckMs);
}

async function launchScript(args: string[]): Promise<Buffer> {
  const commandLine = parseCommandLine(args);
  if (commandLine === "help") return Buffer.from(`printf %s ${quote(help)}; exit`);
  const { dir = ".", program } = commandLine;

  const { TXCO_RUN_GRANT: token, TXCO_GRANT_SOCK: socketPath, PATH } = process.env;
  if (!token) {
    throw new LaunchError(69, "TXCO_RUN_GRANT is not set. Start this under `txco run --allow`, or with a grant.");
  }
  if (!socketPath) throw new LaunchError(69, "TXCO_GRANT_SOCK is not set. Start the chassis with --grant.");

  // The lookup comes before the opening so that a mistyped program is not charged for.
  const path = findProgram(program, PATH);
  if (typeof path !== "string") throw new LaunchError(path.exitCode, path.message);

  keepIgnoringSignals();
  const opening = await openSandboxes(socketPath, token, commandLine, beginWaiting);
  const shift = `shift ${args.indexOf("--") + 1}\n`;
  if (opening.files.size > 0) return Buffer.concat([Buffer.from(shift), parentScript(opening, dir, shell)]);

  const environment = readProc(shell, "environ");
  const lost = variablesIn(environment, shellLoses);
  const added = environment.length === 0 ? [] : shellAdded(lost.map(([name]) => name));
  const prelude = `unset ${grantVariables.join(" ")} ${added.join(" ")}\n${shift}`;
  // bin/txco keeps NODE_OPTIONS from this process.
  const env = keepingPreload(opening.env, variablesIn(environment, (name) => name === "NODE_OPTIONS")[0]?.[1]);
  return Buffer.concat([Buffer.from(prelude), execScript(env, { name: program, path }, lost)]);
}

launchScript(process.argv.slice(2))
  .then((script) => {
    writeFileSync(scriptDescriptor, script);
    process.exit(0);
  })
  .catch((error: unknown) => {
    writeFileSync(2, `txco sandbox: ${error instanceof Error ? error.message : error}\n`);
    const foreseen = error instanceof LaunchError || error instanceof VariableError || error instanceof NotApproved;
    process.exit(foreseen ? error.exitCode : 69);
  });
