import { demand, isWithin, wholeSeconds } from "./refusal.js";

const runnerOps = ["delegate/mint", "delegate/renew", "delegate/close", "token"];
const stackOps = /^(token$|grant\/|principal\/|notebook\/|delegate\/(?!contain))/;

/** Whether the role may call the op at all. `token` is the route that hands a run grant over. */
export function mayCall(role, op) {
  if (role === "auditor") return op === "delegate/get";
  if (role === "runner") return runnerOps.includes(op);
  return role === "admin" || stackOps.test(op);
}

/** Who may ask for anything, judged at the moment when the command is decided. */
export class Credentials {
  all = new Map();
  recent = [];

  constructor(
    readonly access,
    readonly revoked,
  ) {}

  /** How it has ended, if it has. An admin's revocation counts once the deciding node has that much of `_system`. */
  endOf(id, { now, systemSize = Number.POSITIVE_INFINITY }) {
    const { role, revokedAfter, expiresAt } = this.all.get(id);
    if (revokedAfter !== undefined && (role !== "admin" || revokedAfter < systemSize)) return "revoked";
    return now >= expiresAt ? "expired" : undefined;
  }

  admit(op, context) {
    const { role, credential, stack } = context;
    if (credential) {
      demand(!this.endOf(credential, context), "unauthorized");
      const bound = this.all.get(credential).stack;
      demand(!bound || (role === "runner" ? stack === bound : isWithin(stack, bound)), "forbidden");
      demand(mayCall(role, op), "forbidden");
    }
    if (["stack", "runner", "rule"].includes(role)) demand(!this.access.suspended, "no_tenant");
  }

  /** The credential, if what it obtains ends with it. An admin's is the exception. */
  bounding(id) {
    const credential = this.all.get(id);
    return credential?.role === "admin" ? undefined : credential;
  }

  "token/create"({ ttl, ...terms }, { now, drawn }) {
    if (terms.principal) this.access.managed(terms.stack, terms.principal);
    const credential = { id: drawn.credential, ...terms, expiresAt: ttl && now + ttl * 1000 };
    this.all.set(credential.id, credential);
    this.recent = [...this.recent.slice(-15), credential];
    return { id: credential.id, ...terms, expires_at: wholeSeconds(credential.expiresAt) };
  }

  "token/revoke"({ id }, { now, position }) {
    const credential = this.all.get(id);
    const revoked = credential.revokedAfter === undefined;
    credential.revokedAfter ??= position;
    if (this.bounding(id)) this.revoked(id, now);
    return { revoked, live: false };
  }
}
