import type { LedgerEvent } from "../../events/index.js";
import { stagingOf, takingEffect } from "../../projections/access.js";
import { foldAccess } from "./fold-access.js";
import { foldChanges } from "./fold-changes.js";
import { concerns } from "./registry.js";
import type { Sql } from "./sql.js";

function fold(sql: Sql, event: LedgerEvent, effective: number): void {
  const placed = effective === event.position ? event : { ...event, position: effective };
  if (concerns("access", placed)) foldAccess(sql, placed);
  foldChanges(sql, event, effective);
}

/**
 * Folds what an event changes about who may have what. A staged one waits, and counts from its activation's position.
 * It answers the staged events that this one made effective.
 */
export function foldStandingChanges(sql: Sql, event: LedgerEvent): LedgerEvent[] {
  const { position, type } = event;
  const staging = stagingOf(event);
  if (staging !== undefined) {
    sql.run("INSERT INTO staged VALUES (?, ?, ?, ?, NULL)", position, staging, type, JSON.stringify(event));
    return [];
  }
  const effective = event.type === "StacksActivated" ? unstage(sql, event) : [];
  for (const staged of effective) fold(sql, staged, position);
  fold(sql, event, position);
  return effective;
}

/** An activation overtakes every other staging. Only a waiting event keeps its text. */
function unstage(sql: Sql, activation: LedgerEvent<"StacksActivated">): LedgerEvent[] {
  const given = { staging: activation.data.staging ?? "", position: activation.position };
  const text = "SELECT event FROM staged WHERE event IS NOT NULL AND staging = :staging ORDER BY position";
  const events = sql.values<string>(text, given).map((json) => takingEffect(JSON.parse(json), activation));
  sql.run(
    "UPDATE staged SET event = NULL, effective = iif(staging = :staging, :position, NULL) WHERE event IS NOT NULL",
    given,
  );
  return events;
}

/** What became of a staged event: the position at which it took effect, if it has. */
export function fateOfStaged(sql: Sql, position: number): number | "waiting" | "abandoned" {
  const text = "SELECT coalesce(effective, iif(event IS NULL, 'abandoned', 'waiting')) FROM staged WHERE position = ?";
  return sql.value(text, position) ?? "waiting";
}
