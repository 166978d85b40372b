import { credentialOf, type Fingerprint } from "../../events/fields.js";
import type { CredentialTerms } from "../../events/identity/credentials.js";
import type { Identity } from "../../events/identity/people.js";
import type { Projection, StateOf, TablesOf } from "../projection.js";
import { keyOf, required, rows, under } from "../table.js";

export interface Credential {
  readonly id: string;
  readonly terms: CredentialTerms;
  readonly fingerprint: Fingerprint;
  /** For a person's or a workload's: who that is. */
  readonly identity?: Identity | undefined;
  /** The person who issued it, if one did. */
  readonly issuedBy?: string | undefined;
  /** The credential that issued it. */
  readonly issuedWith?: string | undefined;
  readonly createdAt: string;
  readonly expiresAt?: string | undefined;
  readonly revokedAt?: string | undefined;
}

export interface CredentialRows {
  /** By id. */
  credentials: Credential;
  /** The ids of those that were issued by hand, and so are few, by id. */
  issuedCredentials: string;
  /** The ids of sign-ins, by expiry and id. */
  signIns: string;
  /** The ids of those that are not revoked, by person, expiry and id. */
  personCredentials: string;
}

type State = StateOf<CredentialRows>;

export function credentialIsLive(credential: Credential, now: number): boolean {
  const expired = credential.expiresAt !== undefined && Date.parse(credential.expiresAt) <= now;
  return credential.revokedAt === undefined && !expired;
}

/** The soonest to expire comes first. */
export function liveCredentialsOf(state: State, person: string, now: number): Credential[] {
  const ids = rows(state.personCredentials, { prefix: under(person), after: keyOf(person, now + 1) });
  return ids.map((id) => required(state.credentials, id));
}

/** Every credential that was issued by hand, and the sign-ins that have not expired. */
export function listedCredentials(state: State, now: number): Credential[] {
  const ids = [...rows(state.issuedCredentials), ...rows(state.signIns, { after: keyOf(now + 1) })];
  return ids.map((id) => required(state.credentials, id));
}

function expiryKey({ expiresAt, id }: Credential): string {
  return keyOf(expiresAt === undefined ? Number.MAX_SAFE_INTEGER : Date.parse(expiresAt), id);
}

function add(tables: TablesOf<CredentialRows>, credential: Credential): void {
  const { id, terms } = credential;
  tables.credentials.set(id, credential);
  if (terms.person !== undefined) tables.personCredentials.set(keyOf(terms.person, expiryKey(credential)), id);
}

export const credentialTables: Projection<CredentialRows> = {
  tables: ["credentials", "issuedCredentials", "signIns", "personCredentials"],
  folds: {
    CredentialIssued(tables, { at, actor, data: { credential: id, fingerprint, expires_at, ...terms } }) {
      const identity = terms.person === undefined ? undefined : { person: terms.person };
      const issuer = { issuedBy: actor.person, issuedWith: credentialOf(actor) };
      add(tables, { id, terms, fingerprint, identity, ...issuer, createdAt: at, expiresAt: expires_at });
      tables.issuedCredentials.set(id, id);
    },
    SignedIn(tables, { at, data: { credential: id, fingerprint, expires_at, token: _, semantics: __, ...identity } }) {
      const terms: CredentialTerms = {
        role: identity.person === undefined ? "workload" : "person",
        person: identity.person,
      };
      const credential = { id, terms, fingerprint, identity, createdAt: at, expiresAt: expires_at };
      add(tables, credential);
      tables.signIns.set(expiryKey(credential), id);
    },
    CredentialRevoked(tables, { at, data }) {
      const credential = required(tables.credentials, data.credential);
      tables.credentials.set(data.credential, { ...credential, revokedAt: at });
      const { person } = credential.terms;
      if (person !== undefined) tables.personCredentials.delete(keyOf(person, expiryKey(credential)));
    },
    // A revoked admin may be back, and admins are who review a restore. Each node's client.json gets a new credential.
    LedgerRestored(tables, { at }) {
      for (const id of rows(tables.issuedCredentials)) {
        const credential = required(tables.credentials, id);
        if (credential.terms.role !== "admin" || credential.revokedAt !== undefined) continue;
        tables.credentials.set(id, { ...credential, revokedAt: at });
      }
    },
  },
};
