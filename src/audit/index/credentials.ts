import type { Role } from "../../events/fields.js";
import type { CredentialTerms } from "../../events/identity/credentials.js";
import type { Identity } from "../../events/identity/people.js";
import type { LedgerEvent } from "../../events/index.js";
import { term } from "./postings.js";
import { never } from "./schema.js";
import type { Sql } from "./sql.js";

/** A credential of this ledger. `issued` and `revoked` are positions. */
export interface PastCredential extends CredentialTerms {
  readonly id: string;
  readonly identity?: Identity | undefined;
  readonly issued: number;
  readonly revoked: number;
  readonly expiresAt: number;
}

/** A point of history: the last event that counts, and the time then. */
export interface Instant {
  readonly head: number;
  readonly moment: number;
}

function particularsOf({
  type,
  data,
}: LedgerEvent<"CredentialIssued" | "SignedIn">): Omit<PastCredential, "issued" | "revoked" | "expiresAt"> {
  const { credential: id, person } = data;
  if (type === "CredentialIssued") {
    const { role, stack, principal, allow, label } = data;
    return {
      id,
      role,
      person,
      stack,
      principal,
      allow,
      label,
      identity: person === undefined ? undefined : { person },
    };
  }
  const { issuer, issuer_url, claims, idp_groups } = data;
  const identity = { person, issuer, issuer_url, claims, idp_groups };
  return { id, role: person === undefined ? "workload" : "person", person, identity };
}

export function addCredential(sql: Sql, event: LedgerEvent<"CredentialIssued" | "SignedIn">): void {
  const { position, actor, data } = event;
  const particulars = particularsOf(event);
  sql.run(
    `INSERT INTO credentials VALUES (?, ?, ${never}, ?, ?, ?, ?, ?)`,
    ...[term("credential", data.credential), data.expires_at === undefined ? never : Date.parse(data.expires_at)],
    ...[position, particulars.role, data.person, actor.person, JSON.stringify(particulars)],
  );
}

function credentialsWhere(sql: Sql, where: string, ...params: unknown[]): PastCredential[] {
  const text = `SELECT json, issued, revoked, expires_at AS expiresAt FROM credentials WHERE ${where} ORDER BY issued`;
  const rows = sql.rows<{ json: string } & Pick<PastCredential, "issued" | "revoked" | "expiresAt">>(text, ...params);
  return rows.map(({ json, ...life }) => ({ ...JSON.parse(json), ...life }));
}

/** Undefined for an admin's, which is in `_system`. */
export function findCredential(sql: Sql, id: string): PastCredential | undefined {
  return credentialsWhere(sql, "term = ?", term("credential", id))[0];
}

export function credentialsOfPerson(sql: Sql, person: string): PastCredential[] {
  return credentialsWhere(sql, "person = ?", person);
}

export function credentialsIssuedBy(sql: Sql, person: string): PastCredential[] {
  return credentialsWhere(sql, "issued_by = ?", person);
}

export function liveCredentials(sql: Sql, role: Role, { head, moment }: Instant): PastCredential[] {
  return credentialsWhere(sql, "role = ? AND expires_at > ? AND issued <= ? AND revoked > ?", role, moment, head, head);
}

export function isLiveAt({ issued, revoked, expiresAt }: PastCredential, { head, moment }: Instant): boolean {
  return issued <= head && revoked > head && expiresAt > moment;
}
