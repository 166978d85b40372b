import { resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { usageError } from "../io/errors.js";
import { callerAuthority } from "../io/withheld.js";
import { commaList } from "../session.js";
import type { MountFlag } from "./chosen-mounts.js";

const mountsMax = 64;

export interface IsolationFlags {
  isolate?: boolean;
  mount?: MountFlag[];
  passEnv?: string[];
}

function mountList(text: string, earlier: MountFlag[] = []): MountFlag[] {
  const path = text.replace(/:r[wo]$/, "");
  if (path === "") throw new InvalidArgumentError("It must be PATH or PATH:rw.");
  if (earlier.length === mountsMax) throw new InvalidArgumentError(`There may be at most ${mountsMax}.`);
  return [...earlier, { path: resolve(path), writable: text.endsWith(":rw") }];
}

export function withIsolationFlags(command: Command): Command {
  return command
    .option("--isolate", "run it under bubblewrap: only this folder, the system's programs and the sandboxes' network")
    .option(
      "--mount <path[:rw]>",
      "with --isolate: a file or folder that it also sees, read-only unless :rw",
      mountList,
    )
    .option("--pass-env <names>", "with --isolate: variables that it inherits, beyond TERM and the locale", commaList);
}

/** A flag that confines nothing without `--isolate` is an error, since its user thinks that it does. */
export function checkIsolationFlags({ isolate, mount, passEnv = [] }: IsolationFlags): void {
  if (!isolate && (mount !== undefined || passEnv.length > 0))
    throw usageError("--mount and --pass-env need --isolate");
  // The message must not repeat a value that was put there in place of a name.
  if (passEnv.some((name) => name === "" || name.includes("=")))
    throw usageError("--pass-env takes the names of variables, with commas between them; export each value first");
  const withheld = passEnv.find((name) => callerAuthority.test(name));
  if (withheld !== undefined) throw usageError(`--pass-env: ${withheld} is your own authority, which no work inherits`);
}
