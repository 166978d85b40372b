import { type Cell, csvLines } from "../../system/csv.js";
import { terminalText } from "../../system/terminal-text.js";
import { batches } from "./batches.js";
import { CliError } from "./errors.js";

export type Format = "table" | "json" | "jsonl" | "csv";

export interface Column<T> {
  header: string;
  value: (item: T) => Cell;
}

/** How one format prints a list. `start` goes out with the first items, so an early failure prints nothing. */
interface Layout<T> {
  start?: string;
  items(batch: T[], printed: number): string;
  end?(count: number): string;
}

/** A longer cell is printed whole, but does not widen the other rows. */
const paddedCharactersMax = 64;
const progressIntervalMs = 100;

/** Prints items as they come and no faster than the reader takes them. Stops quietly when the reader has gone. */
export async function printList<T>(
  items: Iterable<T> | AsyncIterable<T>,
  columns: Column<T>[],
  options: { format: Format; empty: string },
): Promise<void> {
  const layout = layoutOf(options.format, columns, options.empty);
  let count = 0;
  const start = (): string => (count === 0 ? (layout.start ?? "") : "");
  for await (const batch of batches(items)) {
    if (!(await write(start() + layout.items(batch, count)))) return;
    count += batch.length;
  }
  await write(start() + (layout.end?.(count) ?? ""));
}

function layoutOf<T>(format: Format, columns: Column<T>[], empty: string): Layout<T> {
  const headers = columns.map((column) => column.header);
  const cells = (item: T): Cell[] => columns.map((column) => column.value(item));
  switch (format) {
    case "json":
      return {
        start: '{"items":[',
        items: (batch, printed) => `${printed === 0 ? "" : ","}\n${batch.map(jsonText).join(",\n")}`,
        end: (count) => `${count === 0 ? "" : "\n"}],"count":${count}}\n`,
      };
    case "jsonl":
      return { items: (batch) => batch.map((item) => `${jsonText(item)}\n`).join("") };
    case "csv": {
      const shown = (cell: Cell): Cell =>
        process.stdout.isTTY && typeof cell === "string" ? terminalText(cell) : cell;
      return { start: csvLines([headers]), items: (batch) => csvLines(batch.map((item) => cells(item).map(shown))) };
    }
    case "table": {
      const widths: number[] = [];
      return {
        items: (batch, printed) => aligned([...(printed === 0 ? [headers] : []), ...batch.map(cells)], widths),
        end: (count) => (count === 0 && empty !== "" ? `${terminalText(empty)}\n` : ""),
      };
    }
  }
}

/** Prints aligned names and values, nested names joined by dots, or with `json` the record as it is. */
export function printRecord(record: object, json: boolean): void {
  if (json) printJson(record);
  else printText(aligned(fields(record, ""), []));
}

export function printJson(value: unknown): void {
  printText(`${jsonText(value)}\n`);
}

function printText(text: string): void {
  write(text).catch(report);
}

function report({ message, exitCode }: CliError): void {
  process.stderr.write(`txco: ${message}\n`);
  process.exitCode = exitCode;
}

const reported = new WeakSet<Error>();

function outputFailed(error: Error): CliError {
  reported.add(error);
  return new CliError("output_failed", `the output is incomplete: writing it failed (${error.message})`);
}

/** Prints one line of text that may be a user's. Answers false if the reader has gone. */
export function printLine(text: string): Promise<boolean> {
  return write(`${terminalText(text)}\n`);
}

function fields(record: object, prefix: string): Cell[][] {
  const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;
  return Object.entries(record).flatMap(([name, value]: [string, unknown]): Cell[][] => {
    if (value === undefined) return [];
    if (!isObject(value)) return [[prefix + name, String(value ?? "")]];
    if (Array.isArray(value) && !value.some(isObject)) return [[prefix + name, value.join(", ")]];
    return Object.keys(value).length === 0 ? [[prefix + name, ""]] : fields(value, `${prefix}${name}.`);
  });
}

/** Pads rows into columns. `widths` carries over between calls, and only grows. */
function aligned(rows: Cell[][], widths: number[]): string {
  const texts = rows.map((row) => row.map((cell) => terminalText(String(cell ?? "")) || "-"));
  for (const row of texts) {
    row.forEach((text, column) => {
      widths[column] = Math.max(widths[column] ?? 0, Math.min(text.length, paddedCharactersMax));
    });
  }
  const line = (row: string[]): string =>
    row.map((text, column) => (column === row.length - 1 ? text : text.padEnd(widths[column] ?? 0))).join("  ");
  return texts.map((row) => `${line(row)}\n`).join("");
}

/** The escapes of `terminalText` are JSON's own, so a parser reads the same value and a terminal obeys none of it. */
function jsonText(value: unknown): string {
  return terminalText(JSON.stringify(value));
}

/** Resolves once the text is taken: false if the reader has gone, as `head` does. */
export function write(text: string): Promise<boolean> {
  survive(process.stdout);
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error?: NodeJS.ErrnoException | null) => {
      if (!error || error.code === "EPIPE") resolve(!error);
      else reject(outputFailed(error));
    });
  });
}

function ignore(): void {}

/** A stream with no listener for its errors ends the process, in the middle of its work and with a stack trace. */
export function survive(stream: NodeJS.WriteStream): NodeJS.WriteStream {
  return stream.listeners("error").includes(ignore) ? stream : stream.on("error", ignore);
}

/**
 * Node makes a pipe non-blocking once its stream is touched, and the other programs that write to it then fail when it
 * is full. A run leaves stdout's stream alone, but closing any socket touches stderr's.
 */
export function keepPipesBlocking(): void {
  (process.stderr as { _handle?: { setBlocking?(on: boolean): void } })._handle?.setBlocking?.(true);
}

/** Lets a command finish after its reader has gone. Output that is lost in any other way makes it fail. */
export function outliveReaders(): void {
  survive(process.stderr);
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE" && !reported.has(error)) report(outputFailed(error));
  });
}

/** Shows how far long work has come, on one line of stderr, and only when that is a terminal. */
export function progress(label: string): { update(done: number, total?: number): void; end(): void } {
  const clearLine = "\r\u001b[K";
  let shownAt: number | undefined;
  return {
    update(done: number, total?: number): void {
      if (!process.stderr.isTTY) return;
      if (shownAt !== undefined && performance.now() - shownAt < progressIntervalMs) return;
      shownAt = performance.now();
      const share = total ? ` of ${total.toLocaleString("en")} (${Math.floor((100 * done) / total)}%)` : "";
      process.stderr.write(`${clearLine}${terminalText(label)}: ${done.toLocaleString("en")}${share}`);
    },
    end(): void {
      if (shownAt !== undefined) process.stderr.write(clearLine);
      shownAt = undefined;
    },
  };
}
