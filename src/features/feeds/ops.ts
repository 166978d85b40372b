import * as z from "zod";
import { isDeclined, reply } from "../../commands/decision.js";
import { dropFeed, existingFeed, rewindFeed, termsOfFeed } from "../../commands/feeds.js";
import { addressOf, feedFormat, feedName } from "../../events/feeds.js";
import type { Feed } from "../../projections/feeds.js";
import { rows } from "../../projections/table.js";
import { defineOp, type OpContext, reviewers, tenantAdmins } from "../../runtime/op.js";
import { list, listOf, noParams, seconds, timestamp } from "../../runtime/shapes.js";
import type { Tenant } from "../../runtime/tenant.js";
import type { Feeds } from "./feeds.js";
import { endOf, progressOf, progressSlot } from "./progress.js";

const feedView = z.object({
  name: z.string(),
  format: feedFormat,
  url: z.string().describe("As TENANT.yaml has it, so never a secret's value"),
  types: z.array(z.string()).optional(),
  state: z
    .enum(["current", "sending", "failing", "stuck", "disabled"])
    .describe("It is `stuck` after failing for 15 minutes, and `disabled` after a 410"),
  removed: z.boolean().describe("It is out of TENANT.yaml, and is delivering up to its removal"),
  position: z.number().describe("Of the first event that it has yet to pass"),
  lag: z.number().describe("How many events it has yet to pass, of any type"),
  last_delivered_at: timestamp.optional(),
  last_error: z.string().optional().describe("Absent once a delivery has succeeded"),
  last_error_at: timestamp.optional(),
  retry_at: timestamp.optional(),
});
type FeedView = z.infer<typeof feedView>;

async function viewOf(tenant: Tenant, feed: Feed, feeds: Feeds): Promise<FeedView> {
  const { name, settings, stalled } = feed;
  const progress = progressOf(feed, (await progressSlot(tenant, name).read()).value);
  const failure = feeds.unsavedFailure(tenant, name) ?? progress.failure;
  const lag = Math.max(0, endOf(feed, tenant.ledger.size) - progress.position);
  const isGone = failure?.retryAt === undefined && failure?.terms === termsOfFeed(tenant.ledger.state, feed);
  return {
    name,
    format: settings.format,
    url: addressOf(settings),
    types: settings.types,
    state: isGone ? "disabled" : stalled ? "stuck" : failure ? "failing" : lag > 0 ? "sending" : "current",
    removed: feed.removed !== undefined,
    position: progress.position,
    lag,
    last_delivered_at: seconds(progress.deliveredAt),
    last_error: failure?.message,
    last_error_at: seconds(failure?.at),
    retry_at: seconds(failure?.retryAt),
  };
}

function feedNamed(context: OpContext, name: string): Promise<Feed> {
  return context.submit((state) => {
    const feed = existingFeed(state, name);
    return isDeclined(feed) ? feed : reply(feed);
  });
}

export const feedOps = {
  "feed/list": defineOp({
    summary: "List the feeds, each with its position, lag and last error.",
    callers: reviewers,
    params: noParams,
    result: listOf(feedView),
    async run(_params, context, feeds: Feeds) {
      const all = await context.read((state) => rows(state.feeds));
      return list(await Promise.all(all.map((feed) => viewOf(context.tenant, feed, feeds))));
    },
  }),

  "feed/rewind": defineOp({
    summary: "Have a feed send again from a time or position, which may be before it began. It never skips an event.",
    callers: tenantAdmins,
    params: z.strictObject({
      name: feedName,
      from: z.string().max(64).describe("RFC 3339, a plain date, now, an age such as 2h, or @POSITION"),
    }),
    result: z.object({ name: z.string(), from: z.number().describe("The position that it sends again from") }),
    async run({ name, from: given }, context, feeds: Feeds) {
      await feedNamed(context, name);
      const from = await feeds.positionFrom(context.tenant, given);
      await context.submit(rewindFeed(name, from));
      return { name, from };
    },
  }),

  "feed/drop": defineOp({
    summary: "Give up on what a removed feed has yet to deliver.",
    callers: tenantAdmins,
    params: z.strictObject({ name: feedName }),
    result: z.object({ name: z.string(), undelivered_from: z.number() }),
    async run({ name }, context, feeds: Feeds) {
      const { position } = await viewOf(context.tenant, await feedNamed(context, name), feeds);
      await context.submit(dropFeed(name, position));
      return { name, undelivered_from: position };
    },
  }),
};
