import { EmptyStoreError, StoreError } from "../store.js";
import type { Connections } from "./connections.js";

const schemaVersion = 1;
/** "txco" in ASCII, as the key of an advisory lock. */
export const creationLock = 0x7478636f;

export function hasTable(name: string): string {
  return `EXISTS (SELECT FROM pg_tables WHERE tablename = '${name}' AND schemaname = ANY (current_schemas(false)))`;
}

const hasSchema = hasTable("txco_schema");

// Nodes that start together queue on the lock, and all but the first find the tables made.
const createSchema = `DO $create$ BEGIN
  PERFORM pg_advisory_xact_lock(${creationLock});
  IF ${hasSchema} THEN RETURN; END IF;

  CREATE TABLE events (
    tenant text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    body text NOT NULL,
    seal text,
    CONSTRAINT events_pkey PRIMARY KEY (tenant, position)
  );
  CREATE TABLE blobs (
    tenant text COLLATE "C" NOT NULL,
    shelf text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    bytes bytea,
    PRIMARY KEY (tenant, shelf, id)
  );
  -- Ciphertext does not compress.
  ALTER TABLE blobs ALTER bytes SET STORAGE EXTERNAL;

  CREATE FUNCTION txco_refuse() RETURNS trigger LANGUAGE plpgsql
    AS $refuse$ BEGIN RAISE EXCEPTION '% are append-only', TG_TABLE_NAME; END $refuse$;
  CREATE TRIGGER events_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events
    FOR EACH STATEMENT EXECUTE FUNCTION txco_refuse();
  CREATE TRIGGER blobs_write_once BEFORE UPDATE ON blobs
    FOR EACH ROW WHEN (NEW.bytes IS NOT NULL) EXECUTE FUNCTION txco_refuse();

  CREATE TABLE txco_schema AS SELECT ${schemaVersion} AS version;
END $create$`;

/** Makes the tables on a first start. Later starts change nothing, so they need no right to. */
export async function prepareSchema(connections: Connections, readOnly: boolean): Promise<void> {
  const refuse = (problem: string): StoreError => new StoreError("rejected", `${connections.description} ${problem}`);
  const [found] = await connections.read<{ ready: boolean; encoding: string }>({
    text: `SELECT ${hasSchema} AS ready, current_setting('server_encoding') AS encoding`,
  });
  if (found?.encoding !== "UTF8") throw refuse("cannot hold every event. Create the database with ENCODING 'UTF8'.");
  if (!found.ready) {
    if (readOnly) throw new EmptyStoreError(connections.description);
    await connections.write({ text: createSchema }).catch((error: StoreError): never => {
      const advice =
        "The first start needs a role that may create tables, in a schema that has none named events or blobs";
      throw new StoreError("rejected", `${error.message}. ${advice}.`);
    });
  }
  const [stored] = await connections.read<{ version: number }>({ text: "SELECT version FROM txco_schema" });
  if (stored?.version !== schemaVersion) {
    throw refuse(`has schema version ${stored?.version}, and this txco reads up to ${schemaVersion}. Upgrade txco.`);
  }
}
