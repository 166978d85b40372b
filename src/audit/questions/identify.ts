import type { IdentifyAnswer } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { VersionRow } from "../index/fold-access.js";

/** The secret versions that have one of these fingerprints. An event keeps its fingerprint after the value is erased. */
export function identify({ sql, stamps, size }: AuditIndex, macs: readonly string[]): IdentifyAnswer {
  const text = "SELECT * FROM versions WHERE mac IN (SELECT value FROM json_each(?)) ORDER BY stored";
  const items = sql.rows<VersionRow>(text, JSON.stringify(macs)).map((row) => ({
    secret: row.name,
    scope: row.scope,
    version: row.version,
    status: row.cause ?? ("current" as const),
    stored_at: stamps.textOf(row.stored),
    retired_at: row.cause === null ? undefined : stamps.textOf(row.retired),
  }));
  return { position: size - 1, clock_went_backwards: false, count: items.length, items };
}
