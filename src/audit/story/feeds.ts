import { addressOf, type FeedSecretUse } from "../../events/feeds.js";
import { type StoryLines, secretLabel, who } from "./line.js";

const usesInWords: Record<FeedSecretUse, string> = {
  url: "as its address",
  authorization: "as its Authorization header",
  signing_key: "to sign what it sends",
};

export const feedLines = {
  FeedDeclared: ({ feed, settings }, { actor }) =>
    `${who(actor)} had the feed ${feed} send ${settings.types?.join(", ") ?? "every event"} to ${addressOf(settings)} as ${settings.format}`,
  FeedRemoved: ({ feed }, { actor }) => `${who(actor)} removed the feed ${feed}`,
  FeedEnded: ({ feed, undelivered_from }, { actor }) =>
    undelivered_from === undefined
      ? `the feed ${feed} had delivered everything up to its removal, and ended`
      : `${who(actor)} dropped the feed ${feed}, which had not delivered the events from @${undelivered_from} on`,
  FeedRewound: ({ feed, from }, { actor }) => `${who(actor)} had the feed ${feed} send again from @${from}`,
  FeedStalled: ({ feed, from, error }) => `the feed ${feed} was stuck at @${from}: ${error}`,
  FeedRecovered: ({ feed }) => `the feed ${feed} delivered again`,
  FeedSecretUsed: (data) =>
    `the feed ${data.feed} began to use ${secretLabel(data)} ${usesInWords[data.use]}${data.use === "url" ? "" : `, for ${data.destination}`}`,
} satisfies Partial<StoryLines>;
