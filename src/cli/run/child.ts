import { IsolationError } from "../../isolation/errors.js";
import type { Masker } from "../../masking/index.js";
import { keepingPreload } from "../../sandbox-cli/preload.js";
import { findProgram, type ProgramProblem } from "../../sandbox-cli/program.js";
import { VariableError } from "../../system/exact-spawn.js";
import { killIfOrphaned } from "../../system/orphan-guard.js";
import { caller } from "../io/caller.js";
import type { Isolation } from "../isolation/isolation.js";
import { type Ending, type Job, startAsLeader, startUnderShell } from "./job.js";
import { SignalRelay } from "./signal-relay.js";
import { Streams } from "./streams.js";

export interface ChildOptions {
  argv: string[];
  env: Record<string, string>;
  exactEnv: ReadonlyMap<string, Buffer>;
  /** It already knows the secrets among `exactEnv`. */
  masker: Masker;
  /** Called as soon as the program has a pid. With this, the program leads its session, and Ctrl-Z does not stop it. */
  started?: ((pid: number) => void) | undefined;
  isolation?: Isolation | undefined;
}

/** Why `program` could not be started, if that can be told without starting it. */
export function checkProgram(program: string): ProgramProblem | undefined {
  const found = findProgram(program, process.env.PATH);
  return typeof found === "string" ? undefined : found;
}

/**
 * Runs a program with its output masked, and answers how it ended.
 * If it cannot be started, says why on stderr and answers the launcher's code: 65, 126 or 127.
 */
export async function runChild(options: ChildOptions): Promise<Ending> {
  const streams = new Streams(options.masker);
  const outcome = await supervise(options, streams).catch((error: unknown) => startFailure(options, error));
  const lost = await streams.finish();
  if ("message" in outcome) return report(outcome.message, outcome.exitCode);
  return lost ? report(`the program's output could not be written (${lost.message}).`, outcome.exitCode || 1) : outcome;
}

async function supervise(options: ChildOptions, streams: Streams): Promise<Ending> {
  const signals = new SignalRelay(streams.terminal);
  try {
    const job = await start(options, streams);
    const guard = options.isolation ? undefined : killIfOrphaned(-job.pid);
    options.started?.(job.pid);
    signals.attach(job);
    const ending = await job.ended((signal) => signals.whileStopped(job, signal));
    guard?.kill("SIGKILL");
    return ending;
  } finally {
    signals.close();
  }
}

function start({ argv, env, exactEnv, started, isolation }: ChildOptions, streams: Streams): Promise<Job> {
  const { ignoredSignals, openFilesMax } = caller;
  const prelude = [
    ...(ignoredSignals.length === 0 ? [] : [`trap '' ${ignoredSignals.join(" ")}`]),
    ...(openFilesMax === undefined ? [] : [`ulimit -Sn ${Number(openFilesMax)}`]),
  ];
  const terminal = streams.terminal?.hasKeyboard ? streams.terminal.path : undefined;
  return streams.handOver((stdio) => {
    const options = { argv, env, exactEnv: keepingPreload(exactEnv, env.NODE_OPTIONS), stdio, prelude };
    const use = terminal === undefined ? undefined : started ? "controlling" : "job_control";
    if (isolation) return isolation.start(options, streams.terminal && { path: streams.terminal.path, use });
    return terminal && use === "job_control" ? startUnderShell(options, terminal) : startAsLeader(options, terminal);
  });
}

function startFailure({ argv }: ChildOptions, error: unknown): { exitCode: number; message: string } {
  if (error instanceof VariableError || error instanceof IsolationError) return error;
  const [program = ""] = argv;
  const cause = (error as NodeJS.ErrnoException).code;
  const message = `${JSON.stringify(program)} could not be started (${cause}). Check its #! line or its format.`;
  return checkProgram(program) ?? { exitCode: 126, message };
}

function report(message: string, exitCode: number): Ending {
  console.error(`txco run: ${message}`);
  return { exitCode };
}
