import { createPrivateKey, generateKeyPair, type KeyObject } from "node:crypto";
import { promisify } from "node:util";
import { calculateJwkThumbprint } from "jose";
import { addIssuerKey } from "../../commands/issuer.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { isIssuer, issuerKeys, lacksIssuerKey } from "../../projections/issuer.js";
import type { Reactor } from "../../runtime/reactors.js";
import type { Tenant } from "../../runtime/tenant.js";

const modulusBits = 2048;

export interface SigningKey {
  readonly kid: string;
  readonly key: KeyObject;
}

/** An RSA key takes a tenth of a second or more to make, so only a tenant that is used as an issuer has any. */
export class SigningKeys {
  readonly #making = new WeakMap<Tenant, Promise<void>>();
  /** jose prepares each key object once, so the same one is given to it each time. */
  readonly #opened = new WeakMap<Tenant, SigningKey>();

  /** Makes the next key after a rotation, so that it is published long before it signs. */
  readonly reactor: Reactor = {
    name: "issuer_keys",
    scope: "ledger",
    backlog: ({ ledger }) => Number(isIssuer(ledger.state) && lacksIssuerKey(ledger.state)),
    work: (tenant) => this.complete(tenant),
  };

  /** Resolves once the tenant has a key that signs and a next one. */
  async complete(tenant: Tenant): Promise<void> {
    while (lacksIssuerKey(tenant.ledger.state)) {
      const making = this.#making.get(tenant) ?? addKey(tenant).finally(() => this.#making.delete(tenant));
      this.#making.set(tenant, making);
      await making;
    }
  }

  async current(tenant: Tenant): Promise<SigningKey> {
    const [signing] = issuerKeys(tenant.ledger.state, tenant.clock()).active;
    if (signing === undefined) return this.complete(tenant).then(() => this.current(tenant));
    const earlier = this.#opened.get(tenant);
    if (earlier?.kid === signing.kid) return earlier;
    const der = (await tenant.values.read(signing.private_key)).reveal();
    const opened = { kid: signing.kid, key: createPrivateKey({ key: der, type: "pkcs8", format: "der" }) };
    this.#opened.set(tenant, opened);
    return opened;
  }
}

async function addKey({ ledger, values }: Tenant): Promise<void> {
  const { publicKey, privateKey } = await promisify(generateKeyPair)("rsa", { modulusLength: modulusBits });
  const { n = "", e = "" } = publicKey.export({ format: "jwk" });
  const kid = await calculateJwkThumbprint({ kty: "RSA", n, e });
  // Another node may have rotated the keys that seal it.
  await ledger.sync();
  const sealed = values.seal(new SecretBytes(privateKey.export({ type: "pkcs8", format: "der" })));
  await ledger.submit(ledger.ownCaller(), addIssuerKey({ kid, n, e, private_key: sealed.ref }), [sealed]);
}
