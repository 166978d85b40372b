import { closeSync, fstatSync, lstatSync, openSync, statSync } from "node:fs";
import { devNull } from "node:os";
import { isatty } from "node:tty";
import type { Masker } from "../../masking/index.js";
import { caller } from "../io/caller.js";
import { Keyboard } from "./keyboard.js";
import { type Channel, openPipes } from "./output.js";
import { Terminal } from "./terminal.js";

export type Stdio = (number | "ignore" | "pipe")[];

/** The descriptors that a program gets in place of its caller's. */
export class Streams {
  readonly terminal: Terminal | undefined;
  readonly #stdout: Channel;
  readonly #stderr: Channel;

  constructor(masker: Masker) {
    this.terminal = openTerminal(masker);
    // After `2>&1`, one pipe keeps the two streams in the order they were written.
    const outputs = sameFile(1, 2) ? [1] : [1, 2];
    const pipes = openPipes(
      outputs.filter((descriptor) => !(this.terminal && isatty(descriptor))),
      masker,
    );
    const channelOf = (descriptor: number): Channel => pipes.get(descriptor) ?? (this.terminal as Terminal);
    this.#stdout = channelOf(1);
    this.#stderr = outputs.includes(2) ? channelOf(2) : this.#stdout;
  }

  /** Calls `start` with them. The caller's other descriptors are then the program's alone, to close when it likes. */
  handOver<Started>(start: (stdio: Stdio) => Started): Started {
    const { terminal } = this;
    const stdio: Stdio = [terminal && isatty(0) ? terminal.childEnd : 0, this.#stdout.childEnd, this.#stderr.childEnd];
    for (const descriptor of caller.descriptors) stdio[descriptor] = this.#maskedInstead(descriptor) ?? descriptor;
    const nothing = openSync(devNull, "r");
    if (terminal) stdio[terminal.master] = nothing;
    try {
      return start(Array.from(stdio, (entry) => entry ?? "ignore"));
    } finally {
      for (const descriptor of [nothing, ...caller.descriptors]) closeSync(descriptor);
    }
  }

  /** Call once the program has ended. Answers the error, if output was lost. */
  async finish(): Promise<Error | undefined> {
    const channels = new Set([this.#stdout, this.#stderr, this.terminal]);
    return (await Promise.all([...channels].map((channel) => channel?.finish()))).find(Boolean);
  }

  /** After `3>&1`, descriptor 3 must not be a way around the masking. */
  #maskedInstead(descriptor: number): number | undefined {
    if (this.terminal?.standsFor(descriptor)) return this.terminal.childEnd;
    const readOnly = (lstatSync(`/dev/fd/${descriptor}`).mode & 0o200) === 0;
    if (readOnly || fstatSync(descriptor).rdev === statSync(devNull).rdev) return undefined;
    if (sameFile(descriptor, 1)) return this.#stdout.childEnd;
    return sameFile(descriptor, 2) ? this.#stderr.childEnd : undefined;
  }
}

function sameFile(one: number, other: number): boolean {
  const [first, second] = [fstatSync(one), fstatSync(other)];
  return first.ino !== 0 && first.ino === second.ino && first.dev === second.dev;
}

function openTerminal(masker: Masker): Terminal | undefined {
  const keyboard = Keyboard.find();
  const visible = [0, 1, 2].some(isatty);
  try {
    return visible || keyboard !== undefined ? new Terminal(masker, keyboard) : undefined;
  } catch (error) {
    const cause = String(error).split("\n", 1)[0];
    const message = `txco run: the program gets pipes, not a terminal (${cause}). Try \`npm rebuild node-pty\`.`;
    if (visible) console.error(message);
    return undefined;
  }
}
