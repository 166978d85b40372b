import pg from "pg";
import { SourceError } from "../source-kind.js";
import type { Query } from "./server.js";

/** From this version on, `CREATEROLE` reaches only the roles on which it has the admin option. */
export const narrowCreateRoleVersion = 160_000;

interface Rights {
  readonly manager: string;
  readonly version: number;
  readonly superuser: boolean;
  readonly creates: boolean;
  readonly inherits: boolean;
  readonly group_exists: boolean;
  readonly administers: boolean | null;
  /** A role that a member of the group could become, and so get access that outlasts its lease. */
  readonly escape: string | null;
}

const rightsQuery = `
  SELECT m.rolname AS manager, current_setting('server_version_num')::int AS version, m.rolsuper AS superuser,
    m.rolcreaterole AS creates, m.rolinherit AS inherits, g.oid IS NOT NULL AS group_exists,
    pg_has_role(g.oid, 'USAGE WITH ADMIN OPTION') AS administers,
    (SELECT min(r.rolname::text) FROM pg_roles r
      WHERE (r.rolsuper OR r.rolcreaterole OR r.rolcanlogin
          OR r.rolname IN ('pg_execute_server_program', 'pg_write_server_files'))
        AND CASE WHEN g.rolsuper THEN r.oid = g.oid ELSE pg_has_role(g.oid, r.oid, 'MEMBER') END) AS escape
  FROM pg_roles m LEFT JOIN pg_roles g ON g.rolname = $1 WHERE m.rolname = current_user`;

function shown(name: string): string {
  return /^[a-z_][a-z0-9_]*$/.test(name) ? name : pg.escapeIdentifier(name);
}

function faultOf(rights: Rights, group: string): string | undefined {
  const [manager, role] = [shown(rights.manager), shown(group)];
  if (!rights.group_exists) return `the database has no role ${role}; make it with: CREATE ROLE ${role} NOLOGIN;`;
  if (rights.escape !== null) {
    const power = `${shown(rights.escape)} can log in, make roles or change the server's files`;
    return `a member of ${role} could keep access after its lease, since ${power}; name a plain group as member_of`;
  }
  if (rights.superuser) return undefined;
  const narrow = rights.version >= narrowCreateRoleVersion;
  const cures = [
    !rights.creates && `ALTER ROLE ${manager} CREATEROLE;`,
    // It joins a role to cut its connections and to pass on what it owns.
    !narrow && !rights.inherits && `ALTER ROLE ${manager} INHERIT;`,
    narrow && !rights.administers && `GRANT ${role} TO ${manager} WITH ADMIN OPTION;`,
  ].filter((cure) => cure !== false);
  if (cures.length === 0) return undefined;
  return `the manager ${manager} has too few rights; a superuser can GRANT them with: ${cures.join(" ")}`;
}

/** Throws unless the manager can both make a member of `group` and destroy it again. */
export async function checkRights(query: Query, group: string): Promise<void> {
  const [rights] = await query<Rights>(rightsQuery, [group]);
  const fault = rights && faultOf(rights, group);
  if (fault !== undefined) throw new SourceError(fault, { refused: true });
}
