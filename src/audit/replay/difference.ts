import type { LedgerEvent, NewEvent } from "../../events/index.js";

export interface Difference {
  /** The first recorded event that is not what the decider gives. */
  readonly event: LedgerEvent;
  readonly problem: string;
}

type Fields = Readonly<Record<string, unknown>>;

const shownCharactersMax = 200;
const none: ReadonlySet<string> = new Set();

/** As JSON compares: an undefined field is an absent one, and the order of fields means nothing. */
function same(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return false;
  // Counting the fields of `b` costs far less than looking each one up in `a`.
  let unpaired = 0;
  for (const field in a) {
    const value = (a as Fields)[field];
    const other = (b as Fields)[field];
    if (value !== other && !same(value, other)) return false;
    if (value !== undefined) unpaired += 1;
  }
  for (const field in b) if ((b as Fields)[field] !== undefined) unpaired -= 1;
  return unpaired === 0;
}

function shown(value: unknown): string {
  const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "absent");
  return text.length > shownCharactersMax ? `${text.slice(0, shownCharactersMax)}…` : text;
}

function named(event: NewEvent | undefined): string {
  if (event === undefined) return "nothing";
  const { verdict, reason, code }: Fields = event.data;
  const detail = [verdict, reason ?? code].filter((word) => word !== undefined).join(": ");
  return detail === "" ? event.type : `${event.type} (${detail})`;
}

function problemOf(was: NewEvent, is: NewEvent | undefined, ignored: ReadonlySet<string>): string | undefined {
  if (was.type !== is?.type) return `recorded ${named(was)}, but replay gives ${named(is)}`;
  if (same(was.data, is.data)) return undefined;
  const [recorded, replayed]: [Fields, Fields] = [was.data, is.data];
  const differing = Object.keys({ ...recorded, ...replayed })
    .filter((field) => !ignored.has(field) && !same(recorded[field], replayed[field]))
    .map((field) => `${field} is ${shown(recorded[field])}, but replay gives ${shown(replayed[field])}`);
  return differing.length === 0 ? undefined : differing.join("; ");
}

/** Compares every field of every event, but for those in `ignored`. */
export function firstDifference(
  recorded: readonly LedgerEvent[],
  replayed: readonly NewEvent[],
  ignored: ReadonlySet<string> = none,
): Difference | undefined {
  for (const [index, event] of recorded.entries()) {
    const problem = problemOf(event, replayed[index], ignored);
    if (problem !== undefined) return { event, problem };
  }
  const [event, extra] = [recorded.at(-1), replayed[recorded.length]];
  return event && extra && { event, problem: `replay also gives ${named(extra)}, which was not recorded` };
}
