import pg from "pg";
import { isoTime } from "../../../commands/decision.js";
import { SourceError } from "../source-kind.js";
import { checkRights } from "./rights.js";
import { lockOnName, type RoleComment } from "./roles.js";
import { runAll, type Server, StatementError } from "./server.js";

const { escapeIdentifier, escapeLiteral } = pg;
const rolesPerTransactionMax = 100;

export interface NewRole {
  readonly name: string;
  readonly verifier: string;
  readonly expiresAt: number;
  readonly comment: RoleComment;
  readonly isWanted: () => Promise<boolean>;
}

interface Waiting extends NewRole {
  resolve(oid: string): void;
  reject(error: unknown): void;
}

/**
 * A role's default `role` is the group, so that the group owns what it makes. From version 16 on, the server works out
 * all of the manager's memberships again after each change of one, so the roles join their group in one statement.
 */
function statementsFor(roles: readonly NewRole[], group: string): string[] {
  if (roles.length === 0) return [];
  return [
    ...roles.map(
      ({ name, verifier, expiresAt }) =>
        `CREATE ROLE ${escapeIdentifier(name)} LOGIN PASSWORD ${escapeLiteral(verifier)} VALID UNTIL '${isoTime(expiresAt)}'`,
    ),
    ...roles.map(
      ({ name, comment }) =>
        `ALTER ROLE ${escapeIdentifier(name)} SET role = ${escapeLiteral(group)};
        COMMENT ON ROLE ${escapeIdentifier(name)} IS ${escapeLiteral(JSON.stringify(comment))}`,
    ),
    // It waits for another node that is adding members to the same group.
    "SET LOCAL lock_timeout = 0",
    `GRANT ${escapeIdentifier(group)} TO ${roles.map(({ name }) => escapeIdentifier(name)).join(", ")}`,
  ];
}

/** Makes the members of one group. Those that are asked for during one transaction share the next. */
export class RoleCreation {
  readonly #server: Server;
  readonly #group: string;
  readonly #waiting: Waiting[] = [];
  #working = false;

  constructor(server: Server, group: string) {
    this.#server = server;
    this.#group = group;
  }

  /** Resolves with the role's OID. */
  create(role: NewRole): Promise<string> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ ...role, resolve, reject });
      if (!this.#working) void this.#work();
    });
  }

  async #work(): Promise<void> {
    this.#working = true;
    while (this.#waiting.length > 0) {
      const batch = this.#waiting.splice(0, rolesPerTransactionMax);
      try {
        const oids = await this.#createAll(batch);
        for (const { name, resolve, reject } of batch) {
          const oid = oids.get(name);
          if (oid === undefined) reject(new SourceError("the lease ended while it was being made"));
          else resolve(oid);
        }
      } catch (error) {
        for (const { reject } of batch) reject(error);
        // Behind a server that hangs, a long queue would wait for one time-out after another.
        if (!(error instanceof SourceError) || error instanceof StatementError || error.refused) continue;
        for (const { reject } of this.#waiting.splice(rolesPerTransactionMax)) reject(new SourceError(error.message));
      }
    }
    this.#working = false;
  }

  /**
   * The ledger is asked once the names are locked. A revocation that came before the lock is seen then, and one that
   * comes after it waits for this transaction. So no role appears after it was confirmed as gone.
   */
  #createAll(batch: readonly NewRole[]): Promise<Map<string, string>> {
    return this.#server.transaction(async (query) => {
      const names = batch.map(({ name }) => name);
      await checkRights(query, this.#group);
      await query(`SELECT pg_advisory_xact_lock(${lockOnName}) FROM unnest($1::text[]) name`, [names]);
      const wanted = await Promise.all(batch.map(({ isWanted }) => isWanted()));
      await runAll(
        query,
        statementsFor(
          batch.filter((_, index) => wanted[index]),
          this.#group,
        ),
      );
      const made = await query<{ name: string; oid: string }>(
        "SELECT rolname AS name, oid::text FROM pg_roles WHERE rolname = ANY($1)",
        [names],
      );
      return new Map(made.map(({ name, oid }) => [name, oid]));
    });
  }
}
