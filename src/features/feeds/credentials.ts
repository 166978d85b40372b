import type { FeedSecret } from "../../commands/feeds.js";
import { secretsNamedBy } from "../../events/feeds.js";
import type { Feed } from "../../projections/feeds.js";
import type { Tenant } from "../../runtime/tenant.js";
import { isSafeUrl } from "../../stacks/safe-url.js";
import { DeliveryFailure, type Destination } from "./receiver.js";

const keyPrefix = "whsec_";
const keyBytesMin = 16;
const base64 = /^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;

/** Standard Webhooks' libraries decode base64 with or without the prefix. Other text can only be meant as it is. */
function signingKeyOf(text: string): Buffer | undefined {
  const encoded = text.startsWith(keyPrefix) ? text.slice(keyPrefix.length) : text;
  if (encoded !== text && !base64.test(encoded)) return undefined;
  const key = Buffer.from(encoded, base64.test(encoded) ? "base64" : "utf8");
  return key.length < keyBytesMin ? undefined : key;
}

const expected = {
  url: "an address that starts with https:// and holds no password",
  authorization: "one line of ASCII, such as Bearer TOKEN",
  signing_key: `${keyPrefix} and the base64 of at least ${keyBytesMin} bytes`,
};

/** Decrypts a feed's secrets, and answers those that it will use. It throws if one is missing or unfit. */
export async function unlock(
  { values }: Tenant,
  { name: feed, settings, removed }: Feed,
  secrets: readonly FeedSecret[],
): Promise<{ destination: Destination; used: FeedSecret[] }> {
  const missing = secretsNamedBy(settings).find(({ use }) => !secrets.some((secret) => secret.use === use));
  if (missing !== undefined) {
    throw new DeliveryFailure(
      removed === undefined
        ? `there is no secret ${missing.name}; store it with: txco secrets set ${missing.name}`
        : `a removed feed gets no new value of ${missing.name}; declare it again, or run: txco feed drop ${feed}`,
    );
  }
  const destination = { url: settings.url ?? "", authorization: undefined as string | undefined, keys: [] as Buffer[] };
  const used: FeedSecret[] = [];
  for (const secret of secrets) {
    const { use, name, value, outgoing } = secret;
    const text = (await (outgoing ? values.find(value) : values.read(value)))?.reveal().toString().trim() ?? "";
    const key = use === "signing_key" ? signingKeyOf(text) : undefined;
    if (key !== undefined) destination.keys.push(key);
    else if (outgoing) continue;
    else if (use === "url" && isSafeUrl(text)) destination.url = text;
    else if (use === "authorization" && /^[ -~]+$/.test(text)) destination.authorization = text;
    else throw new DeliveryFailure(`the secret ${name} must be ${expected[use]}`);
    used.push(secret);
  }
  return { destination, used };
}
