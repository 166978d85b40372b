import type { Fingerprint, SealedRef } from "../../events/fields.js";
import type { Projection, TablesOf } from "../projection.js";
import { keyOf, required } from "../table.js";

export interface Principal {
  readonly name: string;
  /** The owning stack that manages it. */
  readonly stack: string;
  readonly createdAt: string;
  readonly disabled: boolean;
  readonly user?: { readonly profile: SealedRef; readonly verified: boolean };
}

export interface Password {
  readonly id: string;
  readonly principal: string;
  readonly stack: string;
  readonly scopes: readonly string[];
  readonly label?: string | undefined;
  readonly fingerprint: Fingerprint;
  readonly createdAt: string;
  readonly revokedAt?: string;
}

export interface PrincipalRows {
  /** By name. */
  principals: Principal;
  /** A user's principal, by the email's fingerprint. */
  userEmails: string;
  /** By id. */
  passwords: Password;
  /** The ids of passwords that are not revoked, by principal and id. */
  livePasswords: string;
}

type Tables = TablesOf<PrincipalRows>;

function setDisabled(tables: Tables, principal: string, disabled: boolean): void {
  tables.principals.set(principal, { ...required(tables.principals, principal), disabled });
}

export const principalTables: Projection<PrincipalRows> = {
  tables: ["principals", "userEmails", "passwords", "livePasswords"],
  folds: {
    PrincipalCreated(tables, { at, data: { principal, stack } }) {
      tables.principals.set(principal, { name: principal, stack, createdAt: at, disabled: false });
    },
    UserCreated(tables, { at, data: { principal, stack, profile, email, verified } }) {
      const user = { profile, verified };
      tables.principals.set(principal, { name: principal, stack, createdAt: at, disabled: false, user });
      tables.userEmails.set(email.mac, principal);
    },
    PrincipalDisabled: (tables, { data }) => setDisabled(tables, data.principal, true),
    PrincipalEnabled: (tables, { data }) => setDisabled(tables, data.principal, false),
    PasswordCreated(tables, { at, data: { password_id: id, ...password } }) {
      const { stack } = required(tables.principals, password.principal);
      tables.passwords.set(id, { id, ...password, stack, createdAt: at });
      tables.livePasswords.set(keyOf(password.principal, id), id);
    },
    PasswordRevoked(tables, { at, data: { password_id: id, principal } }) {
      tables.passwords.set(id, { ...required(tables.passwords, id), revokedAt: at });
      tables.livePasswords.delete(keyOf(principal, id));
    },
  },
};
