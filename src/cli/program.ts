import { Command, CommanderError } from "commander";
import { parentCommand } from "../sandbox-cli/parent-script.js";
import { version } from "../system/version.js";
import { type CliError, Interrupted, usageError } from "./io/errors.js";
import { failureOf } from "./io/failure.js";
import { keepPipesBlocking, outliveReaders, printRecord, write } from "./io/output.js";
import { refuseRepeatedFlags } from "./io/repeated-flags.js";
import { endBySignal, keepIgnoringSignals } from "./io/signals.js";
import { note } from "./session.js";

type Commands = readonly ((program: Command) => void)[];

function programOf(commands: Commands): Command {
  const program = new Command("txco")
    .description("Hand secrets and capabilities to programs, under short-lived grants, on the record.")
    .version(version)
    .option("--data <dir>", "the local chassis's folder (TXCO_DATA; default: $XDG_STATE_HOME/txco)")
    .option("--tenant <name>", "the tenant to work in (TXCO_TENANT; default: default)")
    .option("--json", "print one JSON document")
    .configureOutput({ writeOut: (text) => void write(text) })
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError("Add --help to see how this command is used.")
    .addHelpText("after", "\nExample:\n  txco init release --env GH_TOKEN=GITHUB_PAT")
    .exitOverride();
  for (const register of commands) register(program);
  refuseRepeatedFlags(program);
  keepIgnoringSignals();
  program.hook("preAction", (_program, command) => {
    if (["run", parentCommand].includes(command.name())) keepPipesBlocking();
    else outliveReaders();
  });

  return program;
}

function asUsageError({ code, message }: CommanderError): CliError {
  return usageError(code === "commander.help" ? "name a command; --help lists them" : message.replace(/^error: /, ""));
}

/** Carries out the command line, and sets the exit status. */
export async function carryOut(commands: Commands): Promise<void> {
  const program = programOf(commands);
  try {
    await program.parseAsync();
  } catch (error) {
    if (!(error instanceof CommanderError && error.exitCode === 0)) {
      const { code, message, exitCode, approval } =
        error instanceof CommanderError ? asUsageError(error) : failureOf(error);
      // Commander has printed its own.
      if (!(error instanceof CommanderError)) note(`txco: ${message}`);
      if (program.opts().json) printRecord({ error: { code, message, approval } }, true);
      process.exitCode = exitCode;
      if (error instanceof Interrupted) endBySignal(error.signal);
    }
  }
}
