import { parseDuration } from "../sandbox-cli/durations.js";

export { parseDuration };

/** A bare number is seconds already, as it is in a flag. */
export function parseSeconds(text: string): number | undefined {
  const ms = /^\d+$/.test(text) ? Number(text) * 1000 : parseDuration(text);
  return ms === undefined ? undefined : Math.ceil(ms / 1000);
}
