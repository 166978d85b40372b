import { law, uphold } from "./law.js";
import { Provenance } from "./provenance.js";
import { appOf, isWithin } from "./spec/refusal.js";

/** Whether a credential on these terms may have this grant's work, and the secrets that it was handed. */
function covers(terms, grant, released) {
  // An operator's scope is the tenant, and that of a person or workload is for the files to say.
  if (terms.stack === undefined) return terms.role !== "auditor";
  const app = appOf(terms.stack);
  const reaches = ({ scope }) => scope === "tenant" || isWithin(scope.replace(/^stack:/, ""), app);
  if (!isWithin(appOf(grant.stack), app) || !released.every(reaches)) return false;
  if (terms.role !== "runner") return terms.role === "stack";
  return (
    grant.stack === terms.stack &&
    grant.principal === terms.principal &&
    released.every(({ sandbox }) => terms.allow.includes(sandbox)) &&
    (grant.node_class !== "reviewed" || terms.node_class === "reviewed")
  );
}

/** Holds each release and call against the credentials behind it. What an admin obtains is the stated exception. */
export class CredentialLaw {
  #provenance = new Provenance();
  #credentials = new Map();

  observe(event) {
    const { type, data } = event;
    this.#provenance.observe(event);
    if (type === "CredentialIssued" || type === "SignedIn") this.#credentials.set(data.credential, { ...data });
    if (type === "CredentialRevoked") this.#credentials.get(data.credential).revoked = true;
    if (["SandboxOpened", "CapabilityCalled", "NetworkCalled"].includes(type)) this.#check(event);
  }

  #check(use) {
    const { mint, ancestors, fetch } = this.#provenance.of(use);
    for (const cause of [mint, fetch, ...ancestors]) {
      if (!cause || cause.actor.kind === "admin" || cause.actor.kind === "rule") continue;
      const terms = this.#credentials.get(cause.actor.id);
      const ended = terms.revoked || terms.expires_at <= use.at;
      // A child's principal, stack and node class are the choice of its own minter.
      const inScope =
        ancestors.includes(cause) || covers(terms, mint.data, use.data.released ?? (use.data.origin ? [use.data] : []));
      uphold(law.bounded, !ended && inScope, { terms, use });
    }
  }
}
