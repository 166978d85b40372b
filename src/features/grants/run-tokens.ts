import { LRUCache } from "lru-cache";
import type { IssuedToken } from "../../commands/grants/run-grants.js";
import { type KeySet, keySetNumber } from "../../keys/key-set.js";
import { claimedSigner, type RunTokenClaims, signRunToken, verifyRunToken } from "../../keys/run-token.js";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import type { Tenant } from "../../runtime/tenant.js";
import type { Tenants } from "../../runtime/tenants.js";

const cachedTokensMax = 10_000;

/** A token whose signature holds. That says nothing yet about its grant. */
export interface GenuineToken {
  readonly tenant: Tenant;
  readonly claims: RunTokenClaims;
}

export interface SignedToken extends IssuedToken {
  readonly token: SecretBytes;
}

/** Signs the token that a durable `TokenIssued` event names. */
export async function signIssued({ ledger: { keys, tenant } }: Tenant, issued: IssuedToken): Promise<SignedToken> {
  const { purpose, grant, tokenId } = issued;
  return {
    ...issued,
    token: await signRunToken(keys, { purpose, ledger: keys.ledger, tenant, grant: grant.id, jti: tokenId }),
  };
}

/** Keys that were rotated out may have leaked, so they speak only for grants that were minted before that. */
async function signedByRetiredKeys({ ledger }: Tenant, claims: RunTokenClaims, signer: KeySet): Promise<boolean> {
  const find = (state: State): RunGrant | undefined => state.runGrants.get(claims.grant);
  const grant = find(ledger.state) ?? (await ledger.read(find));
  return grant !== undefined && keySetNumber(signer.id) < keySetNumber(grant.keys);
}

/** Checks run tokens. Only the signature's verdict is cached, never the grant's state. */
export class RunTokens {
  readonly #tenants: Tenants;
  readonly #genuine = new LRUCache<string, GenuineToken>({ max: cachedTokensMax });

  constructor(tenants: Tenants) {
    this.#tenants = tenants;
  }

  async verify(token: string): Promise<GenuineToken | undefined> {
    const known = this.#genuine.get(token);
    if (known !== undefined) return known;

    const signer = claimedSigner(token);
    const tenant = signer && (await this.#tenants.find(signer.tenant));
    const keys = signer && (await tenant?.ledger.keyring.find(signer.kid));
    const claims = keys && (await verifyRunToken(keys, token));
    if (tenant === undefined || keys === undefined || claims?.tenant !== tenant.name) return undefined;
    if (await signedByRetiredKeys(tenant, claims, keys)) return undefined;
    const genuine = { tenant, claims };
    this.#genuine.set(token, genuine);
    return genuine;
  }
}
