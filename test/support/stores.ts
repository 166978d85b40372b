import { join } from "node:path";
import { startEsdbDouble, withNewPrefix } from "./esdb/double.js";
import { lacksPgBouncer, startPgBouncer } from "./pgbouncer.js";
import { lacksPostgres, startPostgres } from "./postgres.js";
import { scratch } from "./scratch.js";

export interface StoreServer {
  /** The URL of a new, empty store. */
  newUrl(): Promise<string>;
  stop(): Promise<void>;
}

export interface StoreDriver {
  readonly name: string;
  readonly skip: boolean;
  start(): Promise<StoreServer>;
}

const realEsdbUrl = process.env.TEST_ESDB_URL;

export const drivers: StoreDriver[] = [
  {
    name: "SQLite",
    skip: false,
    start: async () => ({ newUrl: async () => `sqlite:${join(scratch(), "ledger.db")}`, stop: async () => {} }),
  },
  {
    name: "PostgreSQL",
    skip: lacksPostgres(),
    async start() {
      const postgres = await startPostgres();
      return { newUrl: () => postgres.newDatabase(), stop: postgres.destroy };
    },
  },
  {
    name: realEsdbUrl ? "EventStoreDB" : "EventStoreDB double",
    skip: false,
    async start() {
      const { url, stop } = realEsdbUrl ? { url: realEsdbUrl, stop: async () => {} } : await startEsdbDouble();
      return { newUrl: async () => withNewPrefix(url), stop };
    },
  },
];

/** Each transaction may get another session, and there are fewer of them than a store has connections. */
export const pooledPostgres: StoreDriver = {
  name: "PostgreSQL behind PgBouncer in transaction mode",
  skip: lacksPostgres() || lacksPgBouncer(),
  async start() {
    const postgres = await startPostgres();
    const pooler = await startPgBouncer(postgres, {
      pool_mode: "transaction",
      default_pool_size: 3,
      server_round_robin: 1,
    });
    return {
      newUrl: async () => pooler.through(await postgres.newDatabase()),
      stop: () => pooler.stop().then(postgres.destroy),
    };
  },
};
