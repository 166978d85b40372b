import { Socket } from "node:net";
import pg from "pg";
import { callMsMax } from "../limits.js";
import { bounded, remoteFailure, SilenceError } from "../remote.js";
import type { ServerUrl } from "../url.js";

const connectionsMax = 8;
/** The server gives up first, so a slow statement is a sure rejection and only a lost connection is silent. */
const statementMsMax = callMsMax - 500;

/**
 * Whatever the database's defaults are, a commit is durable and each statement sees the latest one. Scans are off
 * because a plan made while a ledger is small is kept while it grows; that inflates costs, which would start the JIT.
 */
const sessionSetUp = `SELECT pg_is_in_recovery() AS standby,
  set_config('statement_timeout', '${statementMsMax}', false),
  set_config('default_transaction_isolation', 'read committed', false),
  set_config('enable_seqscan', 'off', false), set_config('enable_bitmapscan', 'off', false),
  set_config('jit', 'off', false),
  set_config('default_transaction_read_only', $1, false),
  CASE WHEN current_setting('synchronous_commit') <> 'remote_apply' THEN set_config('synchronous_commit', 'on', false) END`;

/** Errors that end a session or the server can arrive after the commit: connection, resource, shutdown, I/O, internal. */
const uncertainCodes = /^(08|53|57P|58|XX)/;

interface Attempt {
  client?: pg.PoolClient;
  sent?: boolean;
  abandoned?: boolean;
}

/** A pool on which every call ends in bounded time, as rows or as a StoreError. */
export class Connections {
  readonly description: string;
  readonly #config: pg.ClientConfig;
  readonly #pool: pg.Pool;
  readonly #readOnly: boolean;
  readonly #sockets = new Set<Socket>();
  readonly #prepared = new WeakSet<pg.PoolClient>();

  constructor(url: ServerUrl, readOnly: boolean) {
    this.description = url.description;
    this.#readOnly = readOnly;
    this.#config = {
      connectionString: url.text,
      fallback_application_name: "txco",
      connectionTimeoutMillis: callMsMax,
      keepAlive: true,
      stream: (): Socket => this.#newSocket(),
    };
    this.#pool = new pg.Pool({ ...this.#config, max: connectionsMax, allowExitOnIdle: true });
    // The pool drops a broken connection by itself, and a query in flight reports its own failure.
    this.#pool.on("error", ignore).on("connect", (client: pg.PoolClient): unknown => client.on("error", ignore));
  }

  /** A connection outside the pool, not yet connected. */
  newClient(): pg.Client {
    return new pg.Client(this.#config).on("error", ignore);
  }

  async read<Row extends pg.QueryResultRow>(query: pg.QueryConfig): Promise<Row[]> {
    try {
      return await this.#run<Row>(query, {});
    } catch (error) {
      throw remoteFailure("rejected", this.description, error);
    }
  }

  /** It gives no rows when another writer took the same position first. */
  async write<Row extends pg.QueryResultRow>(query: pg.QueryConfig): Promise<Row[]> {
    const attempt: Attempt = {};
    try {
      return await this.#run<Row>(query, attempt);
    } catch (error) {
      const refusal = error instanceof pg.DatabaseError ? error : undefined;
      if (refusal?.constraint === "events_pkey") return [];
      const sure = !attempt.sent || (refusal !== undefined && !uncertainCodes.test(refusal.code ?? "XX"));
      throw remoteFailure(sure ? "rejected" : "unknown", this.description, error);
    }
  }

  async close(): Promise<void> {
    if (this.#pool.ending) return;
    await bounded(this.#pool.end()).catch(ignore);
    this.#dropSockets();
  }

  async #run<Row extends pg.QueryResultRow>(query: pg.QueryConfig, attempt: Attempt): Promise<Row[]> {
    let broken = false;
    try {
      return await bounded(this.#send<Row>(query, attempt));
    } catch (error) {
      broken = !(error instanceof pg.DatabaseError && error.constraint !== undefined);
      // When one connection falls silent the idle ones are likely dead too, and each would cost another wait.
      if (error instanceof SilenceError && attempt.client !== undefined) this.#dropSockets();
      throw error;
    } finally {
      attempt.abandoned = true;
      attempt.client?.release(broken);
    }
  }

  async #send<Row extends pg.QueryResultRow>(query: pg.QueryConfig, attempt: Attempt): Promise<Row[]> {
    const client = await this.#pool.connect();
    if (attempt.abandoned) {
      // The caller has been told that nothing was written.
      client.release();
      return [];
    }
    attempt.client = client;
    if (!this.#prepared.has(client)) await this.#prepare(client);
    if (attempt.abandoned) return [];
    attempt.sent = true;
    return (await client.query<Row>(query)).rows;
  }

  async #prepare(client: pg.PoolClient): Promise<void> {
    const { rows } = await client.query<{ standby: boolean }>(sessionSetUp, [this.#readOnly ? "on" : "off"]);
    if (rows[0]?.standby) throw new Error("it is a standby, whose answers may be stale; use the primary");
    this.#prepared.add(client);
  }

  #newSocket(): Socket {
    const socket = new Socket();
    this.#sockets.add(socket);
    return socket.once("close", (): unknown => this.#sockets.delete(socket));
  }

  #dropSockets(): void {
    for (const socket of this.#sockets) socket.destroy();
  }
}

function ignore(): void {}
