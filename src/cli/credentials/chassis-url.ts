import { usageError } from "../io/errors.js";

export function isChassisUrl(url: string): boolean {
  return /^https?:\/\//.test(url) && URL.canParse(url);
}

export function requireChassisUrl(url: string): void {
  if (!isChassisUrl(url)) throw usageError("TXCO_URL must be like http://127.0.0.1:8081");
}
