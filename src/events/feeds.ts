import * as z from "zod";
import { count, event, secretVersion } from "./fields.js";
import { issuerName, secretName, text } from "./names.js";

export const feedsMax = 16;
export const feedTypesMax = 256;
export const feedUrlCharsMax = 1024;
export const feedCaCharsMax = 12 * 1024;
export const feedErrorCharsMax = 400;

/** After a signing key is rotated, the version before it signs too for this long, while the receiver changes over. */
export const keyOverlapMs = 24 * 3_600_000;

export const feedName = issuerName;
export const feedFormat = z.enum(["webhook", "ocsf", "slack"]);
export type FeedFormat = z.infer<typeof feedFormat>;

/** It has either `url` or `url_secret`. Its secrets are the tenant's own, by name. */
export const feedSettings = z.strictObject({
  format: feedFormat,
  url: z.string().max(feedUrlCharsMax).optional(),
  url_secret: secretName.optional(),
  authorization: secretName.optional(),
  signing_key: secretName.optional(),
  types: z.array(z.string().max(64)).max(feedTypesMax).optional(),
  ca: z.string().max(feedCaCharsMax).optional(),
});
export type FeedSettings = z.infer<typeof feedSettings>;

export const feedSecretUse = z.enum(["url", "authorization", "signing_key"]);
export type FeedSecretUse = z.infer<typeof feedSecretUse>;

/** The secrets that a feed names, its address first. */
export function secretsNamedBy(settings: FeedSettings): { use: FeedSecretUse; name: string }[] {
  return feedSecretUse.options.flatMap((use) => {
    const name = use === "url" ? settings.url_secret : settings[use];
    return name === undefined ? [] : { use, name };
  });
}

/** As the file has it, which tells nothing of a secret address. */
export function addressOf({ url, url_secret }: FeedSettings): string {
  return url ?? `secret:${url_secret}`;
}

export const feedEvents = {
  FeedDeclared: event("An apply began a feed with this event, or changed one, which carries on from where it is.", {
    feed: feedName,
    settings: feedSettings,
  }),
  FeedRemoved: event("An apply removed the feed. It still delivers up to this event.", {
    feed: feedName,
    /** An operator's file declared it, so it keeps an operator's limits. */
    by_operator: z.literal(true).optional(),
  }),
  FeedEnded: event(
    "A removed feed has delivered everything, or was dropped with events from `undelivered_from` unsent.",
    {
      feed: feedName,
      undelivered_from: count.optional(),
    },
  ),
  FeedRewound: event("The feed is to send again from the position `from`.", { feed: feedName, from: count }),
  FeedStalled: event("The feed has long failed to deliver the event at `from`, or its receiver answered 410.", {
    feed: feedName,
    from: count,
    error: z.string().max(feedErrorCharsMax),
  }),
  FeedRecovered: event("A feed that had stalled delivers again.", { feed: feedName }),
  FeedSecretUsed: event(
    "A feed began to use a secret's version for a destination. It is in use until it is replaced.",
    {
      feed: feedName,
      ...secretVersion.shape,
      use: feedSecretUse,
      /** An address, or `secret:NAME vN` for one that is a secret. */
      destination: text(4 * feedUrlCharsMax),
    },
  ),
};
