import { setTimeout as sleep } from "node:timers/promises";
import { isIgnored, raise } from "../io/signals.js";
import { type Job, signalGroup } from "./job.js";
import { leadsTerminal, watchStopped } from "./process-table.js";
import type { Terminal } from "./terminal.js";

const relayed = "SIGALRM SIGCONT SIGHUP SIGINT SIGQUIT SIGTERM SIGTSTP SIGUSR1 SIGUSR2 SIGWINCH".split(
  " ",
) as NodeJS.Signals[];
const stoppedCheckMs = 50;
/** As a target of `kill`: this process's group, which is the caller's job. */
const ownGroup = 0;

/** Makes the program and this process one job: a signal to either, and a stop of either, reaches the other. */
export class SignalRelay {
  readonly #terminal: Terminal | undefined;
  #job: Job | undefined;
  #heard = 0;
  readonly #early: NodeJS.Signals[] = [];
  /** Signals that this process sent to its own group, and that the program has had already. */
  readonly #echoes = new Set<NodeJS.Signals>();
  /** Who asked for the stop that is under way. A SIGCONT can overtake a signal before the program has stopped. */
  #stopAskedBy: "key" | "signal" | "overtaken" | undefined;

  constructor(terminal: Terminal | undefined) {
    this.#terminal = terminal;
    for (const signal of relayed) process.on(signal, this.#relay);
  }

  attach(job: Job): void {
    this.#job = job;
    this.#terminal?.serve({ ...job, onSignalKey: (signal) => this.#share(signal) });
    for (const signal of this.#early) this.#relay(signal);
  }

  close(): void {
    for (const signal of relayed) process.off(signal, this.#relay);
  }

  /** Stops the caller's job for as long as the program is to stay stopped. */
  async whileStopped(job: Job, signal: NodeJS.Signals): Promise<void> {
    if (signal === "SIGSTOP" && (await this.#continuedByOthers(job))) return;
    await this.#terminal?.pause();
    const askedBy = this.#stopAskedBy;
    this.#stopAskedBy = undefined;
    const wholeJob = askedBy !== "signal" && leadsTerminal(process.pid);
    if (askedBy !== "overtaken") raise("SIGTSTP", wholeJob ? ownGroup : process.pid);
    this.#terminal?.resize();
    this.#terminal?.resume();
  }

  /** A debugger or a throttle that stops the program alone will also continue it alone. */
  async #continuedByOthers(job: Job): Promise<boolean> {
    const hasRun = watchStopped(job.pid);
    const heard = this.#heard;
    while (this.#stopAskedBy === undefined) {
      // A stopped program could not act on a signal that was passed on.
      if (hasRun() || this.#heard > heard) return true;
      await sleep(stoppedCheckMs);
    }
    return false;
  }

  readonly #relay = (signal: NodeJS.Signals): void => {
    const job = this.#job;
    if (signal !== "SIGWINCH") this.#heard++;
    if (job === undefined) this.#early.push(signal);
    else if (signal === "SIGTSTP") this.#stop(job);
    else if (signal === "SIGCONT") this.#continue(job);
    else if (signal === "SIGWINCH") this.#resize(job);
    else if (!this.#echoes.delete(signal)) signalGroup(job.pid, signal);
  };

  #stop(job: Job): void {
    if (isIgnored("SIGTSTP")) return;
    if (job.pid === job.session) {
      signalGroup(job.pid, "SIGSTOP");
      raise("SIGTSTP");
      signalGroup(job.pid, "SIGCONT");
    } else {
      this.#stopAskedBy = "signal";
      signalGroup(job.pid, "SIGTSTP");
    }
  }

  /** A shell's job is continued by that shell, which first gives it the terminal back. */
  #continue(job: Job): void {
    if (job.pid === job.session) signalGroup(job.pid, "SIGCONT");
    else if (this.#stopAskedBy !== undefined) this.#stopAskedBy = "overtaken";
  }

  #resize(job: Job): void {
    this.#terminal?.resize();
    // A controlling terminal tells the program of its new size by itself.
    if (!this.#terminal?.hasKeyboard) signalGroup(job.pid, "SIGWINCH");
  }

  /** While this process holds the keyboard, its script and pipeline would not hear of Ctrl-C. */
  #share(signal: NodeJS.Signals): void {
    if (signal === "SIGTSTP") {
      this.#stopAskedBy = "key";
    } else if (leadsTerminal(process.pid)) {
      this.#echoes.add(signal);
      process.kill(ownGroup, signal);
    }
  }
}
