import { call, type OpParams, type OpResult } from "./api.js";
import { type Answer, useLoaded } from "./use-answer.js";

export type TraceFilters = OpParams<"audit/trace">;
export type Traced = OpResult<"audit/trace">["items"][number];

export interface TracePage {
  /** Newest first. */
  readonly events: Traced[];
  /** Where the older ones end, if there are any. */
  readonly before: number | undefined;
}

const waitSeconds = 20;
/** Keeps a busy ledger readable, and a watching browser cheap for the chassis. */
const refreshMs = 1000;

async function newest(filters: TraceFilters, signal: AbortSignal): Promise<{ events: Traced[]; head: number }> {
  let page = await call("audit/trace", filters, signal);
  const [events, head] = [page.items, page.position];
  // Large events split even a short list into pages.
  while (page.next !== undefined) {
    page = await call("audit/trace", { ...filters, wait: undefined, cursor: page.next }, signal);
    events.push(...page.items);
  }
  return { events: events.reverse(), head };
}

/** A browser has six connections to a host, so a tab that nobody sees must not keep one waiting. */
async function pause(): Promise<void> {
  do await new Promise((resolve) => setTimeout(resolve, refreshMs));
  while (document.hidden);
}

/** The newest `size` events that fit. With `live`, later ones arrive for as long as the view lasts. */
export function useTrace(filters: TraceFilters, size: number, live = false): Answer<TracePage> {
  return useLoaded([filters, live], async (signal, show) => {
    const asked = { ...filters, last: size + 1 };
    let { events, head } = await newest(asked, signal);
    for (;;) {
      show({ events: events.slice(0, size), before: events.length > size ? events[size - 1]?.position : undefined });
      if (!live) return;
      await pause();
      const later = await newest({ ...asked, from: `@${head + 1}`, wait: waitSeconds }, signal);
      events = [...later.events, ...events].slice(0, asked.last);
      head = later.head;
    }
  });
}
