import { spawnSync } from "node:child_process";
import { openSync } from "node:fs";
import { isatty, ReadStream } from "node:tty";
import { statusOf } from "./process-table.js";

const typingRetryMs = 10;

export function stty(terminal: number, ...settings: string[]): string {
  const { stdout } = spawnSync("/bin/stty", settings, { stdio: [terminal, "pipe", "ignore"], encoding: "utf8" });
  return stdout?.trim() ?? "";
}

/** A background job that touched the keyboard would be stopped. Only Linux tells this cheaply. */
export function inForeground(): boolean {
  const status = statusOf(process.pid);
  return status === undefined || [status.group, -1].includes(status.foregroundGroup);
}

function ignore(): void {}

/** The caller's keyboard, as stdin or else as its controlling terminal. Others share it, so it is held only at need. */
export class Keyboard {
  /** Undefined while the keyboard is not held. */
  private savedSettings: string | undefined;
  private keys: ReadStream | undefined;
  private backedUp = false;

  static find(): number | undefined {
    if (isatty(0)) return 0;
    try {
      return (statusOf(process.pid)?.foregroundGroup ?? -1) === -1 ? undefined : openSync("/dev/tty", "r+");
    } catch {
      return undefined;
    }
  }

  /** `type` answers how many of the keys it took. `rawOutput` also stops the terminal from turning LF into CRLF. */
  constructor(
    private readonly descriptor: number,
    private readonly rawOutput: boolean,
    private readonly type: (keys: Buffer) => number,
  ) {}

  take(): void {
    if (this.savedSettings !== undefined) return;
    this.savedSettings = stty(this.descriptor, "-g");
    stty(this.descriptor, "raw", "-echo", "-iexten", ...(this.rawOutput ? [] : ["opost"]));
    this.keys = this.descriptor === 0 ? process.stdin : new ReadStream(openSync("/dev/tty", "r"));
    this.keys.on("data", this.pass).on("error", ignore);
    this.readIfWanted();
  }

  release(): void {
    if (this.savedSettings === undefined) return;
    // From the background, the settings are another job's.
    if (inForeground()) stty(this.descriptor, this.savedSettings);
    this.savedSettings = undefined;
    this.keys?.off("data", this.pass).off("error", ignore).pause();
    // Only Node's own stdin stops reading as soon as it is paused.
    if (this.descriptor !== 0) this.keys?.destroy();
    this.keys = undefined;
  }

  private readonly pass = (keys: Buffer): void => {
    const rest = keys.subarray(this.type(keys));
    this.backedUp = rest.length > 0;
    if (this.backedUp) setTimeout(this.pass, typingRetryMs, rest);
    this.readIfWanted();
  };

  private readIfWanted(): void {
    if (this.backedUp) this.keys?.pause();
    else this.keys?.resume();
  }
}
