import type { LedgerEvent } from "../../events/index.js";
import type { ResourceKind } from "../../events/names.js";
import { keySetNumber } from "../../keys/key-set.js";
import { holdingsOf } from "../../projections/grants/standing-grants.js";
import { addCredential } from "./credentials.js";
import { callerTerms } from "./hands.js";
import { term } from "./postings.js";
import type { EventOf } from "./registry.js";
import { never } from "./schema.js";
import type { Sql } from "./sql.js";
import { foldActivation } from "./stack-files.js";

/** One verb of a standing grant. */
export interface StandingRow {
  readonly put: number;
  readonly id: string;
  readonly principal: string;
  readonly kind: ResourceKind;
  readonly name: string;
  readonly verb: "use" | null;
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
  /** The id of its sealed value, and its fingerprint. */
  readonly sealed: string;
  readonly keys: string;
  readonly mac: string;
  /** 1 if there are earlier versions under other key sets, with which its value was not compared. */
  readonly uncompared: 0 | 1;
  readonly retired: number;
  readonly cause: "rotated" | "revoked" | null;
}

const retireVersion = `UPDATE versions SET retired = ?, cause = ? WHERE stored = (
                         SELECT stored FROM versions WHERE name = ? AND scope = ? ORDER BY version DESC LIMIT 1
                       ) AND retired = ${never}`;
const endPolicy = `UPDATE policies SET ended = ? WHERE name = ? AND scope = ? AND ended = ${never}`;

/** Keeps when each credential, standing grant, disabling, stack, secret version and pull policy began and ended. */
export function foldAccess(sql: Sql, event: EventOf<"access">): void {
  const { type, position, actor, data } = event;
  switch (type) {
    case "CredentialIssued":
    case "SignedIn":
      addCredential(sql, event);
      break;
    case "PrincipalCreated":
    case "UserCreated":
      sql.run("INSERT OR IGNORE INTO principals VALUES (?, ?, ?)", data.principal, data.stack, position);
      break;
    case "PersonAdded":
      sql.run("INSERT INTO people VALUES (?, ?)", data.person, position);
      break;
    case "PersonDisabled":
      sql.run(`INSERT INTO offboardings VALUES (?, ?, ${never})`, data.person, position);
      break;
    case "PersonEnabled":
      sql.run(`UPDATE offboardings SET enabled = ? WHERE person = ? AND enabled = ${never}`, position, data.person);
      break;
    case "FindingAccepted":
      sql.run(
        "INSERT INTO acceptances VALUES (?, ?, ?, ?, ?)",
        data.finding,
        position,
        Date.parse(data.until),
        data.reason,
        JSON.stringify(actor),
      );
      break;
    case "StackFileStored":
      sql.run("INSERT OR IGNORE INTO file_parts VALUES (?, ?, ?)", data.hash, data.part, data.text);
      break;
    case "StacksActivated":
      foldActivation(sql, event);
      break;
    case "CredentialRevoked":
      sql.run(
        "UPDATE credentials SET revoked = min(revoked, ?) WHERE term = ?",
        position,
        term("credential", data.credential),
      );
      break;
    case "StandingGrantPut":
      for (const { principal, kind, name, verb } of holdingsOf(data)) {
        sql.run(
          `INSERT INTO standing VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ${never})`,
          ...[position, data.grant, principal, kind, name, verb, data.stack, data.reason, JSON.stringify(actor)],
        );
      }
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
      storeVersion(sql, event);
      break;
    case "SecretPolicySet":
      sql.run(endPolicy, position, data.name, data.scope);
      sql.run(`INSERT INTO policies VALUES (?, ?, ?, ${never}, ?)`, data.name, data.scope, position, data.pull);
      break;
    case "SecretRevoked":
      sql.run(retireVersion, position, "revoked", data.name, data.scope);
      sql.run(endPolicy, position, data.name, data.scope);
      break;
    default: {
      event satisfies never;
    }
  }
}

function storeVersion(sql: Sql, { position, actor, data }: LedgerEvent<"SecretVersionStored">): void {
  const { name, scope, version, value, same_as } = data;
  const others = sql.values<string>("SELECT keys FROM key_sets WHERE keys != ?", value.keys);
  sql.run("INSERT OR IGNORE INTO key_sets VALUES (?)", value.keys);
  // A value that was sealed just before a key rotation may be stored just after it.
  const uncompared = others.some((keys) => same_as === undefined || keySetNumber(keys) > keySetNumber(value.keys));
  sql.run(retireVersion, position, "rotated", name, scope);
  sql.run(
    `INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ${never}, NULL)`,
    ...[position, name, scope, version, value.id, value.keys, value.mac, Number(uncompared)],
  );
  for (const each of data.generated ? [] : callerTerms(actor))
    sql.run("INSERT INTO setters VALUES (?, ?)", each, position);
  const link = "INSERT OR IGNORE INTO same_values VALUES (:mac, :other, :position), (:other, :mac, :position)";
  for (const { mac: other } of same_as ?? []) sql.run(link, { mac: value.mac, other, position });
}
