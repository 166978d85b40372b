import { type Logger, pino } from "pino";

/** While the log cannot be written, lines past this many bytes are dropped. */
const unwrittenBytesMax = 1024 * 1024;
const flushAfterMs = 100;

// Buffered, so that a log line is not a system call on every release.
const destination = pino.destination({
  dest: process.stderr.fd,
  sync: true,
  minLength: 8192,
  maxLength: unwrittenBytesMax,
});
// The ledger is the record, so a log on a full disk must not stop the node.
destination.on("error", () => {});
process.once("exit", () => destination.flush());

let isFlushDue = false;

function flush(): void {
  isFlushDue = false;
  destination.flush();
}

/** The timer runs only after a line, so that it never wakes an idle node. */
function write(line: string): void {
  destination.write(line);
  if (!isFlushDue) setTimeout(flush, flushAfterMs).unref();
  isFlushDue = true;
}

export function createLog(level: string): Logger {
  return pino({ level, base: null }, { write });
}
