import { randomBytes } from "node:crypto";
import type { JWTPayload } from "jose";
import type { Logger } from "pino";
import { type Decider, reply } from "../../commands/decision.js";
import { type Account, signIn, signInPerson } from "../../commands/identity/sign-in.js";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import { generateBearer } from "../../keys/bearer.js";
import type { Sealed } from "../../keys/sealing.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import type { Credential } from "../../projections/identity/credentials.js";
import { onlyRow } from "../../projections/ledger.js";
import { deploymentOf } from "../../projections/stacks.js";
import type { State } from "../../projections/state.js";
import type { Egress } from "../../runtime/egress.js";
import type { Metrics } from "../../runtime/metrics.js";
import { perTenant, type Tenant } from "../../runtime/tenant.js";
import type { Tenants } from "../../runtime/tenants.js";
import type { UnrecordedRefusals } from "../../runtime/unrecorded-refusals.js";
import type { Issuer } from "../../stacks/access/tenant-file.js";
import { newId } from "../../system/ids.js";
import { recordedClaims, recordedGroups } from "./oidc/claims.js";
import type { IssuerFetch } from "./oidc/issuer-fetch.js";
import { Rejection, rejectionReasons } from "./oidc/rejection.js";
import { TrustedIssuers } from "./oidc/trusted-issuers.js";
import { countedText, type IdToken, issuerFor, readIdToken, verifyIdToken } from "./oidc/verify.js";
import { email, fingerprintsOf, sealProfile } from "./people.js";

/** A fifth of the writer's queue, so that sign-ins cannot crowd out releases. */
const submittedMax = 2000;
const attemptsMax = 5;
const nameCharsMax = 256;

export interface SignInOptions {
  readonly tenants: Tenants;
  readonly egress: Egress;
  readonly unrecorded: UnrecordedRefusals;
  readonly metrics: Pick<Metrics, "signIns">;
  readonly log: Logger;
  readonly stopping: AbortSignal;
}

export interface SignedIn {
  readonly credential: Credential;
  readonly token: SecretBytes;
}

/** An issuer at which people sign in. */
export interface PeopleIssuer {
  readonly name: string;
  readonly issuer: Issuer;
  /** For every request to it: it honours the issuer's `ca` and the limits on an operator's files. */
  readonly fetch: IssuerFetch;
}

/** What checking a token reads from the state: the applied files, and the keys that fingerprint it. */
function basisOf(state: State): string {
  return `${deploymentOf(state).position} ${state.ledger.get(onlyRow)?.keys}`;
}

/** Exchanges OIDC tokens for credentials. */
export class SignIns {
  readonly #options: SignInOptions;
  readonly #issuers: TrustedIssuers;
  readonly #loadOf = perTenant(() => ({ submitted: 0 }));

  constructor(options: SignInOptions) {
    this.#options = options;
    this.#issuers = new TrustedIssuers(options.egress, options.stopping);
    for (const outcome of ["signed_in", "not_admitted", ...rejectionReasons])
      options.metrics.signIns.inc({ outcome }, 0);
  }

  /** An unknown tenant has none. */
  async peopleIssuers(tenantName: string): Promise<PeopleIssuer[]> {
    const tenant = await this.#options.tenants.find(tenantName);
    if (tenant === undefined) return [];
    const catalogue = await tenant.ledger.read(catalogueOf);
    return [...catalogue.access.issuers]
      .filter(([, { people }]) => people)
      .map(([name, issuer]) => ({ name, issuer, fetch: this.#issuers.of(tenant, catalogue, issuer).fetch }));
  }

  /** Every refusal is the same `unauthorized`. Its `rid` is the one that `audit explain` opens to the cause. */
  async signIn(tenantName: string, idToken: string, rid: string = newId("rid")): Promise<SignedIn> {
    const { tenants, unrecorded, metrics, log } = this.#options;
    const tenant = await tenants.find(tenantName);
    const refused = (under: string): Refused =>
      new Refused(
        "unauthorized",
        `the sign-in was refused; an auditor sees why with: txco audit explain ${under}`,
        under,
      );
    try {
      if (tenant === undefined) throw new Rejection("unknown_issuer", "there is no such tenant");
      const signedIn = await this.#onCurrentState(tenant, readIdToken(idToken.trim()), rid);
      metrics.signIns.inc({ outcome: "signed_in" });
      return signedIn;
    } catch (error) {
      if (error instanceof Refused && error.code === "unauthorized") {
        metrics.signIns.inc({ outcome: "not_admitted" });
        if (tenant !== undefined && error.rid !== undefined) unrecorded.repeated(tenant, rid, error.rid);
        throw refused(error.rid ?? rid);
      }
      if (!(error instanceof Rejection)) throw error;
      const { reason, message, fix } = error;
      metrics.signIns.inc({ outcome: reason });
      log.warn({ rid, tenant: tenant?.name, reason }, "a sign-in was refused");
      if (tenant !== undefined) unrecorded.remember(tenant, rid, { reason, detail: message, fix });
      throw refused(rid);
    }
  }

  /** The token is checked outside the writer, on state that an apply, another node or a rebuild may have left behind. */
  async #onCurrentState(tenant: Tenant, token: IdToken, rid: string): Promise<SignedIn> {
    const { ledger } = tenant;
    for (let attempt = 0; attempt < attemptsMax; attempt += 1) {
      const basis = basisOf(ledger.state);
      try {
        const signedIn = await this.#exchange(tenant, token, rid, basis);
        if (signedIn !== undefined) return signedIn;
      } catch (error) {
        if (!(error instanceof Rejection)) throw error;
        await this.#inWriter(tenant, () => ledger.sync());
        if (basisOf(ledger.state) === basis) throw error;
      }
    }
    throw new Refused("unavailable", "the tenant's files kept changing; try again shortly");
  }

  /** Undefined if the basis has changed. */
  async #exchange(tenant: Tenant, token: IdToken, rid: string, basis: string): Promise<SignedIn | undefined> {
    const catalogue = catalogueOf(tenant.ledger.state);
    const { access } = catalogue;
    const named = issuerFor(token, access.issuers);
    const [name, issuer] = named;
    await verifyIdToken(token, named, this.#issuers.of(tenant, catalogue, issuer).keys, tenant.clock);

    const credential = newId("tok");
    const bearer = generateBearer(issuer.people ? "person" : "workload", credential);
    const recorded = issuer.people
      ? { idp_groups: recordedGroups(token.claims, named, access) }
      : { claims: recordedClaims(token.claims, name, access) };
    const request = {
      credential,
      fingerprint: tenant.values.fingerprint(bearer),
      identity: { issuer: name, issuer_url: issuer.url, ...recorded },
      token: fingerprintsOf(tenant, countedText(token)),
    };
    const person = issuer.people ? accountOf(tenant, token.claims) : undefined;
    const decide = person === undefined ? signIn(request) : signInPerson(request, person.account);

    const onBasis: Decider<Credential | Rejection | undefined> = (state, context) => {
      if (basisOf(state) !== basis) return reply(undefined);
      const decision = decide(state, context);
      if (decision.refusal === undefined || decision.remember || decision.repeats) return decision;
      // On this basis the issuer is trusted, which leaves one refusal that has no event.
      const fix = "Get a new token for each sign-in, or raise sign_ins_per_token in TENANT.yaml.";
      return reply(new Rejection("used_up", decision.refusal.message, fix));
    };
    const caller = { ...tenant.ledger.ownCaller(), rid };
    const answer = await this.#inWriter(tenant, () => tenant.ledger.submit(caller, onBasis, person?.sealed));
    if (answer instanceof Rejection) throw answer;
    return answer && { credential: answer, token: bearer };
  }

  async #inWriter<Answer>(tenant: Tenant, submit: () => Promise<Answer>): Promise<Answer> {
    const load = this.#loadOf(tenant);
    if (load.submitted >= submittedMax)
      throw new Refused("unavailable", "too many sign-ins at once; try again shortly");
    load.submitted += 1;
    try {
      return await submit();
    } finally {
      load.submitted -= 1;
    }
  }
}

/** The sealed values are stored only if this sign-in links or makes a person. */
function accountOf(tenant: Tenant, claims: JWTPayload): { account: Account; sealed: Sealed[] } {
  const subjectText = JSON.stringify({ iss: claims.iss, sub: claims.sub });
  const subject = tenant.values.seal(new SecretBytes(Buffer.from(subjectText)));
  // Some providers send this claim as text.
  const verified = claims.email_verified === true || claims.email_verified === "true";
  const address = verified ? email.safeParse(claims.email).data : undefined;
  const name = typeof claims.name === "string" ? claims.name.slice(0, nameCharsMax) : undefined;
  const profile = sealProfile(tenant, { email: address, name });
  const account = {
    subject: subject.ref,
    subjects: fingerprintsOf(tenant, subjectText),
    emails: address === undefined ? [] : fingerprintsOf(tenant, address),
    newcomer: { handle: `p-${randomBytes(6).toString("hex")}`, profile: profile?.ref },
  };
  return { account, sealed: profile === undefined ? [subject] : [subject, profile] };
}
