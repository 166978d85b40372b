import type { FeedFormat } from "../../events/feeds.js";
import type { LedgerEvent } from "../../events/index.js";
import type { AuditIndex } from "../index/audit-index.js";
import { term } from "../index/postings.js";
import type { IndexedLedger } from "../indexed-ledger.js";
import { contextOf, take } from "../questions/trace.js";
import { type EventContext, tracedEvent, tracedJson } from "../story/index.js";
import { ocsfEvent } from "./ocsf.js";
import { slackLine } from "./slack.js";

export interface BatchAsked {
  readonly format: FeedFormat;
  readonly types?: readonly string[] | undefined;
  /** The positions from `from` up to, but not including, `end`. */
  readonly from: number;
  readonly end: number;
  readonly eventsMax: number;
  /** Where people reach the admin listener, for links to the console. */
  readonly consoleUrl: string;
}

export interface Batch {
  /** Where the next batch starts. */
  readonly next: number;
  readonly events: number;
  readonly contentType: string;
  readonly body: Uint8Array;
}

interface Format {
  readonly contentType: string;
  /** A batch holds one event however large it is, and more only within this. */
  readonly bytesMax: number;
  item(event: LedgerEvent, context: EventContext, stored: string, consoleUrl: string): string;
  body(items: string[]): string;
}

const formats: Record<FeedFormat, Format> = {
  webhook: {
    contentType: "application/json",
    bytesMax: 900_000,
    item: tracedJson,
    body: (items) => `{"events":[${items.join()}]}`,
  },
  ocsf: {
    contentType: "application/x-ndjson",
    bytesMax: 900_000,
    item: (event, context) => JSON.stringify(ocsfEvent(tracedEvent(event, context))),
    body: (items) => `${items.join("\n")}\n`,
  },
  slack: {
    contentType: "application/json",
    bytesMax: 3500,
    item: (event, context, _stored, consoleUrl) => slackLine(tracedEvent(event, context), consoleUrl),
    // Slack is to make no link or mention out of what someone typed, and to fetch nothing.
    body: (items) =>
      JSON.stringify({ text: items.join("\n"), parse: "none", unfurl_links: false, unfurl_media: false }),
  },
};

/** Whether an index of this size gives the same batch as a later one would. */
export function coversBatch(size: number, { types, from, end, eventsMax }: BatchAsked): boolean {
  return size >= end || (types === undefined && size > from + eventsMax);
}

/** The first that fit, and one more if there are more. */
function positionsOf({ postings }: AuditIndex, { types, from, end, eventsMax }: BatchAsked): number[] {
  const terms = types === undefined ? [] : [types.map((type) => term("type", type))];
  return take(postings.matching(terms, { first: from, last: end - 1 }), eventsMax + 1);
}

/** The body of a feed's next request. Each event in it has been checked against the head that the node verified. */
export async function feedBatch(
  index: AuditIndex,
  asked: BatchAsked,
  _now: number,
  ledger: IndexedLedger,
): Promise<Batch> {
  const { contentType, bytesMax, item, body } = formats[asked.format];
  const positions = positionsOf(index, asked);
  const items: string[] = [];
  let bytes = 0;
  for await (const stored of ledger.bodies(index, positions.slice(0, asked.eventsMax))) {
    const event = JSON.parse(stored);
    const text = item(event, contextOf(index, event), stored, asked.consoleUrl);
    bytes += Buffer.byteLength(text) + 1;
    if (bytes > bytesMax && items.length > 0) break;
    items.push(text);
  }
  const next = positions[items.length] ?? asked.end;
  return { next, events: items.length, contentType, body: new TextEncoder().encode(body(items)) };
}
