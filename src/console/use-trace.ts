import { call, NotFound, type OpParams, type OpResult } from "./api.js";
import { nextChange } from "./changes.js";
import { type Answer, useLoaded } from "./use-answer.js";

export type TraceFilters = OpParams<"audit/trace">;
export type Traced = OpResult<"audit/trace">["items"][number];

export interface TracePage {
  /** Newest first. */
  readonly events: Traced[];
  /** The `before` of the page of older ones, if there are any. */
  readonly older?: number | undefined;
  /** The `before` of the page of newer ones, unless that is the first page. */
  readonly newer?: number | undefined;
  /** Why a follower has nothing to show: a filter names something that no event has named so far. */
  readonly unknown?: string;
}

interface TraceWindow {
  readonly size: number;
  readonly before?: number | undefined;
  readonly live?: boolean;
}

async function newest(filters: TraceFilters, signal: AbortSignal): Promise<Traced[]> {
  let page = await call("audit/trace", filters, signal);
  const events = page.items;
  // Large events split even a short list into pages.
  while (page.next !== undefined) {
    page = await call("audit/trace", { ...filters, cursor: page.next }, signal);
    events.push(...page.items);
  }
  return events.reverse();
}

async function pageOf(filters: TraceFilters, { size, before }: TraceWindow, signal: AbortSignal): Promise<TracePage> {
  const [events, above] = await Promise.all([
    newest({ ...filters, to: before ? `@${before - 1}` : filters.to, last: size + 1 }, signal),
    before ? call("audit/trace", { ...filters, from: `@${before}`, limit: size }, signal) : undefined,
  ]);
  return {
    events: events.slice(0, size),
    older: events.length > size ? events[size - 1]?.position : undefined,
    newer: above?.next === undefined ? undefined : (above.items.at(-1) as Traced).position + 1,
  };
}

/** The newest events that fit. With `live`, the same question is asked again whenever the ledger changes. */
export function useTrace(filters: TraceFilters, window: TraceWindow): Answer<TracePage> {
  const load = (signal: AbortSignal): Promise<TracePage> =>
    pageOf(filters, window, signal).catch((error: unknown) => {
      if (window.live && error instanceof NotFound) return { events: [], unknown: error.message };
      throw error;
    });
  return useLoaded([filters, window.before], load, window.live ? nextChange : undefined);
}
