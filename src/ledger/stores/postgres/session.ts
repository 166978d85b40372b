import type pg from "pg";
import { callMsMax } from "../limits.js";
import { UnfitServerError } from "../remote.js";

/** The server gives up first, so a slow statement is a sure rejection and only a lost connection is silent. */
const statementMsMax = callMsMax - 500;

export interface ServerRole {
  readonly standby: boolean;
  readonly read_only: boolean;
}

export const roleColumns =
  "pg_is_in_recovery() AS standby, current_setting('transaction_read_only')::boolean AS read_only";

/**
 * Whatever the database's defaults are, a commit is durable. Scans are off because a plan made while a ledger is small
 * is kept while it grows; that inflates costs, which would start the JIT.
 */
function settings(local: boolean): string {
  return `set_config('statement_timeout', '${statementMsMax}', ${local}),
    set_config('idle_in_transaction_session_timeout', '${callMsMax}', ${local}),
    set_config('enable_seqscan', 'off', ${local}), set_config('enable_bitmapscan', 'off', ${local}),
    set_config('jit', 'off', ${local}),
    CASE WHEN current_setting('synchronous_commit') <> 'remote_apply'
      THEN set_config('synchronous_commit', 'on', ${local}) END`;
}

/** Sets a store's connections up, so that its statements see the latest commit and are durable. */
export class Sessions {
  readonly #description: string;
  readonly #readOnly: boolean;
  readonly #pooled = new WeakMap<pg.ClientBase, boolean>();

  constructor(description: string, readOnly: boolean) {
    this.#description = description;
    this.#readOnly = readOnly;
  }

  /**
   * Prepares a new connection, and answers whether it goes through a pooler, which makes up the process id that it
   * gives a client. A pooler does not tell its mode, so any of them may share the session with other programs.
   */
  async prepare(client: pg.ClientBase): Promise<boolean> {
    let pooled = this.#pooled.get(client);
    if (pooled !== undefined) return pooled;
    const { rows } = await client.query<{ pid: number }>("SELECT pg_backend_pid() AS pid");
    pooled = rows[0]?.pid !== (client as pg.ClientBase & { processID?: number }).processID;
    if (!pooled) await this.#setUp(client, "SET SESSION CHARACTERISTICS AS TRANSACTION", false);
    this.#pooled.set(client, pooled);
    return pooled;
  }

  /** Behind a pooler, the settings last for one transaction, and each may reach another server. */
  async begin(client: pg.ClientBase): Promise<void> {
    await this.#setUp(client, "BEGIN", true).catch((error: Error): never => {
      if (!error.message.includes("statement pooling")) throw error;
      const advice = "Set its pool_mode to transaction or session.";
      throw new UnfitServerError(`${this.#description} is a pooler that allows no transactions. ${advice}`);
    });
  }

  /** An operator makes an old primary read-only so that nothing more is decided there. It may still be read. */
  assertPrimary({ standby, read_only }: ServerRole): void {
    if (standby) {
      throw new UnfitServerError(`${this.#description} is a standby, whose answers may be stale. Use the primary.`);
    }
    if (read_only && !this.#readOnly) {
      throw new UnfitServerError(
        `${this.#description} is set read-only (default_transaction_read_only), as a replaced primary is. ` +
          "Use the current primary, or turn that setting off.",
      );
    }
  }

  async #setUp(client: pg.ClientBase, command: string, local: boolean): Promise<void> {
    const mode = `ISOLATION LEVEL READ COMMITTED${this.#readOnly ? ", READ ONLY" : ""}`;
    const results: unknown = await client.query(`${command} ${mode}; SELECT ${roleColumns}, ${settings(local)}`);
    const [, { rows }] = results as [unknown, pg.QueryResult<ServerRole>];
    this.assertPrimary(rows[0] as ServerRole);
  }
}
