import * as z from "zod";
import { appendEntry, readEntries } from "../../commands/notebooks.js";
import { appStack, text } from "../../events/names.js";
import { entryType, notebookName, notebookNamespace } from "../../events/notebooks.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import { readSealed } from "../../ledger/sealed-values.js";
import type { NotebookEntry, NotebookName } from "../../projections/notebooks.js";
import { type Erasure, erasureOf } from "../../projections/retention.js";
import { defineOp, type OpContext, stackCallers, stackReaders } from "../../runtime/op.js";
import { outsideValue } from "../../runtime/outside-input.js";
import { positiveWhole, seconds, timestamp } from "../../runtime/shapes.js";
import { chunksOf } from "../../system/chunks.js";
import { parseTime } from "../../system/time.js";
import { erasureOfMissing } from "../retention/erased.js";

const dataBytesMax = 64 * 1024;
const objectKeyBytesMax = 512;
const pageEntriesDefault = 100;
const pageEntriesMax = 1000;
/** Well inside what an envelope, and a decision's evidence, can hold. */
const pageBytesMax = 1024 * 1024;
const readsAtOnceMax = 16;

/** A rule passes a missing path as null, and reads it as "". */
function optional<Schema extends z.ZodType>(schema: Schema): z.ZodOptional<z.ZodType<z.output<Schema> | undefined>> {
  return z.preprocess((value) => (value === null || value === "" ? undefined : value), schema.optional()).optional();
}

const whichNotebook = { notebook: notebookName, namespace: notebookNamespace.optional() };
const pageSize = positiveWhole.max(pageEntriesMax, { error: `must be at most ${pageEntriesMax}` });
const entry = z.object({
  seq: z.number(),
  at: timestamp,
  type: z.string(),
  data: z.unknown(),
  erased_at: timestamp.optional().describe("When the data was erased, past its retention. `data` is then null"),
});
type Entry = z.infer<typeof entry>;

function nameOf(params: { notebook: string; namespace?: string | undefined }, context: OpContext): NotebookName {
  return { namespace: params.namespace ?? appStack(context.stack), notebook: params.notebook };
}

function timeOf(name: "since" | "until", given: string | undefined, now: number): number | undefined {
  if (given === undefined) return undefined;
  const time = parseTime(given, name === "since" ? "start" : "end", now);
  if (time === undefined) throw new Refused("invalid_arg", `${name}: must be RFC 3339, a date, or an age such as 2h`);
  // Entries are stamped in whole seconds.
  return Math.floor(time / 1000) * 1000;
}

/** It goes around the cache of values, which a long read would empty of secrets. */
async function dataOf({ tenant, caller }: OpContext, { seq, value }: NotebookEntry): Promise<Buffer | Erasure> {
  if (value === undefined) return Buffer.from("{}");
  const data = erasureOf(tenant.ledger.state, value) ? undefined : await readSealed(tenant.ledger, value);
  if (data !== undefined) return data.reveal();
  const erasure = await erasureOfMissing(tenant, value);
  if (erasure === undefined) throw new Refused("store", `the data of entry ${seq} is lost or altered; read after it`);
  // The entry may have been a freeze or a ban, which a `_grant` rule would miss, and so allow the request.
  if (caller.actor.judging !== undefined) {
    throw new Refused(
      "not_found",
      `the data of entry ${seq} was erased, past its retention; read with a shorter since`,
    );
  }
  return erasure;
}

/** Stops at the entry that takes the page past its size. */
async function unsealPage(context: OpContext, stored: readonly NotebookEntry[]): Promise<Entry[]> {
  const page: Entry[] = [];
  let bytes = 0;
  for (const some of chunksOf(stored, readsAtOnceMax)) {
    const read = await Promise.all(some.map(async (each) => ({ ...each, data: await dataOf(context, each) })));
    for (const { seq, at, type, data } of read) {
      if (!Buffer.isBuffer(data)) {
        page.push({ seq, at: seconds(at), type, data: null, erased_at: seconds(data.at) });
        continue;
      }
      bytes += data.length;
      if (bytes > pageBytesMax) return page;
      page.push({ seq, at: seconds(at), type, data: JSON.parse(data.toString()) });
    }
  }
  return page;
}

export const notebookOps = {
  "notebook/append": defineOp({
    summary: "Add an entry to a notebook. With an object_key it is safe to retry: a repeat answers the first entry.",
    callers: stackCallers,
    params: z.strictObject({
      ...whichNotebook,
      type: entryType,
      data: outsideValue.optional(),
      object_key: optional(z.union([text(objectKeyBytesMax), z.number().transform(String)])),
    }),
    result: z.object({ seq: z.number(), at: timestamp, existed: z.boolean() }),
    async run({ type, data = null, object_key, ...params }, context) {
      const { values } = context.tenant;
      const bytes = Buffer.from(JSON.stringify(data));
      if (bytes.length > dataBytesMax) {
        throw new Refused("invalid_arg", `data: must be at most ${dataBytesMax} bytes as JSON, not ${bytes.length}`);
      }
      const sealed = data === null ? [] : [values.seal(new SecretBytes(bytes))];
      const keyBytes = object_key === undefined ? undefined : new SecretBytes(Buffer.from(object_key));
      const key = keyBytes && { current: values.fingerprint(keyBytes), all: values.fingerprints(keyBytes) };
      const append = appendEntry(nameOf(params, context), { type, value: sealed[0]?.ref, key });
      const { entry, existed } = await context.submit(append, sealed);
      return { seq: entry.seq, at: seconds(entry.at), existed };
    },
  }),

  "notebook/read": defineOp({
    summary: "Read a notebook a page at a time, oldest first. Pass `next` as `after` until it is null.",
    callers: stackReaders,
    params: z.strictObject({
      ...whichNotebook,
      after: optional(z.int({ error: "must be an entry's seq, such as an earlier answer's next" }).min(0)),
      since: optional(z.string()),
      until: optional(z.string()),
      tail: optional(pageSize),
      type: optional(entryType),
      limit: optional(pageSize),
    }),
    result: z.object({
      entries: z.array(entry),
      next: z.number().nullable(),
      count: z.number(),
      truncated: z.boolean(),
    }),
    async run({ after = 0, since, until, tail, type, limit = tail ?? pageEntriesDefault, ...params }, context) {
      const now = context.tenant.clock();
      const times = { since: timeOf("since", since, now), until: timeOf("until", until, now) };
      const found = await context.submit(readEntries(nameOf(params, context), { after, type, tail, limit, ...times }));
      const entries = await unsealPage(context, found.entries);
      const truncated = found.more || entries.length < found.entries.length;
      return { entries, next: truncated ? (entries.at(-1)?.seq ?? after) : null, count: entries.length, truncated };
    },
  }),
};
