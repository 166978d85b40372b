import * as z from "zod";
import {
  type FeedSettings,
  feedCaCharsMax,
  feedFormat,
  feedName,
  feedsMax,
  feedTypesMax,
  feedUrlCharsMax,
} from "../../events/feeds.js";
import { eventSchemas } from "../../events/index.js";
import { holdsEmail, secretName } from "../../events/names.js";
import { isSafeUrl } from "../safe-url.js";
import { onlyKeys } from "../yaml-shapes.js";
import { certificates } from "./certificates.js";
import { listOf, mapOf } from "./shapes.js";

const secretPrefix = "secret:";

function secretIn(text: string): string | undefined {
  return text.startsWith(secretPrefix) ? secretName.safeParse(text.slice(secretPrefix.length)).data : undefined;
}

const namesNoSecret = "must be secret:NAME, with no space; this file is kept for good, so store the value as a secret";
const secret = z.string(namesNoSecret).trim().transform(secretIn).pipe(z.string(namesNoSecret));

const address = z
  .string("is required: an address such as https://siem.example.com/in, or secret:NAME")
  .trim()
  .max(feedUrlCharsMax, { error: `must be at most ${feedUrlCharsMax} characters`, abort: true })
  .refine((text) => secretIn(text) !== undefined || (isSafeUrl(text) && /^[!-~]+$/.test(text)), {
    error: "must be secret:NAME, or start with https:// and hold no password or space; http:// is for loopback only",
    abort: true,
  })
  .refine(
    (text) => URL.parse(text)?.hostname !== "hooks.slack.com" && !holdsEmail(text),
    "lets anyone post or holds an email, and this file is kept for good; store it as a secret, and write secret:NAME",
  );

const eventType = z
  .string("must be an event type, such as SandboxOpened")
  .refine((type) => Object.hasOwn(eventSchemas, type), "must be an event type, such as SandboxOpened");

const feed = z
  .strictObject(
    {
      url: address,
      format: z.enum(feedFormat.options, "must be webhook, ocsf or slack"),
      authorization: secret.optional(),
      signing_key: secret.optional(),
      types: listOf(eventType, feedTypesMax)
        .refine((all) => all.length > 0, "has no event type; leave it out to send every event")
        .optional(),
      ca: certificates.max(feedCaCharsMax, `must be at most ${feedCaCharsMax} characters`).optional(),
    },
    onlyKeys("url, format, authorization, signing_key, types and ca"),
  )
  .refine(
    ({ format, signing_key }) => format !== "webhook" || signing_key !== undefined,
    "is a webhook, so it needs signing_key: secret:NAME",
  )
  .transform(({ url, types, format, authorization, signing_key, ca }): FeedSettings => {
    const url_secret = secretIn(url);
    const destination = url_secret === undefined ? { url } : { url_secret };
    return { format, ...destination, authorization, signing_key, types: types && [...new Set(types)].sort(), ca };
  });

export const feeds: z.ZodType<Record<string, FeedSettings>> = mapOf(
  feedName,
  feed,
  feedsMax,
  "siem: { url: …, format: ocsf }",
);
