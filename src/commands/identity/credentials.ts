import type { Fingerprint } from "../../events/fields.js";
import type { CredentialTerms } from "../../events/identity/credentials.js";
import type { Credential } from "../../projections/identity/credentials.js";
import { required } from "../../projections/table.js";
import { authorize } from "../authority.js";
import { accept, type Decider, isDeclined, isoTime, refuse, reply } from "../decision.js";
import { revokingCredentials } from "../grants/bulk-revocation.js";
import { enabledPerson, makingRoom } from "./people.js";
import { managedPrincipal } from "./principals.js";

export interface IssueCredential {
  readonly id: string;
  readonly terms: CredentialTerms;
  readonly ttlMs?: number | undefined;
  readonly fingerprint: Fingerprint;
}

export function issueCredential({ id, terms, ttlMs, fingerprint }: IssueCredential): Decider<Credential> {
  return (state, context) => {
    const { actor, now } = context;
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
      [...(person ? makingRoom(state, person.handle, context) : []), { type: "CredentialIssued", data }],
      (after) => required(after.credentials, id),
    );
  };
}

export function revokeCredential(id: string): Decider<{ credential: Credential; revoked: boolean }> {
  return (state, context) => {
    const credential = state.credentials.get(id);
    if (credential === undefined) return refuse("not_found", `no credential ${id}; see: txco auth token list`);
    if (credential.revokedAt !== undefined) return reply({ credential, revoked: false });
    return accept(revokingCredentials(state, [id], context), (after) => ({
      credential: required(after.credentials, id),
      revoked: true,
    }));
  };
}
