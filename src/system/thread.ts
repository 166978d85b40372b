import { on, once } from "node:events";
import { basename } from "node:path";
import { type MessagePort, parentPort, type ResourceLimits, Worker, workerData } from "node:worker_threads";
import { packageFile } from "./package-file.js";

/** Long reads make much short-lived garbage, and V8's default room for it would be most of their memory. */
const youngMibMax = 12;

/** `module` ends in `-thread.js`, which makes it an entry of the bundle: a thread runs no TypeScript. */
export function startThread(module: string, workerData: unknown, resourceLimits: ResourceLimits): Worker {
  return new Worker(packageFile(`dist/bundle/${basename(module)}`), { workerData, resourceLimits, execArgv: [] });
}

/**
 * Runs a module in a thread of its own, and yields what it passes to `yieldToParent`. The thread keeps one item
 * ahead of the reader, and ends when the reader stops.
 */
export async function* fromThread<Item>(
  module: string,
  input: unknown,
  signal: AbortSignal,
  resourceLimits: ResourceLimits = { maxYoungGenerationSizeMb: youngMibMax },
): AsyncGenerator<Item> {
  signal.throwIfAborted();
  const thread = startThread(module, input, resourceLimits);
  try {
    for await (const [next] of on(thread, "message", { signal }) as AsyncIterable<[IteratorResult<Item>]>) {
      if (next.done) return;
      thread.postMessage("taken");
      yield next.value;
    }
  } finally {
    // Terminating a thread inside a native driver can end the whole process, so it is asked to stop.
    thread.on("error", () => undefined).postMessage("stop");
  }
}

/** The thread's side of `fromThread`. What the job throws loses its class, so yield the failures that you foresee. */
export async function yieldToParent<Input, Item>(job: (input: Input) => AsyncIterable<Item>): Promise<void> {
  const parent = parentPort as MessagePort;
  let reply: Promise<unknown[]> | undefined;
  for await (const value of job(workerData)) {
    if ((await reply)?.[0] === "stop") break;
    reply = once(parent, "message");
    parent.postMessage({ done: false, value });
  }
  parent.postMessage({ done: true });
}
