import type { Fingerprint } from "../../events/fields.js";
import type { CredentialTerms } from "../../events/identity/credentials.js";
import type { Credential } from "../../projections/identity/credentials.js";
import { required } from "../../projections/table.js";
import { authorize } from "../authority.js";
import { accept, type Decider, isDeclined, isoTime, refuse, reply } from "../decision.js";
import { enabledPerson, makingRoom } from "./people.js";
import { managedPrincipal } from "./principals.js";

export interface IssueCredential {
  readonly id: string;
  readonly terms: CredentialTerms;
  readonly ttlMs?: number | undefined;
  readonly fingerprint: Fingerprint;
}

export function issueCredential({ id, terms, ttlMs, fingerprint }: IssueCredential): Decider<Credential> {
  return (state, { actor, now }) => {
    const beyond = authorize(state, actor, { verb: "issue", terms }, now);
    if (beyond !== undefined) return beyond;
    const person = terms.person === undefined ? undefined : enabledPerson(state, terms.person);
    if (person !== undefined && isDeclined(person)) return person;
    if (terms.principal !== undefined && terms.stack !== undefined) {
      const principal = managedPrincipal(state, terms.stack, terms.principal);
      if (isDeclined(principal)) return principal;
    }
    const expires_at = ttlMs === undefined ? undefined : isoTime(now + ttlMs);
    const data = { credential: id, ...terms, expires_at, fingerprint };
    return accept(
      [...(person ? makingRoom(state, person.handle, now) : []), { type: "CredentialIssued", data }],
      (after) => required(after.credentials, id),
    );
  };
}

export function revokeCredential(id: string): Decider<{ credential: Credential; revoked: boolean }> {
  return (state) => {
    const credential = state.credentials.get(id);
    if (credential === undefined) return refuse("not_found", `no credential ${id}; see: txco auth token list`);
    if (credential.revokedAt !== undefined) return reply({ credential, revoked: false });
    return accept([{ type: "CredentialRevoked", data: { credential: id } }], (after) => ({
      credential: required(after.credentials, id),
      revoked: true,
    }));
  };
}
