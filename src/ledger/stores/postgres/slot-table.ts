import { type StoredSlot, StoreError } from "../store.js";
import type { Connections } from "./connections.js";
import { creationLock, hasTable } from "./schema.js";

// It goes beside the other tables, whatever this role's search path is, and whoever may add blobs may use it.
// The spare room in each page lets the server rewrite a row in place, with no vacuum.
const createTable = `DO $create$
DECLARE
  home name := (SELECT relnamespace::regnamespace::name FROM pg_class WHERE oid = 'txco_schema'::regclass);
  allowed record;
BEGIN
  PERFORM pg_advisory_xact_lock(${creationLock});
  IF ${hasTable("txco_slots")} THEN RETURN; END IF;
  EXECUTE format('CREATE TABLE %s.txco_slots (
    tenant text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (tenant, name)
  ) WITH (fillfactor = 25)', home);
  ALTER TABLE txco_slots ALTER bytes SET STORAGE MAIN;
  FOR allowed IN
    SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
    FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
    WHERE oid = 'blobs'::regclass AND privilege_type IN ('SELECT', 'INSERT')
  LOOP
    EXECUTE format('GRANT %s ON txco_slots TO %s',
      CASE allowed.privilege_type WHEN 'SELECT' THEN 'SELECT' ELSE 'INSERT, UPDATE (version, bytes)' END, allowed.role);
  END LOOP;
EXCEPTION WHEN insufficient_privilege THEN
END $create$`;

const statements = {
  usable: { text: `SELECT coalesce(has_table_privilege(to_regclass('txco_slots'), 'SELECT'), false) AS usable` },
  read: { name: "txco_read_slot", text: "SELECT version, bytes FROM txco_slots WHERE tenant = $1 AND name = $2" },
  names: { text: "SELECT name FROM txco_slots WHERE tenant = $1" },
  first: { text: "INSERT INTO txco_slots VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING version" },
  next: {
    name: "txco_write_slot",
    text: `UPDATE txco_slots SET version = $3, bytes = $4
      WHERE tenant = $1 AND name = $2 AND version = $3::bigint - 1 RETURNING version`,
  },
} as const;

/** A database may be older than this table, under a role that cannot add it. Then only writing a slot fails. */
export class SlotTable {
  readonly #connections: Connections;
  #found = false;

  constructor(connections: Connections) {
    this.#connections = connections;
  }

  async createIfAllowed(): Promise<void> {
    if (!(await this.#usable())) await this.#connections.write({ text: createTable });
  }

  async read(tenant: string, name: string): Promise<StoredSlot | undefined> {
    if (!(await this.#usable())) return undefined;
    const query = { ...statements.read, values: [tenant, name] };
    const [row] = await this.#connections.read<{ version: string; bytes: Buffer }>(query);
    return row && { version: Number(row.version), bytes: row.bytes };
  }

  async names(tenant: string): Promise<string[]> {
    if (!(await this.#usable())) return [];
    const rows = await this.#connections.read<{ name: string }>({ ...statements.names, values: [tenant] });
    return rows.map((row): string => row.name);
  }

  async write(tenant: string, name: string, { version, bytes }: StoredSlot): Promise<boolean> {
    if (!(await this.#usable())) {
      throw new StoreError(
        "rejected",
        `${this.#connections.description} has no table txco_slots that this role may use. Start txco once as the ` +
          "owner of its tables, or grant SELECT, INSERT and UPDATE on that table if it is there.",
      );
    }
    const statement = version === 1 ? statements.first : statements.next;
    return (await this.#connections.write({ ...statement, values: [tenant, name, version, bytes] })).length === 1;
  }

  async #usable(): Promise<boolean> {
    this.#found ||= (await this.#connections.read<{ usable: boolean }>(statements.usable))[0]?.usable === true;
    return this.#found;
  }
}
