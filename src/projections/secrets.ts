import { type SealedRef, scopeOf, tenantScope } from "../events/fields.js";
import { appStack, type PullPolicy } from "../events/names.js";
import type { LedgerRows } from "./ledger.js";
import type { Projection, StateOf } from "./projection.js";
import { keyOf, required, under } from "./table.js";

export interface Secret {
  readonly scope: string;
  readonly name: string;
  readonly version: number;
  readonly value: SealedRef;
  readonly pull: PullPolicy;
  readonly createdAt: string;
  readonly rotatedAt: string;
  /** The row outlives a revoke, so that version numbers continue. */
  readonly revokedAt?: string;
  /** On a stack's revoked secret: the tenant's of the same name does not stand in for it. */
  readonly blocksFallBack?: true | undefined;
}

export interface SecretRows {
  /** By name and scope. */
  secrets: Secret;
  /** The values that are not erased, by name, scope and version. */
  secretValues: SealedRef;
  /** The MAC of every value ever stored, until an event gives that value a MAC under newer keys. */
  secretMacs: true;
}

type State = StateOf<SecretRows>;

export function secretKey(secret: { readonly name: string; readonly scope: string }): string {
  return `${secret.name} ${secret.scope}`;
}

export function liveSecret(state: State, name: string, scope: string): Secret | undefined {
  const secret = state.secrets.get(secretKey({ name, scope }));
  return secret?.revokedAt === undefined ? secret : undefined;
}

/** The secret that `stack` means by `name`: its app stack's own, else the tenant's. */
export function secretFor(state: State, stack: string, name: string): Secret | undefined {
  const own = state.secrets.get(secretKey({ name, scope: scopeOf(appStack(stack)) }));
  if (own !== undefined && own.revokedAt === undefined) return own;
  return own?.blocksFallBack ? undefined : liveSecret(state, name, tenantScope);
}

export const secretTables: Projection<SecretRows, LedgerRows> = {
  tables: ["secrets", "secretValues", "secretMacs"],
  folds: {
    SecretVersionStored(tables, { at, data: { same_as = [], ...data } }) {
      const before = liveSecret(tables, data.name, data.scope);
      const kept = { pull: before?.pull ?? "none", createdAt: before?.createdAt ?? at };
      tables.secrets.set(secretKey(data), { ...data, ...kept, rotatedAt: at });
      tables.secretValues.set(keyOf(data.name, data.scope, data.version), data.value);
      for (const { mac } of same_as) tables.secretMacs.delete(mac);
      tables.secretMacs.set(data.value.mac, true);
    },
    SecretPolicySet(tables, { data }) {
      tables.secrets.set(secretKey(data), { ...required(tables.secrets, secretKey(data)), pull: data.pull });
    },
    SecretFallBackAllowed(tables, { data }) {
      tables.secrets.set(secretKey(data), { ...required(tables.secrets, secretKey(data)), blocksFallBack: undefined });
    },
    SecretRevoked(tables, { at, data }) {
      tables.secrets.set(secretKey(data), {
        ...required(tables.secrets, secretKey(data)),
        revokedAt: at,
        blocksFallBack: data.blocks_fall_back,
      });
      for (const [key, value] of tables.secretValues.scan({ prefix: under(data.name, data.scope) })) {
        tables.secretValues.delete(key);
        tables.erasures.set(value.id, true);
      }
    },
  },
};
