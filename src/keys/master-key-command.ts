import { spawn } from "node:child_process";
import { killIfOrphaned } from "../system/orphan-guard.js";
import { KeyError, type MasterKey, parseMasterKey } from "./master-key.js";

const outputBytesMax = 64 * 1024;
/** Text with a space, a quote or a bracket is a message or a document. No encoding of random bytes has those. */
const prose = /^(?=[^ "{<]*[ "{<])[\t\r\n -~]*$/;

/** A shell command that prints the master key, such as by asking a KMS to decrypt it. */
export interface KeyCommand {
  readonly command: string;
  /** Errors name this and never the command, which may hold a credential. */
  readonly flag: string;
  readonly timeoutMs: number;
}

/** Its stderr is dropped, since a command that traces itself prints the key there. */
function outputOf({ command, flag, timeoutMs }: KeyCommand): Promise<Buffer> {
  // In a group of its own, so that the time limit ends a whole pipeline.
  const shell = spawn("/bin/sh", ["-c", command], { stdio: ["ignore", "pipe", "ignore"], detached: true });
  const guard = shell.pid === undefined ? undefined : killIfOrphaned(-shell.pid);
  let timer: NodeJS.Timeout | undefined;

  return new Promise<Buffer>((resolve, reject) => {
    const fail = (problem: string): void =>
      reject(new KeyError(`${flag} ${problem}; to see why, run it yourself with its output sent to /dev/null`));
    const abandon = (problem: string): void => {
      // The guard kills the group when its input ends.
      guard?.stdin?.end();
      shell.stdout.destroy();
      fail(problem);
    };
    timer = setTimeout(() => abandon(`did not end within ${timeoutMs / 1000} s (--master-key-timeout)`), timeoutMs);

    let output = Buffer.alloc(0);
    shell.stdout.on("data", (chunk: Buffer) => {
      output = Buffer.concat([output, chunk]);
      if (output.length > outputBytesMax) abandon(`printed over ${outputBytesMax} bytes, which is no key`);
    });
    shell.on("error", ({ code }: NodeJS.ErrnoException) => fail(`could not be started (${code})`));
    shell.on("close", (code, signal) => {
      if (!guard?.stdin?.writableEnded) guard?.kill("SIGKILL");
      if (code === 127) fail("names a program that was not found (exit code 127)");
      else if (code !== 0) fail(signal === null ? `failed with exit code ${code}` : `was killed by ${signal}`);
      // A pipeline ends as its last program does, so this is how most failures look.
      else if (output.toString("latin1").trim() === "") fail("printed no key");
      else resolve(output);
    });
  }).finally(() => clearTimeout(timer));
}

export async function askForMasterKey(source: KeyCommand): Promise<MasterKey> {
  return parseMasterKey(await outputOf(source), `what ${source.flag} printed`);
}

/** For a key that wraps nothing yet, so that no keyring would show it to be the wrong one. */
export async function askForNewMasterKey(source: KeyCommand): Promise<MasterKey> {
  const output = await outputOf(source);
  if (prose.test(output.toString("latin1"))) {
    throw new KeyError(`${source.flag} printed a message or a document; it must print the key and nothing else`);
  }
  const master = parseMasterKey(output, `what ${source.flag} printed`);
  if ((await askForMasterKey(source)).id === master.id) return master;
  throw new KeyError(
    `${source.flag} prints another key each time, so nothing would open again; have it decrypt one key`,
  );
}
