import { LRUCache } from "lru-cache";
import * as z from "zod";
import { actorOf } from "../../features/identity/authentication.js";
import { missingEmail } from "../../features/identity/oidc/missing-email.js";
import type { FlowSecrets, RelyingParty } from "../../features/identity/oidc/relying-party.js";
import type { PeopleIssuer, SignIns } from "../../features/identity/sign-in.js";
import { Refused } from "../../ledger/errors.js";
import type { Issuer } from "../../stacks/access/tenant-file.js";
import type { ConsoleSession } from "./sessions.js";

const discoveryKeptMs = 10 * 60_000;
const issuersKeptMax = 1000;
/** Anyone can make a node ask an issuer about a code. */
const exchangesPerIssuerMax = 32;

const issuerName = z.string().max(64);
const address = z.url({ protocol: /^https?$/ }).max(16 * 1024);
const secret = z.string().regex(/^[\w-]{43}$/);

export const flowStart = z.strictObject({ issuer: issuerName, origin: address });
export const flowEnd = z.strictObject({
  issuer: issuerName,
  callback: address,
  secrets: z.strictObject({ state: secret, nonce: secret, verifier: secret }),
});

interface Discovered {
  readonly party: Promise<RelyingParty>;
  exchanges: number;
}

/**
 * The console's code flow. The browser's tab keeps a flow's secrets, so a node holds nothing for a sign-in that has
 * not come back, and any node can finish one.
 */
export class SingleSignOn {
  readonly #signIns: SignIns;
  readonly #discovered = new LRUCache<Issuer, Discovered>({ max: issuersKeptMax, ttl: discoveryKeptMs });

  constructor(signIns: SignIns) {
    this.#signIns = signIns;
  }

  async issuerNames(tenant: string): Promise<string[]> {
    return (await this.#signIns.peopleIssuers(tenant)).map(({ name }) => name);
  }

  /** The issuer sends a browser only to an origin that is registered with it, so the page can be believed. */
  async begin(
    tenant: string,
    { issuer, origin }: z.infer<typeof flowStart>,
  ): Promise<{ url: string; secrets: FlowSecrets }> {
    const redirectUri = new URL(`/console/${tenant}/callback`, origin).href;
    const { party } = await this.#at(tenant, issuer);
    return party.then((found) => found.beginCodeFlow(redirectUri)).catch(refusedAs("unavailable"));
  }

  async finish(
    tenant: string,
    { issuer, callback, secrets }: z.infer<typeof flowEnd>,
    rid: string,
  ): Promise<ConsoleSession> {
    const discovered = await this.#at(tenant, issuer);
    const party = await discovered.party.catch(refusedAs("unavailable"));
    if (discovered.exchanges >= exchangesPerIssuerMax)
      throw new Refused("unavailable", "too many sign-ins at once; try again shortly");
    discovered.exchanges += 1;
    const idToken = await party
      .finishCodeFlow(new URL(callback), secrets)
      .catch(refusedAs("unauthorized"))
      .finally(() => (discovered.exchanges -= 1));

    const { credential } = await this.#signIns.signIn(tenant, idToken, rid).catch((error: unknown) => {
      if (!(error instanceof Refused && error.code === "unauthorized")) throw error;
      const explain = `txco audit explain ${error.rid}${tenant === "default" ? "" : ` --tenant ${tenant}`}`;
      const sentences = ["the sign-in was refused", missingEmail(idToken), `An auditor can see why with: ${explain}`];
      throw new Refused(error.code, sentences.filter(Boolean).join(". "), error.rid);
    });
    return { tenant, actor: actorOf(credential), ownsCredential: true };
  }

  async #at(tenant: string, name: string): Promise<Discovered> {
    const found = (await this.#signIns.peopleIssuers(tenant)).find((each) => each.name === name);
    if (found === undefined)
      throw new Refused("not_found", "this tenant has no such issuer for people; load the page again");
    return this.#discovered.get(found.issuer) ?? this.#discover(found);
  }

  #discover({ issuer, fetch }: PeopleIssuer): Discovered {
    const party = import("../../features/identity/oidc/relying-party.js").then(({ RelyingParty }) =>
      RelyingParty.discover(issuer, fetch),
    );
    party.catch(() => this.#discovered.delete(issuer));
    const discovered = { party, exchanges: 0 };
    this.#discovered.set(issuer, discovered);
    return discovered;
  }
}

function refusedAs(code: "unavailable" | "unauthorized"): (error: Error) => never {
  return ({ message }) => {
    throw new Refused(code, message);
  };
}
