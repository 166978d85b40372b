import type { Obstacle } from "../store.js";
import type { Connections } from "./connections.js";

/** Each with the condition under which it holds. */
const obstacles: readonly (Obstacle & { readonly when: string })[] = [
  {
    // This session is read-only by its own choice, so only the value that it started with tells.
    when: "(SELECT reset_val = 'on' FROM pg_settings WHERE name = 'default_transaction_read_only')",
    problem: "is set read-only",
    cure: "use the current primary, or turn default_transaction_read_only off",
    stopsCommits: true,
  },
  {
    when: `NOT (has_table_privilege('events', 'INSERT') AND has_table_privilege('blobs', 'INSERT')
      AND has_column_privilege('blobs', 'bytes', 'UPDATE'))`,
    problem: "does not let this role write",
    cure: "GRANT INSERT ON events TO ROLE; GRANT INSERT, UPDATE (bytes) ON blobs TO ROLE",
    stopsCommits: true,
  },
  {
    when: `to_regclass('txco_slots') IS NULL AND NOT has_schema_privilege(
      (SELECT relnamespace FROM pg_class WHERE oid = 'txco_schema'::regclass), 'CREATE')`,
    problem: "lacks the table txco_slots, which this role cannot add, so feeds and other shared jobs wait",
    cure: "start txco once as the owner of its tables",
    stopsCommits: false,
  },
  {
    when: `NOT (has_table_privilege(to_regclass('txco_slots'), 'SELECT')
      AND has_table_privilege(to_regclass('txco_slots'), 'INSERT')
      AND has_column_privilege(to_regclass('txco_slots'), 'bytes', 'UPDATE'))`,
    problem: "does not let this role use txco_slots, so feeds and other shared jobs wait",
    cure: "GRANT SELECT, INSERT, UPDATE (version, bytes) ON txco_slots TO ROLE",
    stopsCommits: false,
  },
  {
    when: "current_setting('fsync') = 'off'",
    problem: "has fsync off, so a power cut can lose the record of what was handed over",
    cure: "turn fsync on",
    stopsCommits: false,
  },
];

export async function findObstacles(connections: Connections): Promise<Obstacle[]> {
  const text = `SELECT ARRAY[${obstacles.map(({ when }) => when).join(", ")}] AS holds`;
  const [row] = await connections.read<{ holds: (boolean | null)[] }>({ text });
  return obstacles.filter((_obstacle, index) => row?.holds[index]);
}
