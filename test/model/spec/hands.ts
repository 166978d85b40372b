import { appOf, unique } from "./refusal.js";

/** Who asks. A stack's rules are one requester by `id`, and an approval is bound to `exactly` the one that asked. */
export function requesterOf({ role, credential, caller, stack, rule }) {
  const id = caller?.person ?? caller?.job ?? credential ?? `the rules of ${appOf(stack)}`;
  return { id, exactly: [id, rule], kind: role, caller };
}

/** Who had a hand in a request, and so may not vote on it. */
export class Hands {
  #starters = new Map();

  constructor(
    readonly access,
    readonly credentials,
  ) {}

  /** Answers whether that is news. */
  link(issuer, value, person) {
    const changed = this.#starters.get(`${issuer} ${value}`) !== person;
    this.#starters.set(`${issuer} ${value}`, person);
    return changed;
  }

  #personClaimOf(caller) {
    return caller && this.access.files.tenant.issuers[caller.issuer]?.person_claim;
  }

  /** The person, or whoever started the workload. */
  personBehind(caller) {
    const claim = caller?.claims.find(({ name }) => name === this.#personClaimOf(caller));
    return caller?.person ?? (claim && this.#starters.get(`${caller.issuer} ${claim.value}`));
  }

  /** Of a request with this credential, under a grant if there is one. */
  behind(credential, grant) {
    const minters = (one) => (one ? [one.credential, ...minters(one.parent)] : []);
    const issuers = (id) => (id ? [id, ...issuers(this.credentials.all.get(id).issuedWith)] : []);
    const callers = [credential, ...minters(grant)].flatMap(issuers).map((id) => this.credentials.all.get(id).caller);
    return {
      barred: unique(callers.flatMap((caller) => this.personBehind(caller) ?? [])).sort(),
      unlinked: callers.some((caller) => this.#personClaimOf(caller) && !this.personBehind(caller)),
    };
  }
}
