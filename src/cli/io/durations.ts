import { InvalidArgumentError } from "commander";
import { dayMs, parseDuration } from "../../system/time.js";

const bareNumber = /^-?\d+(\.\d+)?$/;

/** A bare number is in the flag's own unit already. Whoever uses the value judges its range. */
function inUnits(text: string, unitMs: number, round: (amount: number) => number): number | undefined {
  if (bareNumber.test(text)) return Number(text);
  const ms = parseDuration(text);
  return ms === undefined ? undefined : round(ms / unitMs);
}

function required(amount: number | undefined): number {
  if (amount === undefined) throw new InvalidArgumentError("It must be a duration, such as 30s, 10m, 12h or 90d.");
  return amount;
}

export function seconds(text: string): number {
  return required(inUnits(text, 1000, Number));
}

export function wholeSeconds(text: string): number {
  return required(inUnits(text, 1000, Math.ceil));
}

/** Rounds down, so that a report of what was unused for this long leaves nothing out. */
export function wholeDays(text: string): number {
  return required(inUnits(text, dayMs, Math.floor));
}

/** Rewrites either form of a duration as the one that a setting is kept in. Anything else is left for it to refuse. */
export function asSetting(kind: unknown, given: unknown): unknown {
  if (typeof given !== "string") return given;
  if (kind === "SECONDS") return inUnits(given, 1000, Math.ceil) ?? given;
  return kind === "DURATION" && bareNumber.test(given) ? `${given}s` : given;
}
