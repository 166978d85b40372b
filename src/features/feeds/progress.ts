import * as z from "zod";
import type { Slot } from "../../ledger/slot.js";
import type { Feed, Rewind } from "../../projections/feeds.js";
import type { Tenant } from "../../runtime/tenant.js";

const failure = z.object({
  message: z.string(),
  since: z.number(),
  at: z.number(),
  attempts: z.int(),
  /** The feed's terms then. Once they change, it is tried again at once. */
  terms: z.string(),
  /** Absent after a 410. */
  retryAt: z.number().optional(),
});
export type Failure = z.infer<typeof failure>;

const progress = z.object({
  feed: z.string(),
  /** The last rewind that has been carried out. */
  rewound: z.object({ epoch: z.int(), position: z.int() }),
  /** Of the first event that is not known to be delivered. */
  position: z.int(),
  /** Where the batch that is being sent ends, so that any node tries the same one again, under the same id. */
  sendingTo: z.int().optional(),
  /** Set once the receiver has found a batch too large. */
  eventsMax: z.int().optional(),
  deliveredAt: z.number().optional(),
  failure: failure.optional(),
});
export type Progress = z.infer<typeof progress>;

export function progressSlot({ slots }: Tenant, feed: string): Slot<Progress> {
  return slots.slot(`feed/${feed}`, progress);
}

/** The position after the last event that the feed is to deliver, of a ledger of this size. */
export function endOf({ removed }: Feed, size: number): number {
  return removed === undefined ? size : removed.position + 1;
}

function isAfter(rewind: Rewind, { epoch, position }: Progress["rewound"]): boolean {
  return rewind.epoch > epoch || (rewind.epoch === epoch && rewind.position > position);
}

/** Where a feed stands: what its slot holds, or else its start, taken back by each rewind since. */
export function progressOf(feed: Feed, stored: Progress | undefined): Progress {
  const known =
    stored?.feed === feed.id ? stored : { feed: feed.id, rewound: { epoch: 0, position: 0 }, position: feed.start };
  const rewinds = feed.rewinds.filter((rewind) => isAfter(rewind, known.rewound));
  const last = rewinds.at(-1);
  if (last === undefined) return known;
  const position = Math.min(known.position, ...rewinds.map(({ to }) => to));
  const rewound = { epoch: last.epoch, position: last.position };
  return { ...known, rewound, position, sendingTo: undefined, eventsMax: undefined };
}
