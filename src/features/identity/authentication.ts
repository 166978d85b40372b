import { deny } from "../../commands/authority.js";
import { appending } from "../../commands/decision.js";
import type { Actor } from "../../events/fields.js";
import { parseBearer } from "../../keys/bearer.js";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import type { Caller } from "../../ledger/batch.js";
import { Refused } from "../../ledger/errors.js";
import { type Credential, credentialIsLive } from "../../projections/identity/credentials.js";
import type { State } from "../../projections/state.js";
import type { Tenant } from "../../runtime/tenant.js";
import type { Tenants } from "../../runtime/tenants.js";

/** Anyone can send a token that has to be looked for in every tenant. Past this many look-ups, it is only counted. */
const strayLookupsPerSecondMax = 20_000;
const unknownHere =
  "the credential is missing, unknown to this tenant, revoked or expired; check TXCO_TOKEN and --tenant";

/** A token that some ledger issued. That says nothing yet about its authority. */
export interface Proven {
  readonly credential: Credential;
  /** The ledger that holds it. */
  readonly home: Tenant;
}

/** The actor that a credential is, acting as the stack it asked for. Whether it may is for `authorize` to say. */
export function actorOf({ id, terms }: Credential, asked?: string): Actor {
  return { kind: terms.role, id, stack: asked ?? terms.stack, person: terms.person };
}

/** Says who a credential's token is. */
export class Authenticator {
  readonly #tenants: Tenants;
  #strayLookups = { second: 0, count: 0 };

  constructor(tenants: Tenants) {
    this.#tenants = tenants;
  }

  async prove(tenant: string, token: string): Promise<Proven | undefined> {
    const bearer = parseBearer(token);
    if (bearer === undefined) return undefined;
    const home = bearer.label === "admin" ? await this.#tenants.system() : await this.#tenants.find(tenant);
    const find = (state: State): Credential | undefined => state.credentials.get(bearer.id);
    // Another node may have issued it a moment ago.
    const credential = home && (find(home.ledger.state) ?? (await home.ledger.read(find)));
    return home && credential ? provenIn(home, credential, bearer.secret) : this.#findStray(bearer.id, bearer.secret);
  }

  /** A token names no tenant, so one that is used on the wrong tenant has to be looked for. */
  #findStray(id: string, secret: SecretBytes): Proven | undefined {
    const second = Math.floor(performance.now() / 1000);
    if (second !== this.#strayLookups.second) this.#strayLookups = { second, count: 0 };
    if (this.#strayLookups.count >= strayLookupsPerSecondMax) return undefined;
    const { open } = this.#tenants;
    this.#strayLookups.count += open.length;
    const home = open.find(({ ledger }) => !ledger.fault && ledger.state.credentials.get(id));
    const credential = home?.ledger.state.credentials.get(id);
    return home && credential && provenIn(home, credential, secret);
  }
}

function provenIn(home: Tenant, credential: Credential, secret: SecretBytes): Proven | undefined {
  return home.values.matches(secret, credential.fingerprint) ? { credential, home } : undefined;
}

export function unknownCredential(): Refused {
  return new Refused("unauthorized", unknownHere);
}

function isStray({ credential, home }: Proven, tenant: string): boolean {
  return credential.terms.role !== "admin" && home.name !== tenant;
}

/** False for a credential that has ended or is another tenant's. */
export function isUsable(proven: Proven, tenant: string): boolean {
  return !isStray(proven, tenant) && credentialIsLive(proven.credential, proven.home.clock());
}

/**
 * Rejects, on the record, a credential that has ended or is another tenant's. The writer still decides whether any
 * other may do what it asks.
 */
export async function turnAwayUnusable(
  proven: Proven,
  tenant: string,
  { actor, rid }: Caller,
  op: string,
): Promise<void> {
  if (isUsable(proven, tenant)) return;
  const stray = isStray(proven, tenant);
  const caller: Caller = { actor, rid, purpose: { verb: "call", op, callers: [actor.kind] } };
  await proven.home.ledger.submit(
    caller,
    stray ? () => deny("other_tenant", "unauthorized", unknownHere) : appending(),
  );
}
