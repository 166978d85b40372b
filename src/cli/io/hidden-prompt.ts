import { terminalText } from "../../system/terminal-text.js";
import { CliError, Interrupted } from "./errors.js";

/** How long input must pause after Enter. A terminal that does not mark pastes sends their other lines sooner. */
const settleMs = 250;

const markPastes = { on: "\u001b[?2004h", off: "\u001b[?2004l" };
const pasteStart = "\u001b[200~";
const pasteEnd = "\u001b[201~";
const keys = { interrupt: "\u0003", endOfInput: "\u0004", eraseLine: "\u0015", erase: ["\b", "\u007f"] };

/** Asks on the terminal with echo off. Keeps at most one byte past `bytesMax`, so the caller can refuse the value. */
export async function promptHidden(prompt: string, bytesMax: number): Promise<Buffer> {
  const { stdin, stderr } = process;
  const entry = new Entry(bytesMax);
  // Echo goes off before the prompt shows, since a script answers at once.
  stdin.setRawMode(true);
  stderr.write(`${stderr.isTTY ? markPastes.on : ""}${terminalText(prompt)}`);
  try {
    await readUntilSettled(entry);
  } finally {
    stdin.setRawMode(false);
    stderr.write(`${stderr.isTTY ? markPastes.off : ""}\n`);
  }
  return entry.value();
}

/** Reads on past Enter, so that the rest of a paste is seen here and never run by the shell. */
function readUntilSettled(entry: Entry): Promise<void> {
  const { stdin } = process;
  return new Promise((resolve) => {
    let timer: NodeJS.Timeout | undefined;
    const finish = (): void => {
      clearTimeout(timer);
      stdin.off("data", take).off("end", hangUp).off("error", hangUp).pause();
      resolve();
    };
    const hangUp = (): void => {
      entry.cancel();
      finish();
    };
    const take = (chunk: Buffer): void => {
      clearTimeout(timer);
      entry.add(chunk);
      if (entry.state === "cancelled") finish();
      else if (entry.state !== "typing") timer = setTimeout(finish, settleMs);
    };
    stdin.on("data", take).on("end", hangUp).on("error", hangUp).resume();
  });
}

/** What has been typed and pasted so far. Each character here stands for one byte, so no byte is altered. */
class Entry {
  state: "typing" | "entered" | "overran" | "cancelled" = "typing";
  readonly #bytesMax: number;
  #bytes: string[] = [];
  #marker = "";
  #pasting = false;
  #previous = "";

  constructor(bytesMax: number) {
    this.#bytesMax = bytesMax;
  }

  add(chunk: Buffer): void {
    for (const byte of chunk.toString("latin1")) {
      this.#marker += byte;
      if (this.#marker === pasteStart || this.#marker === pasteEnd) this.#pasting = this.#marker === pasteStart;
      else if (pasteStart.startsWith(this.#marker) || pasteEnd.startsWith(this.#marker)) continue;
      else for (const key of this.#marker) this.#press(key);
      this.#marker = "";
    }
  }

  cancel(): void {
    this.state = "cancelled";
  }

  value(): Buffer {
    if (this.state === "cancelled")
      throw new Interrupted("SIGINT", "cancelled before a value was entered", "cancelled");
    if (this.state === "overran") {
      throw new CliError(
        "invalid_arg",
        "the value has several lines, and may not have come whole; use --file or a pipe",
      );
    }
    if (this.#bytes.some((byte) => byte < " " && byte !== "\n" && byte !== "\t")) {
      throw new CliError("invalid_arg", "the value holds an arrow or control key; enter it again, or use --file");
    }
    return Buffer.from(this.#bytes.join(""), "latin1");
  }

  #press(key: string): void {
    const endsLine = key === "\r" || key === "\n";
    const completesCrlf = key === "\n" && this.#previous === "\r";
    this.#previous = key;
    if (completesCrlf || this.state === "cancelled") return;
    if (key === keys.interrupt) this.cancel();
    else if (this.state !== "typing") this.state = endsLine || key === keys.endOfInput ? this.state : "overran";
    else if (this.#pasting) this.#append(endsLine ? "\n" : key);
    else if (endsLine || key === keys.endOfInput) this.state = "entered";
    else if (key === keys.eraseLine) this.#bytes = [];
    else if (keys.erase.includes(key)) this.#eraseCharacter();
    else this.#append(key);
  }

  #append(byte: string): void {
    if (this.#bytes.length <= this.#bytesMax) this.#bytes.push(byte);
  }

  #eraseCharacter(): void {
    // Past the limit, bytes were dropped: erasing back under it would pass off a cut value as whole.
    if (this.#bytes.length > this.#bytesMax) return;
    while (/[\x80-\xbf]/.test(this.#bytes.pop() ?? ""));
  }
}
