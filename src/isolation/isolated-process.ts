import type { ChildProcess } from "node:child_process";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import type { Duplex, Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import * as z from "zod";
import { VariableError } from "../sandbox-cli/shell.js";
import { killIfOrphaned } from "../system/orphan-guard.js";
import { packageFile } from "../system/package-file.js";
import { parseJsonAs } from "../system/parse-json.js";
import { type Bubblewrap, startBubblewrap } from "./bubblewrap.js";
import { bubblewrapFailed } from "./errors.js";
import { pidNamespaceOf, pidOutside } from "./pids.js";
import { type Encoded, type Order, programDescriptors, type Report } from "./protocol.js";
import type { Provisions } from "./provisions.js";
import type { Additions, View } from "./view.js";

const infoDescriptor = 6;
const reportBytesMax = 1024 * 1024;
const supervisor = fileURLToPath(packageFile("dist/bundle/supervisor.cjs"));

// The work can tamper with its supervisor, so a report is outside input.
const signal = z.enum(Object.keys(constants.signals) as NodeJS.Signals[]);
const report: z.ZodType<Report> = z.discriminatedUnion("event", [
  z.object({ event: z.literal("ready") }),
  z.object({ event: z.literal("started"), pid: z.int(), session: z.int() }),
  z.object({ event: z.literal("failed"), code: z.string(), message: z.string() }),
  z.object({ event: z.literal("stopped"), signal }),
  z.object({ event: z.literal("ended"), exitCode: z.int().min(0).max(255), signal: signal.optional() }),
]);
const info = z.object({ "child-pid": z.int().min(2) });

export interface IsolatedOptions extends Pick<Additions, "terminal"> {
  readonly order: Omit<Order, "exactEnv" | "files" | "bridge">;
  readonly exactEnv: ReadonlyMap<string, Buffer>;
  readonly provisions: Provisions;
  /** The program's stdin, stdout and stderr. */
  readonly stdio: readonly (number | "pipe" | "ignore")[];
}

export interface IsolatedEnding {
  readonly exitCode: number;
  readonly signal?: NodeJS.Signals | undefined;
}

function encoded(values: ReadonlyMap<string, Buffer>): Encoded {
  return [...values].map(([name, bytes]) => [name, bytes.toString("base64")]);
}

/** One program under bubblewrap, with all that it starts. */
export class IsolatedProcess {
  readonly #bubblewrap: Bubblewrap;
  readonly #reports: AsyncIterator<string>;
  readonly #order: Order;
  /** The first process inside. Its death is the death of them all. */
  #init: number | undefined;
  #guard: ChildProcess | undefined;
  /** New bytes for files, which wait here until the supervisor takes any. */
  #rewrites: string | undefined = "";

  /** By the time that this returns, the descriptors in `stdio` have been passed on. */
  constructor(view: View, { order, exactEnv, stdio, provisions, terminal }: IsolatedOptions) {
    const { shared, files, bridge } = provisions;
    this.#order = { ...order, bridge, exactEnv: encoded(exactEnv), files: encoded(files) };
    this.#bubblewrap = startBubblewrap(view, {
      shared,
      terminal,
      options: ["--info-fd", String(infoDescriptor)],
      command: [process.execPath, supervisor],
      descriptors: [...programDescriptors.map((_, index) => stdio[index] ?? "ignore"), "pipe"],
    });
    const [orders, reports] = [this.#pipe(0), this.#pipe(1)];
    orders.on("error", () => orders.destroy());
    provisions.rewrite = (path, bytes) => {
      const line = `${JSON.stringify(encoded(new Map([[path, bytes]])))}\n`;
      if (this.#rewrites === undefined) orders.write(line);
      else this.#rewrites += line;
    };
    let reported = 0;
    reports.on("data", (chunk: Buffer) => {
      reported += chunk.length;
      if (reported > reportBytesMax) this.kill();
    });
    this.#reports = createInterface({ input: reports })[Symbol.asyncIterator]();
  }

  /** This end of the program's stdin, stdout or stderr, if that is a pipe. */
  stream(descriptor: 0 | 1 | 2): Duplex {
    return this.#pipe(programDescriptors[descriptor]);
  }

  /** Starts the program, and answers its pid and session as this machine numbers them. Throws as `spawnExact` fails. */
  async start(): Promise<{ pid: number; session: number }> {
    this.#init = parseJsonAs(info, await text(this.#pipe(infoDescriptor) as Readable).catch(() => ""))?.["child-pid"];
    if (this.#init !== undefined) {
      // bubblewrap's own tie to this process is kept by a process inside, which the work could tamper with.
      this.#guard = killIfOrphaned(this.#init);
      this.#pipe(0).write(`${JSON.stringify(this.#order)}\n`);
    }
    if (this.#init === undefined || (await this.#next())?.event !== "ready") throw bubblewrapFailed(await this.#end());

    const first = await this.#next();
    if (first?.event !== "failed") return this.#release(first);
    await this.#end();
    const { code, message } = first;
    if (code === "nul" || code === "bad_name" || code === "too_large") throw new VariableError(code, message);
    throw Object.assign(new Error(message), { code });
  }

  /** Resolves once the program has ended, and nothing that it started is left. */
  async ended(whileStopped?: (signal: NodeJS.Signals) => Promise<void>): Promise<IsolatedEnding> {
    let last = await this.#next();
    for (; last?.event === "stopped"; last = await this.#next()) {
      await whileStopped?.(last.signal);
      this.#pipe(0).write("\n");
    }
    await this.#end();
    return last?.event === "ended" ? last : { exitCode: 128 + constants.signals.SIGKILL, signal: "SIGKILL" };
  }

  kill(): void {
    const init = this.#init;
    this.#init = undefined;
    try {
      if (init !== undefined) process.kill(init, "SIGKILL");
    } catch {
      // It has ended by itself.
    }
  }

  /** The program may have run by now, and even have killed its supervisor. bubblewrap then stands in for it. */
  #release(report: Report | undefined): { pid: number; session: number } {
    const started = report?.event === "started" ? report : undefined;
    const session = (started && this.#pidOutside(started.session)) ?? (this.#bubblewrap.child.pid as number);
    const pid = started && started.pid !== started.session ? this.#pidOutside(started.pid) : undefined;
    this.#pipe(0).write(`\n${this.#rewrites}`);
    this.#rewrites = undefined;
    return { pid: pid ?? session, session };
  }

  /** bubblewrap ends after the first process inside, and the system ends that one after all the others. */
  async #end(): Promise<string> {
    this.kill();
    this.#pipe(0).destroy();
    const { said } = await this.#bubblewrap.ended;
    this.#guard?.kill("SIGKILL");
    return said;
  }

  #pipe(descriptor: number): Duplex {
    return this.#bubblewrap.child.stdio[descriptor] as Duplex;
  }

  async #next(): Promise<Report | undefined> {
    const { done, value } = await this.#reports.next().catch(() => ({ done: true, value: "" }));
    return done ? undefined : parseJsonAs(report, value);
  }

  #pidOutside(inside: number): number | undefined {
    const namespace = this.#init === undefined ? undefined : pidNamespaceOf(this.#init);
    return namespace === undefined ? undefined : pidOutside(namespace, inside);
  }
}
