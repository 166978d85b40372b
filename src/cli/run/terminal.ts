import { closeSync, constants, fstatSync, openSync, readSync, statSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import { isatty, ReadStream } from "node:tty";
import type { Masker } from "../../masking/index.js";
import { inForeground, Keyboard, stty } from "./keyboard.js";
import { type Channel, MaskedCopy, sinkOf } from "./output.js";
import { hasOpenedTerminal, leadsTerminal, sessionLister, statusOf } from "./process-table.js";
import { withWholeSequences } from "./whole-sequences.js";

/** More than a terminal buffers, so that all the program wrote is read, and an endless writer is not. */
const leftoverBytesMax = 1024 * 1024;
/** No signal says that a running job was brought to the foreground, or that a program has opened its terminal. */
const keyboardCheckMs = 100;
const promptBytesMax = 512;

const signalKeys = [
  { byte: 0x03, setting: "intr = ^C", signal: "SIGINT" },
  { byte: 0x1c, setting: "quit = ^\\", signal: "SIGQUIT" },
  { byte: 0x1a, setting: "susp = ^Z", signal: "SIGTSTP" },
] as const;

/** The program on a terminal. */
export interface Occupant {
  readonly pid: number;
  readonly session: number;
  readonly terminalPath?: string;
  /** Called just before a typed key sends the program this signal. */
  onSignalKey(signal: NodeJS.Signals): void;
}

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
  private readonly binding: PtyBinding = createRequire(import.meta.url)("node-pty").native;
  /** The caller's terminal. */
  private readonly screen: number;
  private readonly keyboard: Keyboard | undefined;
  private readonly source: ReadStream;
  private readonly copy: MaskedCopy;
  private occupant: Occupant | undefined;
  private wantsKeys = (): boolean => isatty(0);
  private keyboardCheck: NodeJS.Timeout | undefined;

  /** `keyboard` is the descriptor that keys can be read from, if there is one. */
  constructor(masker: Masker, keyboard: number | undefined) {
    this.screen = [1, 2].find(isatty) ?? keyboard ?? 0;
    const { master, slave, pty } = this.binding.open(...this.windowSize());
    this.master = master;
    this.path = pty;
    // The binding's own descriptor is non-blocking, which programs do not expect.
    this.childEnd = openSync(pty, constants.O_RDWR | constants.O_NOCTTY);
    closeSync(slave);
    // The keyboard's echo has to be off before a prompt shows.
    this.source = new ReadStream(master).on("data", (chunk: Buffer) => mayBePrompt(chunk) && this.meetPrompt());
    this.copy = new MaskedCopy(this.source, sinkOf(this.screen), withWholeSequences(masker.stream()));

    const interactive = isatty(0) && inForeground();
    if (interactive) stty(this.childEnd, stty(0, "-g"));
    // Only one of the two terminals may turn LF into CRLF. In a pipeline, other programs need the caller's to.
    const rawOutput = interactive && isatty(1);
    if (!rawOutput) stty(this.childEnd, "-opost");
    this.keyboard = keyboard === undefined ? undefined : new Keyboard(keyboard, rawOutput, this.type);
    this.resume();
  }

  /** With no keys to give it, the program must not take this terminal as its own: a prompt would wait for ever. */
  get hasKeyboard(): boolean {
    return this.keyboard !== undefined;
  }

  /** With stdin redirected, keys are passed on only while something in the program's session asks for them. */
  serve(occupant: Occupant): void {
    this.occupant = occupant;
    if (isatty(0)) return;
    const { pid, session, terminalPath = this.path } = occupant;
    const members = sessionLister(session);
    const isProgram = (member: number): boolean => member === pid || member !== session;
    this.wantsKeys = () => members().some((member) => isProgram(member) && hasOpenedTerminal(member, terminalPath));
    this.checkKeyboard();
  }

  /** Whether one of the caller's descriptors is the terminal that this one stands in for. */
  standsFor(descriptor: number): boolean {
    if (!isatty(descriptor)) return false;
    const devices = [fstatSync(this.screen), statSync("/dev/tty")];
    return devices.some(({ rdev }) => rdev === fstatSync(descriptor).rdev);
  }

  resize(): void {
    if (!this.source.destroyed) this.binding.resize(this.master, ...this.windowSize());
  }

  /** Shows what the program has written, and gives the caller's terminal back until `resume`. */
  async pause(): Promise<void> {
    clearInterval(this.keyboardCheck);
    this.keyboardCheck = undefined;
    this.readLeftover();
    await this.copy.written();
    this.keyboard?.release();
  }

  resume(): void {
    this.keyboardCheck ??= setInterval(() => this.checkKeyboard(), keyboardCheckMs);
    this.checkKeyboard();
  }

  async finish(): Promise<Error | undefined> {
    clearInterval(this.keyboardCheck);
    this.keyboardCheck = undefined;
    this.readLeftover();
    const failure = await this.copy.close();
    closeSync(this.childEnd);
    this.keyboard?.release();
    return failure;
  }

  /** A prompt can arrive before the program's pid does. Until `serve` can tell, it is taken to want keys. */
  private meetPrompt(): void {
    if (this.occupant === undefined) this.wantsKeys = () => true;
    this.checkKeyboard();
  }

  private checkKeyboard(): void {
    if (this.keyboard === undefined || this.keyboardCheck === undefined) return;
    if (inForeground() && this.wantsKeys()) this.keyboard.take();
    else this.keyboard.release();
  }

  /** A stream's write would block this process while the program is not reading, and so stall its output. */
  private readonly type = (keys: Buffer): number => {
    if (this.source.destroyed) return keys.length;
    const signal = this.signalIn(keys);
    if (signal !== undefined) {
      // The signal may end the script around this process, and its shell then takes the terminal as it finds it.
      if (signal !== "SIGTSTP" && statusOf(process.pid)?.group !== process.pid) this.keyboard?.release();
      this.occupant?.onSignalKey(signal);
    }
    return bytesMoved(() => writeSync(this.master, keys));
  };

  /** A key is no signal to a program in raw mode, or to a shell that has given the terminal to a job of its own. */
  private signalIn(keys: Buffer): NodeJS.Signals | undefined {
    const key = signalKeys.find(({ byte }) => keys.includes(byte));
    if (key === undefined || this.occupant === undefined || !leadsTerminal(this.occupant.pid)) return undefined;
    const settings = stty(this.childEnd, "-a");
    return settings.includes(key.setting) && !settings.includes("-isig") ? key.signal : undefined;
  }

  private windowSize(): [columns: number, rows: number] {
    const [rows = 0, columns = 0] = stty(this.screen, "size").split(" ").map(Number);
    return [columns, rows];
  }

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

function mayBePrompt(chunk: Buffer): boolean {
  return chunk.length <= promptBytesMax && chunk.at(-1) !== 0x0a;
}
