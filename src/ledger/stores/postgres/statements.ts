import { readBytesMax } from "../limits.js";
import { roleColumns } from "./session.js";

export const channel = "txco_events";

function sizeOf(tenant: string): string {
  const last = `SELECT position + 1 FROM events WHERE events.tenant = ${tenant} ORDER BY position DESC LIMIT 1`;
  return `coalesce((${last}), 0)`;
}

/** The names make the server plan each statement once for a connection. */
export const statements = {
  // A reload can make a server read-only under open connections, and its head is then no longer the ledger's.
  head: { name: "txco_head", text: `SELECT ${sizeOf("$1")} AS size, ${roleColumns}` },
  heads: { text: `SELECT tenant, ${sizeOf("watched.tenant")} AS size FROM unnest($1::text[]) AS watched (tenant)` },

  // One statement is one round trip and one transaction. It gives a row only when the position is the head, and that
  // is the head that the writer knows. Of two writers that both see it, the primary key stops the second.
  append: {
    name: "txco_append",
    text: `WITH at_head AS (
        SELECT WHERE ${sizeOf("$1")} = $2::bigint AND ($8::text IS NULL
          OR starts_with((SELECT seal FROM events WHERE tenant = $1 AND position = $2 - 1), $8))
      ),
      sealed AS (
        INSERT INTO blobs SELECT $1, 'sealed', id, bytes FROM at_head, unnest($5::text[], $6::bytea[]) AS blob (id, bytes)
        ON CONFLICT DO NOTHING
      ),
      appended AS (
        INSERT INTO events SELECT $1, $2 + n - 1, body, seal
        FROM at_head, unnest(string_to_array($3, chr(10)), $4::text[]) WITH ORDINALITY AS event (body, seal, n)
      )
      SELECT pg_notify('${channel}', $7) FROM at_head`,
  },

  read: {
    name: "txco_read",
    text: `SELECT position, body, seal FROM (
        SELECT *, sum(octet_length(body)) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) - octet_length(body) AS before
        FROM (SELECT position, body, seal FROM events WHERE tenant = $1 AND position >= $2 ORDER BY position LIMIT $3) AS page
      ) AS sized WHERE before < ${readBytesMax} ORDER BY position`,
  },

  put: { name: "txco_put", text: "INSERT INTO blobs VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING id" },
  putSealed: {
    name: "txco_put_sealed",
    text: "INSERT INTO blobs SELECT $1, 'sealed', * FROM unnest($2::text[], $3::bytea[]) ON CONFLICT DO NOTHING",
  },
  get: { name: "txco_get", text: "SELECT bytes FROM blobs WHERE tenant = $1 AND shelf = $2 AND id = $3" },
  list: {
    name: "txco_list",
    text: "SELECT id FROM blobs WHERE tenant = $1 AND shelf = $2 AND id > $3 AND bytes IS NOT NULL ORDER BY id LIMIT $4",
  },
  // Rows are locked in one order, so that two nodes that erase the same values cannot deadlock.
  erase: {
    name: "txco_erase",
    text: `INSERT INTO blobs SELECT DISTINCT $1::text, $2::text, id, NULL::bytea FROM unnest($3::text[]) AS id ORDER BY id
      ON CONFLICT (tenant, shelf, id) DO UPDATE SET bytes = NULL`,
  },

  // A commit waits for the synchronous standby, and its session cannot be called back. Every probe takes the same row,
  // so that the later ones wait for a lock and time out, and do not use up the server's connections.
  probe: {
    name: "txco_probe",
    text: "INSERT INTO blobs VALUES ('', 'probe', '', NULL) ON CONFLICT (tenant, shelf, id) DO UPDATE SET bytes = NULL",
  },
} as const;

/** Adds this much to `events`, and takes it back. */
export function trialAppend(bytes: number): string {
  return `DO $$ BEGIN
    INSERT INTO events SELECT '', n, repeat('-', 1024) FROM generate_series(1, ${Math.ceil(bytes / 1024)}) AS n;
    RAISE SQLSTATE 'TXC00';
  EXCEPTION WHEN SQLSTATE 'TXC00' THEN END $$`;
}
