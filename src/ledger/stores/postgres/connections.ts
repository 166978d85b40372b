import pg from "pg";
import { bounded, remoteFailure, SilenceError } from "../remote.js";
import type { ServerUrl } from "../url.js";
import { Dialer } from "./dialer.js";
import { Sessions } from "./session.js";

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
  readonly dialer: Dialer;
  readonly sessions: Sessions;
  #pooled = false;

  constructor(url: ServerUrl, readOnly: boolean) {
    this.description = url.description;
    this.dialer = new Dialer(url);
    this.sessions = new Sessions(url.description, readOnly);
  }

  /** Whether the last call went through a pooler. */
  get pooled(): boolean {
    return this.#pooled;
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

  async #run<Row extends pg.QueryResultRow>(query: pg.QueryConfig, attempt: Attempt): Promise<Row[]> {
    let broken = false;
    try {
      return await bounded(this.#send<Row>(query, attempt));
    } catch (error) {
      broken = !violatesConstraint(error);
      // When one connection falls silent the idle ones are likely dead too, and each would cost another wait.
      if (error instanceof SilenceError && attempt.client !== undefined) this.dialer.dropSockets();
      throw error;
    } finally {
      attempt.abandoned = true;
      attempt.client?.release(broken);
    }
  }

  async #send<Row extends pg.QueryResultRow>(query: pg.QueryConfig, attempt: Attempt): Promise<Row[]> {
    const client = await this.dialer.checkOut();
    if (attempt.abandoned) {
      // The caller has been told that nothing was written.
      client.release();
      return [];
    }
    attempt.client = client;
    const pooled = await this.sessions.prepare(client);
    this.#pooled = pooled;
    if (pooled) await this.sessions.begin(client);
    if (attempt.abandoned) return [];
    attempt.sent = true;
    return pooled ? finishTransaction<Row>(client, query) : (await client.query<Row>(query)).rows;
  }
}

/** The statement goes without its name, which would stay behind in the pooler's session. */
async function finishTransaction<Row extends pg.QueryResultRow>(
  client: pg.PoolClient,
  { text, values }: pg.QueryConfig,
): Promise<Row[]> {
  try {
    const { rows } = await client.query<Row>(text, values);
    await client.query("COMMIT");
    return rows;
  } catch (error) {
    if (violatesConstraint(error)) await client.query("ROLLBACK");
    throw error;
  }
}

/** It is the only failure after which a connection is used again. */
function violatesConstraint(error: unknown): boolean {
  return error instanceof pg.DatabaseError && error.constraint !== undefined;
}
