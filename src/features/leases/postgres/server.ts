import pg from "pg";
import { callMsMax } from "../../../ledger/stores/limits.js";
import { Dialer } from "../../../ledger/stores/postgres/dialer.js";
import { bounded } from "../../../ledger/stores/remote.js";
import { chunksOf } from "../../../system/chunks.js";
import { type Manager, SourceError } from "../source-kind.js";
import { ManagerUrl } from "./manager-url.js";

/** The server gives up before the node does, and does not keep the locks of a node that has gone silent. */
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE;
  SET LOCAL search_path = pg_catalog, pg_temp;
  SET LOCAL synchronous_commit = on;
  SET LOCAL lock_timeout = 500;
  SET LOCAL statement_timeout = ${callMsMax - 500};
  SET LOCAL idle_in_transaction_session_timeout = ${callMsMax * 2}`;

/** Bad authorization, no such database, and too few rights. */
const refusalCodes = /^(28|3D|42501)/;

export type Query = <Row extends pg.QueryResultRow>(text: string, values?: unknown[]) => Promise<Row[]>;

const statementsPerQueryMax = 20;

/** Sends a few statements at a time, so that a server that is only busy is not taken for one that hangs. */
export async function runAll(query: Query, statements: readonly string[]): Promise<void> {
  for (const some of chunksOf(statements, statementsPerQueryMax)) {
    await query(some.join(";\n"));
  }
}

/** The server answered a statement with an error, so the connection itself is sound. */
export class StatementError extends SourceError {}

/** One PostgreSQL server, as one manager reaches it. Every call ends in bounded time, with rows or a SourceError. */
export class Server {
  readonly url: ManagerUrl;
  readonly #manager: Manager;
  readonly #dialer: Dialer;

  constructor(manager: Manager, database?: string) {
    const { egress } = manager;
    this.url = new ManagerUrl(manager);
    this.#manager = manager;
    try {
      this.#dialer = new Dialer(this.url.toDial(database), { lookup: egress?.lookup, anonymous: egress !== undefined });
    } catch (error) {
      throw new SourceError((error as Error).message.replace("The store's URL", manager.name), { refused: true });
    }
  }

  /** If this fails with `mayExist`, the commit was sent and its answer was lost. */
  async transaction<Result>(work: (query: Query) => Promise<Result>): Promise<Result> {
    const client = await this.#dialer.checkOut().catch((error: unknown) => {
      throw this.#failure(error, SourceError);
    });
    const query: Query = (text, values) =>
      bounded(client.query(text, values)).then(
        ({ rows }) => rows,
        (error: unknown) => {
          const answered = error instanceof pg.DatabaseError && error.severity === "ERROR";
          throw this.#failure(error, answered ? StatementError : SourceError, text === "COMMIT");
        },
      );
    try {
      // A server that takes no writes, such as a standby, is as good as down.
      await query(begin).catch(({ message }: Error) => Promise.reject(new SourceError(message)));
      const result = await work(query);
      await query("COMMIT");
      client.release();
      return result;
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  query<Row extends pg.QueryResultRow>(text: string, values?: unknown[]): Promise<Row[]> {
    return this.transaction((query) => query<Row>(text, values));
  }

  /** Runs statements in another database of the server. */
  async queryIn(database: string, text: string): Promise<void> {
    const other = new Server(this.#manager, database);
    try {
      await other.query(text);
    } finally {
      void other.close();
    }
  }

  close(): Promise<void> {
    return this.#dialer.close();
  }

  /** Keeps only the message of a driver's error, whose other fields can hold connection settings. */
  #failure(error: unknown, Kind: typeof SourceError, mayExist = false): SourceError {
    // A host with several addresses fails with a code and no message.
    const { message, code = "" } = error as NodeJS.ErrnoException;
    const cause = message.startsWith(this.url.server) ? message : `${this.url.server}: ${message || code}`;
    return new Kind(cause, { mayExist, refused: refusalCodes.test(code) });
  }
}
