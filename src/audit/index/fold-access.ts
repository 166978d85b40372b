import type { LedgerEvent } from "../../events/index.js";
import type { ResourceKind } from "../../events/names.js";
import { never } from "./schema.js";
import type { Sql } from "./sql.js";

export interface StandingRow {
  readonly put: number;
  readonly id: string;
  readonly principal: string;
  readonly kind: ResourceKind;
  readonly name: string;
  readonly stack: string;
  readonly reason: string | null;
  /** An Actor, as JSON. */
  readonly granted_by: string;
  readonly revoked: number;
}

export interface VersionRow {
  readonly stored: number;
  readonly name: string;
  readonly scope: string;
  readonly version: number;
  readonly mac: string;
  readonly retired: number;
  readonly cause: "rotated" | "revoked" | null;
}

const retireVersion = `UPDATE versions SET retired = ?, cause = ? WHERE stored = (
                         SELECT stored FROM versions WHERE name = ? AND scope = ? ORDER BY version DESC LIMIT 1
                       ) AND retired = ${never}`;
const endPolicy = `UPDATE policies SET ended = ? WHERE name = ? AND scope = ? AND ended = ${never}`;

/** Keeps when each standing grant, disabling, secret version and pull policy began and ended. */
export function foldAccess(sql: Sql, { type, position, actor, data }: LedgerEvent): void {
  switch (type) {
    case "StandingGrantPut":
      sql.run(
        `INSERT INTO standing VALUES (?, ?, ?, ?, ?, ?, ?, ?, ${never})`,
        ...[position, data.grant, data.principal, data.kind, data.name, data.stack, data.reason, JSON.stringify(actor)],
      );
      break;
    case "StandingGrantRevoked":
      sql.run("UPDATE standing SET revoked = min(revoked, ?) WHERE id = ?", position, data.grant);
      break;
    case "PrincipalDisabled":
      sql.run(`INSERT INTO disablings VALUES (?, ?, ${never})`, data.principal, position);
      break;
    case "PrincipalEnabled":
      sql.run(`UPDATE disablings SET enabled = ? WHERE principal = ? AND enabled = ${never}`, position, data.principal);
      break;
    case "SecretVersionStored":
      sql.run(retireVersion, position, "rotated", data.name, data.scope);
      sql.run(
        `INSERT INTO versions VALUES (?, ?, ?, ?, ?, ${never}, NULL)`,
        ...[position, data.name, data.scope, data.version, data.value.mac],
      );
      break;
    case "SecretPolicySet":
      sql.run(endPolicy, position, data.name, data.scope);
      sql.run(`INSERT INTO policies VALUES (?, ?, ?, ${never}, ?)`, data.name, data.scope, position, data.pull);
      break;
    case "SecretRevoked":
      sql.run(retireVersion, position, "revoked", data.name, data.scope);
      sql.run(endPolicy, position, data.name, data.scope);
      break;
  }
}
