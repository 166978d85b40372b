import { createPublicKey } from "node:crypto";
import { type CryptoKey, createLocalJWKSet, errors, type JWK, type JWSHeaderParameters } from "jose";
import * as z from "zod";
import { Refused } from "../../../ledger/errors.js";
import type { Issuer, IssuerKey } from "../../../stacks/access/tenant-file.js";
import { SharedCheck } from "../../../system/shared-check.js";
import { IssuerFailure, type IssuerFetch } from "./issuer-fetch.js";

/** Older keys are fetched again in the background. */
export const keysRefreshMs = 5 * 60_000;
/** Older keys verify nothing, so a key that was withdrawn is not trusted for long, even while its issuer is down. */
export const keysAgeMsMax = 15 * 60_000;
export const failureCoolDownMs = 5000;
const fetchIntervalMsMin = 1000;
const waitingMax = 1000;
const keysMax = 64;

const discovery = z.looseObject({ issuer: z.string(), jwks_uri: z.string() });
const served = z.looseObject({ keys: z.array(z.looseObject({})).max(keysMax) });

/** Whether a token's signature is this key's. */
export type Signed = (key: CryptoKey) => Promise<boolean>;

/** Where one issuer's public keys come from. */
export interface IssuerKeys {
  /** Whether one of them signed the token. It rejects with an IssuerFailure if they cannot be had. */
  signed(header: JWSHeaderParameters, by: Signed): Promise<boolean>;
}

type Finder = ReturnType<typeof createLocalJWKSet>;

/** A key that cannot be read signs nothing, and spoils no other. */
async function found(find: Finder, header: JWSHeaderParameters): Promise<CryptoKey[]> {
  const keys: CryptoKey[] = [];
  try {
    keys.push(await find(header));
  } catch (error) {
    if (error instanceof errors.JWKSMultipleMatchingKeys) for await (const key of error) keys.push(key);
  }
  return keys;
}

class KeySet implements IssuerKeys {
  readonly #ids: ReadonlySet<unknown>;
  readonly #named: Finder;
  /** A PEM key has no id, so it is tried whatever `kid` a token has. */
  readonly #nameless: Finder;

  constructor(keys: JWK[]) {
    const named = keys.filter(({ kid }) => kid !== undefined);
    this.#ids = new Set(named.map(({ kid }) => kid));
    this.#named = createLocalJWKSet({ keys: named });
    this.#nameless = createLocalJWKSet({ keys: keys.filter(({ kid }) => kid === undefined) });
  }

  has(kid: string | undefined): boolean {
    return this.#ids.has(kid);
  }

  async signed({ alg, kid }: JWSHeaderParameters, by: Signed): Promise<boolean> {
    for (const key of await found(this.#named, { alg, kid })) if (await by(key)) return true;
    for (const key of await found(this.#nameless, { alg })) if (await by(key)) return true;
    return false;
  }
}

function jwkOf(key: IssuerKey): JWK {
  // The file is read as text, which `ext` is not.
  return typeof key === "string" ? createPublicKey(key).export({ format: "jwk" }) : { ...key, ext: undefined };
}

/** One fetch runs at a time, and only tokens that need its answer wait for it. */
class FetchedKeys implements IssuerKeys {
  readonly #issuer: Issuer;
  readonly #fetch: IssuerFetch;
  readonly #clock: () => number;
  readonly #refresh = new SharedCheck(fetchIntervalMsMin, () => this.#load());
  #held: { readonly keys: KeySet; readonly at: number } | undefined;
  #failed: { readonly error: unknown; readonly at: number } | undefined;
  #waiting = 0;

  constructor(issuer: Issuer, fetch: IssuerFetch, clock: () => number) {
    [this.#issuer, this.#fetch, this.#clock] = [issuer, fetch, clock];
  }

  async signed(header: JWSHeaderParameters, by: Signed): Promise<boolean> {
    const held = this.#held;
    if (held !== undefined && this.#age(held) < keysAgeMsMax) {
      if (this.#age(held) >= keysRefreshMs && this.#waiting === 0) this.#fresh().catch(() => {});
      if (await held.keys.signed(header, by)) return true;
      if (held.keys.has(header.kid)) return false;
    }
    // The issuer may have begun to use a new key since the last fetch.
    return (await this.#fresh())?.signed(header, by) ?? false;
  }

  /** A clock that was set back makes nothing younger for long. */
  #age({ at }: { readonly at: number }): number {
    return Math.abs(this.#clock() - at);
  }

  async #fresh(): Promise<KeySet | undefined> {
    if (this.#failed !== undefined && this.#age(this.#failed) < failureCoolDownMs) throw this.#failed.error;
    if (this.#waiting >= waitingMax) {
      throw new Refused("unavailable", "too many sign-ins are waiting for an issuer's keys; try again shortly");
    }
    this.#waiting += 1;
    try {
      await this.#refresh.run();
      return this.#held?.keys;
    } finally {
      this.#waiting -= 1;
    }
  }

  async #load(): Promise<void> {
    try {
      const address = this.#issuer.jwks_url ?? (await this.#discover());
      const { keys } = await this.#get(address, served, `a key set of at most ${keysMax} keys`);
      this.#held = { keys: new KeySet(keys), at: this.#clock() };
      this.#failed = undefined;
    } catch (error) {
      this.#failed = { error, at: this.#clock() };
      throw error;
    }
  }

  async #discover(): Promise<string> {
    const { url } = this.#issuer;
    const address = `${url.replace(/\/$/, "")}/.well-known/openid-configuration`;
    const { issuer, jwks_uri } = await this.#get(address, discovery, "a discovery document");
    if (issuer !== url) throw new IssuerFailure(`its discovery document is for another issuer than ${url}`);
    return jwks_uri;
  }

  async #get<Body>(address: string, schema: z.ZodType<Body>, what: string): Promise<Body> {
    const answer = await this.#fetch(address, { headers: { accept: "application/json, application/jwk-set+json" } });
    const { origin } = new URL(address);
    if (answer.status !== 200) {
      const hint = answer.headers.has("location") ? ", and redirects are not followed" : "";
      throw new IssuerFailure(`${origin} answered ${answer.status} when it was asked for ${what}${hint}`);
    }
    const parsed = schema.safeParse(await answer.json().catch(() => undefined));
    if (!parsed.success) throw new IssuerFailure(`what ${origin} sent is not ${what}`);
    return parsed.data;
  }
}

export function keysOf(issuer: Issuer, fetch: IssuerFetch, clock: () => number): IssuerKeys {
  return issuer.keys === undefined ? new FetchedKeys(issuer, fetch, clock) : new KeySet(issuer.keys.map(jwkOf));
}
