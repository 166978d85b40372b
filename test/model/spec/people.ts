import { callerOf } from "./files.js";
import { demand } from "./refusal.js";

/** People, and the sign-ins of people and workloads. Whether a token is genuine has been settled by then. */
export class People {
  all = new Map();
  /** Whose each account at an issuer is. */
  #accounts = new Map();
  /** How often each token has signed in. */
  #uses = new Map();

  constructor(
    readonly access,
    readonly credentials,
  ) {}

  #withEmail(email) {
    return email && [...this.all.values()].find((person) => person.email === email && !person.erased);
  }

  found(handleOrEmail) {
    const person = this.all.get(handleOrEmail) ?? this.#withEmail(handleOrEmail);
    demand(person, "not_found");
    return person;
  }

  "person/add"({ handle, email }) {
    const person = this.all.get(handle);
    demand((this.#withEmail(email) ?? person) === person, "conflict");
    demand(!person || (!person.disabled && (email === undefined || this.#withEmail(email) === person)), "conflict");
    if (!person) this.all.set(handle, { handle, email, disabled: false, sealed: email !== undefined });
    return { handle, created: !person };
  }

  "person/disable"(params, context) {
    const person = this.found(params.person);
    const changed = !person.disabled;
    const revoked = changed ? this.credentials.revokeAllOf(person.handle, context) : [];
    person.disabled = true;
    return {
      changed,
      status: "disabled",
      credentials_revoked: (ids) => ids?.toSorted().join() === revoked.sort().join(),
    };
  }

  "person/erase"(params) {
    const person = this.found(params.person);
    const changed = person.sealed;
    if (changed) Object.assign(person, { sealed: false, erased: true });
    return { changed, email: undefined };
  }

  "person/enable"(params) {
    const person = this.found(params.person);
    const changed = person.disabled;
    person.disabled = false;
    return { changed, status: "active" };
  }

  /** `account` is given for a person: its `sub`, its verified `email`, and the handle that a newcomer would get. */
  "sign-in"({ token, identity, account }, { now, drawn }) {
    const { files } = this.access;
    const person = account && this.#ownerOf(account, identity);
    const caller = callerOf({ ...identity, person: person?.handle });
    demand(files.trusts(caller), "unauthorized");
    const { sign_ins_per_token, session_ttl } = files.tenant.issuers[caller.issuer];
    const uses = this.#uses.get(token) ?? 0;
    demand(uses < sign_ins_per_token, "unauthorized");
    demand(person || files.everyoneNamed.some((who) => files.names(who, caller)), "unauthorized", "no_entry");
    demand(!person?.disabled, "unauthorized", "person_disabled");

    this.#uses.set(token, uses + 1);
    if (person) {
      this.all.set(person.handle, Object.assign(person, { linked: true, sealed: person.sealed || !person.linked }));
      this.#accounts.set(account.sub, person);
    }
    const expiresAt = now + session_ttl * 1000;
    this.credentials.add({ id: drawn.credential, role: person ? "person" : "workload", caller, expiresAt });
    return { person: person?.handle, expiresAt: new Date(expiresAt).toISOString() };
  }

  #ownerOf({ sub, email, newcomer }, identity) {
    if (this.#accounts.has(sub)) return this.#accounts.get(sub);
    // A sign-in goes by the email even of a person who was erased.
    const added = email && [...this.all.values()].findLast((person) => person.email === email);
    if (added && (!added.linked || added.disabled)) return added;
    const { files } = this.access;
    const caller = callerOf({ ...identity, person: newcomer });
    const inGroup = Object.keys(files.tenant.groups).some((group) => files.names({ group }, caller));
    demand(inGroup && !this.all.has(newcomer), "unauthorized", "unknown_person");
    return { handle: newcomer, email: added ? undefined : email, disabled: false };
  }
}
