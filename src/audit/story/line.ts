import type { Actor } from "../../events/fields.js";
import type { EventData, EventType, LedgerEvent } from "../../events/index.js";

/** Tells each type of event as one line, in the past tense. The printer makes the text safe to show. */
export type StoryLines = {
  readonly [Type in EventType]: (data: EventData<Type>, event: LedgerEvent<Type>) => string;
};

export function who({ kind, id, stack, rule, person }: Actor): string {
  if (person !== undefined) return `${person} (${id})`;
  if (kind === "node") return "the chassis";
  if (kind === "rule") return `the rule ${[stack, rule].filter(Boolean).join("/")}`;
  return id === undefined ? kind : `${kind} ${id}`;
}

/** Names the work that holds a run grant. */
export function work({ principal, run, grant }: { principal?: string; run?: string; grant: string }): string {
  return principal === undefined ? `the holder of ${grant}` : `${principal} (run ${run})`;
}

export function secretLabel({ name, scope, version }: { name: string; scope: string; version?: number }): string {
  return `${name}${version === undefined ? "" : ` v${version}`}${scope === "tenant" ? "" : ` of ${scope}`}`;
}

/** A user's own words, in quotes so that they cannot pass for the story's. */
export function because(reason: string | undefined): string {
  return reason ? `: ${JSON.stringify(reason)}` : "";
}
