import type { ResourceLimits } from "node:worker_threads";
import { fromThread } from "../../system/thread.js";
import { smallHeap } from "../heaps.js";
import { ProofFailure } from "./failure.js";

/** `fromThread` for a check of files, which nothing cancels. A ProofFailure arrives with its fields, and gets its class back. */
export async function* fromOfflineThread<Item>(
  module: string,
  input: unknown,
  resourceLimits: ResourceLimits = smallHeap,
): AsyncGenerator<Item> {
  try {
    yield* fromThread<Item>(module, input, new AbortController().signal, resourceLimits);
  } catch (error) {
    const { problem, position } = error as Partial<ProofFailure>;
    throw problem === undefined ? error : new ProofFailure(problem, position);
  }
}
