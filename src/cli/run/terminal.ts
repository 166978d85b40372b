import { spawnSync } from "node:child_process";
import { closeSync, constants, existsSync, openSync, readFileSync, readSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import { isatty, ReadStream, WriteStream } from "node:tty";
import type { Masker } from "../../masking/index.js";
import { type Channel, MaskedCopy } from "./output.js";

/** More than a terminal buffers, so that all the program wrote is read, and an endless writer is not. */
const leftoverBytesMax = 1024 * 1024;
const typingRetryMs = 10;

/**
 * node-pty's `spawn` ties all three streams to the terminal and takes only UTF-8 variables, so this uses the
 * binding under it. That is why package.json pins its exact version.
 */
interface PtyBinding {
  open(columns: number, rows: number): { master: number; slave: number; pty: string };
  resize(master: number, columns: number, rows: number): void;
}

/** A terminal for the child, whose output is masked on its way to this process's own. */
export class Terminal implements Channel {
  readonly path: string;
  readonly childEnd: number;
  /** This process's end. It is not closed on exec, so the caller must keep it from the child. */
  readonly master: number;
  /** Whether keys are passed on. Otherwise Ctrl-C arrives here as a signal. */
  readonly hasKeyboard = isatty(0) && inForeground();
  private readonly binding: PtyBinding = createRequire(import.meta.url)("node-pty").native;
  private readonly screen = [process.stdout, process.stderr].find((stream) => stream.isTTY) ?? new WriteStream(0);
  private readonly source: ReadStream;
  private readonly copy: MaskedCopy;

  constructor(masker: Masker) {
    const { master, slave, pty } = this.binding.open(...windowSize());
    this.master = master;
    this.path = pty;
    // The binding's own descriptor is non-blocking, which programs do not expect.
    this.childEnd = openSync(pty, constants.O_RDWR | constants.O_NOCTTY);
    closeSync(slave);
    this.source = new ReadStream(master);
    this.copy = new MaskedCopy(this.source, this.screen, masker);
    if (this.hasKeyboard) {
      stty(this.childEnd, stty(0, "-g"));
      process.stdin
        .setRawMode(true)
        .on("data", this.type)
        .on("error", () => process.stdin.pause());
    }
    // Only one of the two terminals may turn LF into CRLF. In a pipeline, other programs need ours to.
    stty(this.hasKeyboard && isatty(1) ? 0 : this.childEnd, "-opost");
  }

  resize(): void {
    if (!this.source.destroyed) this.binding.resize(this.master, ...windowSize());
  }

  async finish(): Promise<Error | undefined> {
    this.readLeftover();
    const failure = await this.copy.close();
    closeSync(this.childEnd);
    if (this.hasKeyboard) process.stdin.off("data", this.type).pause().setRawMode(false);
    return failure;
  }

  /** A stream's write would block this process while the program is not reading, and so stall its output. */
  private readonly type = (keys: Buffer): void => {
    if (this.source.destroyed) return;
    const written = bytesMoved(() => writeSync(this.master, keys));
    if (written === keys.length) {
      process.stdin.resume();
    } else {
      process.stdin.pause();
      setTimeout(this.type, typingRetryMs, keys.subarray(written));
    }
  };

  /** A stream can take a hang-up for the end while output is still queued, so the rest is read directly. */
  private readLeftover(): void {
    if (this.source.destroyed) return;
    while (this.source.read() !== null);
    const leftover = Buffer.alloc(leftoverBytesMax);
    let length = 0;
    for (let read = 1; read > 0; length += read) {
      read = bytesMoved(() => readSync(this.master, leftover, length, leftover.length - length, null));
    }
    this.copy.write(leftover.subarray(0, length));
  }
}

/** A read or write of the terminal fails when it would block, or when the other end has gone. */
function bytesMoved(transfer: () => number): number {
  try {
    return transfer();
  } catch {
    return 0;
  }
}

function stty(terminal: number, setting: string): string {
  const { stdout } = spawnSync("/bin/stty", [setting], { stdio: [terminal, "pipe", "ignore"], encoding: "utf8" });
  return stdout?.trim() ?? "";
}

/** Node keeps track of the size only for stdout and stderr, and stdin may be the one terminal. */
function windowSize(): [columns: number, rows: number] {
  const [rows = 0, columns = 0] = stty([0, 1, 2].find(isatty) ?? 0, "size")
    .split(" ")
    .map(Number);
  return [columns, rows];
}

/** A background job that touched the keyboard would be stopped. Only Linux tells this cheaply. */
function inForeground(): boolean {
  if (!existsSync("/proc/self/stat")) return true;
  const stat = readFileSync("/proc/self/stat", "latin1");
  const [, , group, , , foregroundGroup] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return foregroundGroup === group || foregroundGroup === "-1";
}
