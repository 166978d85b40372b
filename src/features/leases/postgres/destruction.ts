import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { type Failures, SourceError, type Target } from "../source-kind.js";
import { narrowCreateRoleVersion } from "./rights.js";
import { lockOnName, parseComment } from "./roles.js";
import { runAll, type Server, StatementError } from "./server.js";

const { escapeIdentifier } = pg;
const cutWaitMsMax = 1000;
const cutStepMs = 10;
const signals = "pg_has_role('pg_signal_backend', 'USAGE')";
/** Of a role. */
const hasSessions = "oid IN (SELECT usesysid FROM pg_stat_activity)";
/** Of a session. */
const mayCut = `(${signals} OR pg_has_role(usesysid, 'USAGE'))`;

interface Role {
  readonly name: string;
  readonly oid: string;
  readonly comment: string | null;
}

function listed(roles: readonly Role[]): string {
  return roles.map(({ name }) => escapeIdentifier(name)).join(", ");
}

/** Does a job for all at once, and if the server refuses that, for each half, so that one bad role stops no other. */
export async function eachOf<Item extends Target>(
  items: readonly Item[],
  job: (items: readonly Item[]) => Promise<unknown>,
): Promise<Failures> {
  const [first] = items;
  if (first === undefined) return new Map();
  try {
    await job(items);
    return new Map();
  } catch (error) {
    if (!(error instanceof StatementError)) throw error;
    if (items.length === 1) return new Map([[first.name, error]]);
    const half = Math.ceil(items.length / 2);
    return new Map([...(await eachOf(items.slice(0, half), job)), ...(await eachOf(items.slice(half), job))]);
  }
}

export async function destroyRoles(server: Server, targets: readonly Target[]): Promise<Failures> {
  // Work can take any advisory lock, so only a role that was never handed over is made to wait for one.
  const unconfirmed = targets.flatMap(({ name, handle }) => (handle === undefined ? name : []));
  const locked = `SELECT name FROM unnest($1::text[]) name WHERE NOT pg_try_advisory_xact_lock(${lockOnName})`;
  const beingMade = unconfirmed.length === 0 ? [] : await server.query<{ name: string }>(locked, [unconfirmed]);
  const waiting = new Map(beingMade.map(({ name }) => [name, new SourceError("the role is still being made")]));
  const ready = targets.filter(({ name }) => !waiting.has(name));
  return new Map([...waiting, ...(await eachOf(ready, (some) => destroyAll(server, some)))]);
}

async function destroyAll(server: Server, targets: readonly Target[]): Promise<void> {
  const roles = await server.query<Role & { signals: boolean }>(
    `SELECT rolname AS name, oid::text, shobj_description(oid, 'pg_authid') AS comment, ${signals} AS signals
     FROM pg_roles WHERE rolname = ANY($1)`,
    [targets.map(({ name }) => name)],
  );
  const oids = roles.map(({ oid }) => oid);
  // A manager that may not end every session must join a role to end that role's.
  const outOfReach = roles.filter((role) => !role.signals);
  if (roles.length > 0) {
    await join(server, outOfReach, hasSessions);
    await server.transaction(async (query) => {
      // A session can hold a lock on its own role, by changing its password in a transaction that it leaves open.
      await query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usesysid = ANY($1) AND ${mayCut}`, [
        oids,
      ]);
      await runAll(
        query,
        roles.map((role) => `ALTER ROLE ${listed([role])} NOLOGIN`),
      );
    });
    await join(server, outOfReach, hasSessions);
    await cut(server, oids, []);
    await passOn(server, roles);
    await server.query(`DROP ROLE IF EXISTS ${listed(roles)}`);
  }
  // Dropping a role ends no session: one may have been starting up, or someone may have dropped the role by hand.
  await cut(server, [], [...oids, ...targets.flatMap(({ handle }) => handle ?? [])]);
}

/** Makes the manager a member of the roles whose rights it lacks, if `condition` holds. */
async function join(server: Server, roles: readonly Role[], condition = "true"): Promise<void> {
  if (roles.length === 0) return;
  await server.transaction(async (query) => {
    const lacking = await query<Role & { version: number }>(
      `SELECT rolname AS name, current_setting('server_version_num')::int AS version FROM pg_roles
       WHERE rolname = ANY($1) AND ${condition} AND NOT pg_has_role(oid, 'USAGE')`,
      [roles.map(({ name }) => name)],
    );
    const [first] = lacking;
    if (first === undefined) return;
    const inheriting = first.version >= narrowCreateRoleVersion ? " WITH INHERIT TRUE" : "";
    await query(`GRANT ${listed(lacking)} TO CURRENT_USER${inheriting}`);
  });
}

/** Ends the sessions of these roles, and of these OIDs if they are no role's any more, and waits until they are gone. */
async function cut(server: Server, oids: readonly string[], dropped: readonly string[]): Promise<void> {
  const terminate = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE usesysid = ANY($1) OR (usesysid = ANY($2) AND usename IS NULL)`;
  const deadline = performance.now() + cutWaitMsMax;
  for (;;) {
    const sessions = await server.query(terminate, [oids, dropped]).catch((error: unknown) => {
      if (!(error instanceof StatementError && error.refused)) throw error;
      const cure = `GRANT pg_signal_backend TO ${escapeIdentifier(server.url.user)};`;
      throw new StatementError(`the manager may not end a session of the role; run: ${cure}`, { refused: true });
    });
    if (sessions.length === 0) return;
    if (performance.now() > deadline) throw new StatementError("a session of the role was told to end, and has not");
    await sleep(cutStepMs);
  }
}

/** Gives what the roles own to their group, and takes away what they were granted, in each database that has any. */
async function passOn(server: Server, roles: readonly Role[]): Promise<void> {
  const dependents = await server.query<{ oid: string; database: string | null }>(
    `SELECT DISTINCT refobjid::text AS oid, nullif(datname, current_database()) AS database
     FROM pg_shdepend LEFT JOIN pg_database ON pg_database.oid = dbid
     WHERE refclassid = 'pg_authid'::regclass AND refobjid = ANY($1)`,
    [roles.map(({ oid }) => oid)],
  );
  const owners = roles.filter((role) => dependents.some(({ oid }) => oid === role.oid));
  if (owners.length === 0) return;
  await join(server, owners);
  const groupOf = ({ comment }: Role): string | undefined => parseComment(comment)?.member_of;
  const groups = await server.query<Role>("SELECT rolname AS name FROM pg_roles WHERE rolname = ANY($1)", [
    owners.map(groupOf),
  ]);
  for (const database of new Set(dependents.map((each) => each.database))) {
    const statements = owners
      .filter((role) => dependents.some((each) => each.oid === role.oid && each.database === database))
      .map((role) => {
        const heir = listed(groups.filter(({ name }) => name === groupOf(role))) || "CURRENT_USER";
        return `REASSIGN OWNED BY ${listed([role])} TO ${heir}; DROP OWNED BY ${listed([role])}`;
      })
      .join("; ");
    if (database === null) await server.query(statements);
    else {
      // A database that shuts the manager out is the fault of these roles, and not of the whole server.
      await server.queryIn(database, statements).catch(({ message, refused }: SourceError) => {
        throw new StatementError(`the role owns objects in the database ${database}: ${message}`, { refused });
      });
    }
  }
}
