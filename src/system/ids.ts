import { randomUUID } from "node:crypto";

/** A prefix, the time in nine base-36 digits so that ids sort by age, then 80 random bits. */
export function newId(prefix: string, now: number = Date.now()): string {
  // randomUUID draws on a pool, which makes it far cheaper than randomBytes. These are its wholly random digits.
  const uuid = randomUUID();
  return `${prefix}_${now.toString(36).padStart(9, "0")}${uuid.slice(0, 8)}${uuid.slice(24)}`;
}
