import { type JWTPayload, SignJWT } from "jose";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import type { Tenant } from "../../runtime/tenant.js";
import { algorithm, issuerPaths, noIssuerUrl } from "./documents.js";
import { SigningKeys } from "./signing-keys.js";

/** The chassis as an OIDC issuer: one for each tenant, with keys of its own. */
export class Issuer {
  readonly keys = new SigningKeys();
  readonly #url: string | undefined;

  constructor(url: string | undefined) {
    this.#url = url;
  }

  /** The node's `--issuer-url`. Refuses if it has none. */
  url(): string {
    if (this.#url !== undefined) return this.#url;
    throw new Refused("disabled", noIssuerUrl);
  }

  async sign(tenant: Tenant, claims: JWTPayload): Promise<SecretBytes> {
    const iss = this.url() + issuerPaths(tenant.name).issuer;
    const { kid, key } = await this.keys.current(tenant);
    const token = new SignJWT({ ...claims, iss }).setProtectedHeader({ alg: algorithm, typ: "JWT", kid });
    return new SecretBytes(Buffer.from(await token.sign(key)));
  }
}
