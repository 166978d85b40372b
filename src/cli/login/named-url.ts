import { isChassisUrl } from "../credentials/chassis-url.js";
import { canonicalUrl } from "../credentials/profile.js";
import { usageError } from "../io/errors.js";

/** The chassis that an argument names, or else TXCO_URL. */
export function namedUrl(given: string | undefined): string | undefined {
  const url = given ?? (process.env.TXCO_URL || undefined);
  if (url === undefined) return undefined;
  if (!isChassisUrl(url))
    throw usageError(`${given ? "the address" : "TXCO_URL"} must be like https://txco.example.com`);
  // The console's address is the one that people pass around.
  return canonicalUrl(url).replace(/\/console(\/.*)?$/, "");
}
