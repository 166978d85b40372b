import { execFileSync } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, rmSync, write } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Readable, Writable } from "node:stream";
import type { Masker, MaskingStream } from "../../masking/index.js";

/** How long output is read after the program has ended, if something that it started still holds the pipe. */
const lingerMs = 500;
const writeRetryMs = 2;
const sinkBytesMax = 256 * 1024;

/** `process.stdout` would make a pipe non-blocking for every program that shares it, and block on a terminal. */
export function sinkOf(descriptor: number): Writable {
  const writeAll = (bytes: Buffer, done: (error?: Error) => void): void => {
    write(descriptor, bytes, (error, written) => {
      if (error?.code === "EAGAIN") setTimeout(writeAll, writeRetryMs, bytes, done);
      else if (error !== null) done(error);
      else if (written < bytes.length) writeAll(bytes.subarray(written), done);
      else done();
    });
  };
  return new Writable({
    highWaterMark: sinkBytesMax,
    write: (chunk: Buffer, _encoding, done) => (chunk.length === 0 ? done() : writeAll(chunk, done)),
    writev: (chunks, done) => writeAll(Buffer.concat(chunks.map(({ chunk }) => chunk)), done),
  });
}

export type Masking = Pick<MaskingStream, "write" | "end">;

/** Copies one source of a child's output to `sink`, masked, and no faster than `sink` takes it. */
export class MaskedCopy {
  private childRuns = true;
  private failure: NodeJS.ErrnoException | undefined;

  constructor(
    private readonly source: Readable,
    private readonly sink: Writable,
    private readonly masking: Masking,
  ) {
    source.on("data", (chunk: Buffer) => this.write(chunk)).on("error", () => source.destroy());
    sink.on("drain", () => source.resume());
    // Closing the source gives the program the SIGPIPE that it would have had from the sink itself.
    sink.on("error", (error) => {
      this.failure ??= error;
      source.destroy();
    });
  }

  write(chunk: Buffer): void {
    const shown = this.masking.write(chunk);
    if (shown.length > 0 && !this.sink.write(shown) && this.childRuns) this.source.pause();
  }

  /** Call once the child has ended. What it left in the pipe is little, so it is read without waiting for the sink. */
  async readToEnd(): Promise<void> {
    this.childRuns = false;
    if (this.source.destroyed) return;
    await new Promise<void>((resolve) => {
      // The immediate allows one more read when the timer fires late on a busy machine.
      const timer = setTimeout(() => setImmediate(resolve), lingerMs);
      this.source.resume().once("close", () => {
        clearTimeout(timer);
        resolve();
      });
    });
  }

  /** Resolves once the sink has taken all that was shown so far. */
  written(): Promise<unknown> {
    return new Promise((resolve) => this.sink.write(Buffer.alloc(0), resolve));
  }

  /** Writes what was held back and waits for the sink. Answers the error, if output was lost. */
  async close(): Promise<Error | undefined> {
    this.source.destroy();
    this.failure ??= await new Promise<Error | undefined>((resolve) => {
      this.sink.write(this.masking.end(), (error) => resolve(error ?? undefined));
    });
    // A reader that has seen enough, such as `head`, is no failure.
    return this.failure?.code === "EPIPE" ? undefined : this.failure;
  }
}

/** One way for a child's output to reach this process's own. */
export interface Channel {
  /** The descriptor to give the child. */
  childEnd: number;
  /** Call once the child has ended. Answers the error, if output was lost. */
  finish(): Promise<Error | undefined>;
}

/** A true pipe to each of these descriptors. Node's own are sockets, on which `echo >/dev/stderr` fails. */
export function openPipes(descriptors: readonly number[], masker: Masker): Map<number, Channel> {
  if (descriptors.length === 0) return new Map();
  const folder = mkdtempSync(join(tmpdir(), "txco-pipe-"));
  const pathOf = (descriptor: number): string => join(folder, `${descriptor}`);
  try {
    const PATH = ["/usr/bin:/bin", process.env.PATH].filter(Boolean).join(":");
    execFileSync("mkfifo", descriptors.map(pathOf), { env: { PATH } });
    return new Map(
      descriptors.map((descriptor) => [descriptor, channelThrough(pathOf(descriptor), descriptor, masker)]),
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function channelThrough(fifo: string, descriptor: number, masker: Masker): Channel {
  const fd = openSync(fifo, constants.O_RDONLY | constants.O_NONBLOCK);
  const childEnd = openSync(fifo, constants.O_WRONLY);
  const copy = new MaskedCopy(new Socket({ fd, readable: true, writable: false }), sinkOf(descriptor), masker.stream());
  const finish = async (): Promise<Error | undefined> => {
    closeSync(childEnd);
    await copy.readToEnd();
    return copy.close();
  };
  return { childEnd, finish };
}
