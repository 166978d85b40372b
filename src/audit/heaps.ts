import type { ResourceLimits } from "node:worker_threads";

/**
 * For a thread that walks a history. A larger nursery costs memory and gains little speed. The old limit is far above
 * what a walk holds; it is there because V8 lets garbage pile up in proportion to it.
 */
export const walkHeap: ResourceLimits = { maxYoungGenerationSizeMb: 24, maxOldGenerationSizeMb: 512 };

/** For the thread that indexes. A feed's batch must be garbage before its nursery fills. */
export const indexHeap: ResourceLimits = { maxYoungGenerationSizeMb: 24, maxOldGenerationSizeMb: 500 };

/** For a thread that verifies. Left to itself, V8 would take twice the memory. */
export const smallHeap: ResourceLimits = { maxYoungGenerationSizeMb: 6, maxOldGenerationSizeMb: 500 };

/** A page this small is garbage before that nursery fills, so the heap does not grow. */
export const eventsPerRead = 400;
