import { callerOf } from "./files.js";
import { demand, isWithin, wholeSeconds } from "./refusal.js";

const runnerOps = ["delegate/mint", "delegate/renew", "delegate/close", "token"];
const signedInOps = [...runnerOps, "delegate/get", "secret/set"];
const stackOps = /^(token$|grant\/|principal\/|notebook\/|delegate\/(?!contain))/;

/** Whether the role may call the op at all. `token` is the route that hands a run grant over. */
export function mayCall(role, op) {
  if (op.startsWith("approval/")) return role !== "rule";
  if (role === "auditor") return op === "delegate/get";
  if (role === "runner") return runnerOps.includes(op);
  if (role === "person" || role === "workload") return signedInOps.includes(op);
  if (role === "operator") return !op.startsWith("tenant/");
  return role === "admin" || stackOps.test(op);
}

/** Who may ask for anything, judged at the moment when the command is decided. */
export class Credentials {
  all = new Map();
  recent = [];

  constructor(
    readonly access,
    readonly person,
    readonly revoked,
  ) {}

  /** How it has ended, if it has. An admin's revocation counts once the deciding node has that much of `_system`. */
  endOf(id, { now, systemSize = Number.POSITIVE_INFINITY }) {
    const { role, revokedAfter, expiresAt } = this.all.get(id);
    if (revokedAfter !== undefined && (role !== "admin" || revokedAfter < systemSize)) return "revoked";
    return now >= expiresAt ? "expired" : undefined;
  }

  /** Its own, and those that the files give whoever signed in. */
  rolesOf(id) {
    const { role, caller } = this.all.get(id);
    return [role, ...["auditor", "operator"].filter((declared) => this.access.files.hasRole(caller, declared))];
  }

  isDisabled({ person }) {
    return !!person && this.person(person).disabled;
  }

  admit(op, context) {
    const { role, credential, stack } = context;
    const roles = credential ? this.rolesOf(credential) : [role];
    if (credential) {
      const { stack: bound, caller } = this.all.get(credential);
      demand(!this.endOf(credential, context), "unauthorized");
      demand(!caller || (!this.isDisabled(caller) && this.access.files.trusts(caller)), "unauthorized");
      demand(!bound || (role === "runner" ? stack === bound : isWithin(stack, bound)), "forbidden");
      demand(
        roles.some((one) => mayCall(one, op)),
        "forbidden",
      );
    }
    const waits = roles.every((one) => ["stack", "runner", "rule", "person", "workload"].includes(one));
    demand(!waits || !this.access.suspended, "no_tenant");
  }

  add(credential) {
    this.all.set(credential.id, credential);
    this.recent = [...this.recent.slice(-15), credential];
    return credential;
  }

  /** Answers the ids of those that were live. */
  revokeAllOf(person, context) {
    const live = [...this.all.values()].filter(
      ({ id, caller }) => caller?.person === person && !this.endOf(id, context),
    );
    for (const { id } of live) this["token/revoke"]({ id }, { now: context.now, position: context.position });
    return live.map(({ id }) => id);
  }

  /** The credential, if what it obtains ends with it. An admin's is the exception. */
  bounding(id) {
    const credential = this.all.get(id);
    return credential?.role === "admin" ? undefined : credential;
  }

  "token/create"({ ttl, ...terms }, { role, credential: issuedWith, now, drawn }) {
    demand(terms.role !== "admin" || role === "admin", "forbidden");
    if (terms.principal) this.access.managed(terms.stack, terms.principal);
    if (terms.person) demand(!this.person(terms.person).disabled, "user_disabled");
    const caller = terms.person && callerOf(terms);
    const credential = this.add({
      id: drawn.credential,
      ...terms,
      caller,
      issuedWith,
      expiresAt: ttl && now + ttl * 1000,
    });
    return { id: credential.id, ...terms, expires_at: wholeSeconds(credential.expiresAt) };
  }

  "token/revoke"({ id }, { role, now, position }) {
    const credential = this.all.get(id);
    demand(credential.role !== "admin" || role === "admin", "not_found");
    const revoked = credential.revokedAfter === undefined;
    credential.revokedAfter ??= position;
    if (this.bounding(id)) this.revoked(id, now);
    return { revoked, live: false };
  }
}
