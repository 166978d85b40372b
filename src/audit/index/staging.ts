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

/** Folds what an event changes about who may have what. A staged one waits, and counts from its activation's position. */
export function foldStandingChanges(sql: Sql, event: LedgerEvent): void {
  const staging = stagingOf(event);
  if (staging !== undefined) {
    sql.run("INSERT INTO staged VALUES (?, ?, ?)", event.position, staging, JSON.stringify(event));
    return;
  }
  if (event.type === "StacksActivated") {
    const staged = sql.values<string>(
      "SELECT event FROM staged WHERE staging = ? ORDER BY position",
      event.data.staging ?? "",
    );
    for (const json of staged) fold(sql, takingEffect(JSON.parse(json), event), event.position);
    sql.run("DELETE FROM staged");
  }
  fold(sql, event, event.position);
}
