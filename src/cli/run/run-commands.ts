import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { parentCommand } from "../../sandbox-cli/parent-script.js";
import { withMintFlags } from "../grants/delegate-commands.js";
import { caller } from "../io/caller.js";
import { usageError } from "../io/errors.js";
import { endBySignal } from "../io/signals.js";
import type { Isolation } from "../isolation/isolation.js";
import { checkIsolationFlags, type IsolationFlags, withIsolationFlags } from "../isolation/isolation-flags.js";
import { act, addCommand, commaList, number } from "../session.js";
import type { Ending } from "./job.js";
import type { RunFlags } from "./run-program.js";
import type { ParentFlags } from "./sandbox-parent.js";

function folder(path: string): string {
  if (path === "" || !existsSync(`${path}/.`)) throw new InvalidArgumentError("It must be a folder.");
  return resolve(path);
}

function endAs({ exitCode, signal }: Ending): void {
  process.exitCode = exitCode;
  if (signal !== undefined) endBySignal(signal);
}

/** Adds what says which grant a program runs under, but for the principal. */
export function withRunFlags(command: Command): Command {
  command
    .option("--sandbox <names>", "the sandboxes to open for the program", commaList)
    .option("--allow <names>", 'more sandboxes, which it may open itself with "$TXCO_BIN" sandbox', commaList)
    .option("--dir <folder>", "where the relative paths of their files start (default: the program's folder)", folder)
    .option("--run <name>", "the name of the work (default: a unique one)");
  withMintFlags(command).option("--renew", "mint the next generation before this one expires");
  return withIsolationFlags(command);
}

/** Without the `--`, a flag of the program's could be taken for one of ours. */
export function programAfterDashes(argv: string[]): string[] {
  const dashes = process.argv.indexOf("--");
  if (dashes < 0 || argv.length === 0 || process.argv.length - dashes - 1 !== argv.length) {
    throw usageError("put the program last, after --");
  }
  return caller.lastArguments(argv.length);
}

async function isolationFor(flags: IsolationFlags, data: string | undefined, argv: string[]): Promise<Isolation> {
  const { Isolation, isolationTerms } = await import("../isolation/isolation.js");
  return Isolation.prepare(isolationTerms(flags, process.cwd(), [data]), argv[0] ?? "");
}

export function runCommands(program: Command): void {
  const example = "txco run --sandbox github -- git push origin main";
  const run = addCommand(
    program,
    "run [program...]",
    "run a program under a run grant, with its output masked",
    example,
  )
    .usage("[options] -- PROGRAM [ARGUMENT...]")
    .option("--principal <principal>", "whose work it is (default: the one that fits you and the sandboxes)");
  withRunFlags(run).action(
    act(async (session, flags: RunFlags & IsolationFlags, given: string[]) => {
      checkIsolationFlags(flags);
      const argv = programAfterDashes(given);
      const isolation = flags.isolate ? await isolationFor(flags, session.data, argv) : undefined;
      const { runProgram } = await import("./run-program.js");
      const stack = flags.stack ?? (process.env.TXCO_STACK || undefined);
      endAs(await runProgram(session, { ...flags, stack }, argv, { isolation }));
    }),
  );

  program
    .command(`${parentCommand} [program...]`, { hidden: true })
    .requiredOption("--opening <descriptor>", "what the launcher opened", number)
    .requiredOption("--dir <folder>")
    .action(async (argv: string[], flags: ParentFlags) => {
      const { runAsParent } = await import("./sandbox-parent.js");
      endAs(await runAsParent(flags, programAfterDashes(argv)));
    });

  // bin/txco hands `txco sandbox` to the launcher before Node starts. This entry lists it in the help.
  const description = "from inside work that holds a run grant: open sandboxes, then become a program";
  addCommand(program, "sandbox [names...]", description, '"$TXCO_BIN" sandbox github -- git push origin main').action(
    () => {
      throw usageError("`sandbox` must come straight after `txco`");
    },
  );
}
