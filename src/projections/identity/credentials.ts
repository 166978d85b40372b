import type { Fingerprint } from "../../events/fields.js";
import type { CredentialTerms } from "../../events/identity.js";
import type { Projection } from "../projection.js";
import { required } from "../table.js";

export interface Credential {
  readonly id: string;
  readonly terms: CredentialTerms;
  readonly fingerprint: Fingerprint;
  readonly createdAt: string;
  readonly expiresAt?: string | undefined;
  readonly revokedAt?: string;
}

export interface CredentialRows {
  /** By id. */
  credentials: Credential;
}

export function credentialIsLive(credential: Credential, now: number): boolean {
  const expired = credential.expiresAt !== undefined && Date.parse(credential.expiresAt) <= now;
  return credential.revokedAt === undefined && !expired;
}

export const credentialTables: Projection<CredentialRows> = {
  tables: ["credentials"],
  folds: {
    CredentialIssued(tables, { at, data: { credential: id, fingerprint, expires_at, ...terms } }) {
      tables.credentials.set(id, { id, terms, fingerprint, createdAt: at, expiresAt: expires_at });
    },
    CredentialRevoked(tables, { at, data }) {
      tables.credentials.set(data.credential, { ...required(tables.credentials, data.credential), revokedAt: at });
    },
    // A revoked admin may be back, and admins are who review a restore. Each node's client.json gets a new credential.
    LedgerRestored(tables, { at }) {
      for (const [id, credential] of tables.credentials.scan()) {
        if (credential.terms.role !== "admin" || credential.revokedAt !== undefined) continue;
        tables.credentials.set(id, { ...credential, revokedAt: at });
      }
    },
  },
};
