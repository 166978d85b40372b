import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import type { Duplex } from "node:stream";
import { quote } from "../../sandbox-cli/shell.js";
import { type ExactSpawnOptions, freeDescriptors, spawnExact } from "../../system/exact-spawn.js";
import type { Stdio } from "./streams.js";

export interface Ending {
  /** As a shell gives it: the program's own, or 128 plus `signal`. */
  readonly exitCode: number;
  readonly signal?: NodeJS.Signals | undefined;
}

/** A running program, in a session apart from this process's, so that a signal to our group reaches it only once. */
export interface Job {
  /** The program's, which is also its process group's. */
  readonly pid: number;
  readonly session: number;
  /** Its terminal's path, if it knows that by another than this process does. */
  readonly terminalPath?: string;
  /** `whileStopped` is called each time that the program stops, if that can be seen. It goes on afterwards. */
  ended(whileStopped: (signal: NodeJS.Signals) => Promise<void>): Promise<Ending>;
}

export type JobOptions = Omit<ExactSpawnOptions, "stdio" | "detached" | "under"> & { stdio: Stdio };

function endingOf([code, signal]: unknown[]): Ending {
  const name = signal as NodeJS.Signals;
  return typeof code === "number" ? { exitCode: code } : { exitCode: 128 + constants.signals[name], signal: name };
}

/** The program leads its session. The system never lets Ctrl-Z stop such a one. */
export function startAsLeader(options: JobOptions, terminal: string | undefined): Promise<Job> {
  // A session's leader takes the first terminal that it opens as its controlling one.
  const prelude = [...(terminal === undefined ? [] : [`: <>${quote(terminal)}`]), ...(options.prelude ?? [])];
  const child = spawnExact({ ...options, prelude, detached: true });
  const exit = once(child, "exit").then(endingOf);
  const { pid } = child;
  return pid === undefined ? failureOf(exit) : Promise.resolve({ pid, session: pid, ended: () => exit });
}

async function failureOf(exit: Promise<Ending>): Promise<never> {
  throw Object.assign(new Error("the shell ended"), { code: `exit ${(await exit).exitCode}` });
}

/** Runs its arguments as a job. It reports each stop or end on its stderr, and goes on when it reads a line there. */
const jobShell = (reports: number): string => `{ set +exva; } 2>/dev/null
exec 2>&${reports} ${reports}>&-
trap : HUP QUIT
trap 'echo interrupted >&2' INT
report() { echo "status $?" >&2; read -r TXCO__LINE <&2 || exit; fg >/dev/null; report; }
"$@"
report`;

/**
 * A shell with job control leads the session, and the program is its job, so that it stops as it would under the
 * caller's shell. Node can neither make a process group nor see a child stop.
 */
export async function startUnderShell(options: JobOptions, terminal: string): Promise<Job> {
  const [reports, stderr] = freeDescriptors(options.stdio);
  if (reports === undefined || stderr === undefined) return startAsLeader(options, terminal);
  const stdio = Object.assign([...options.stdio], { [reports]: "pipe", [stderr]: options.stdio[2] });
  // bash looks for its terminal on stderr.
  const entry = `exec /bin/sh -m -c "$0" txco "$@" 2<>${quote(terminal)}`;
  const under = ["/bin/sh", "-c", entry, jobShell(reports)];
  const prelude = ['echo "pid $$" >&2', `exec 2>&${stderr} ${stderr}>&-`, ...(options.prelude ?? [])];
  return watch(spawnExact({ ...options, stdio, under, prelude, detached: true }), reports);
}

async function watch(shell: ChildProcess, reports: number): Promise<Job> {
  const exit = once(shell, "exit").then(endingOf);
  if (shell.pid === undefined) return failureOf(exit);
  const line = (shell.stdio[reports] as Duplex).on("error", () => line.destroy());
  const lines = process.getBuiltinModule("node:readline").createInterface({ input: line })[Symbol.asyncIterator]();

  /** The number in the next report of that name, and whether the shell said anything else first. */
  const next = async (name: string): Promise<{ number: number; remarked: boolean } | undefined> => {
    for (let remarked = false; ; remarked = true) {
      const { done, value } = await lines.next().catch(() => ({ done: true, value: "" }));
      if (done) return undefined;
      if (value.startsWith(`${name} `)) return { number: Number(value.slice(name.length)), remarked };
    }
  };

  const pid = (await next("pid"))?.number;
  if (pid === undefined) return failureOf(exit);
  const ended: Job["ended"] = async (whileStopped) => {
    for (let status = await next("status"); status !== undefined; status = await next("status")) {
      const signal = signalOf(status.number - 128);
      if (signal === undefined || !exists(pid)) {
        line.end();
        await exit;
        // `exit 143` has the same status as SIGTERM. A shell remarks on a death by any signal but SIGPIPE.
        return { exitCode: status.number, signal: status.remarked || signal === "SIGPIPE" ? signal : undefined };
      }
      await whileStopped(signal);
      line.write("\n");
    }
    // The shell was killed, and nothing would watch the program.
    if (exists(pid)) signalGroup(pid, "SIGKILL");
    // bash exits without a word when SIGINT ends its job.
    return endingOf([null, (await exit).signal ?? "SIGINT"]);
  };
  return { pid, session: shell.pid, ended };
}

function signalOf(number: number): NodeJS.Signals | undefined {
  return Object.entries(constants.signals).find(([, each]) => each === number)?.[0] as NodeJS.Signals | undefined;
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

export function signalGroup(group: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-group, signal);
  } catch {
    // The program has just ended, and its exit is on the way.
  }
}
