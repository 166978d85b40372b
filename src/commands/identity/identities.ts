import type { Actor, Role } from "../../events/fields.js";
import type { Identity } from "../../events/identity/people.js";
import type { State } from "../../projections/state.js";
import { catalogueOf } from "../stacks/catalogue.js";

export function isSignedIn({ kind }: Pick<Actor, "kind">): boolean {
  return kind === "person" || kind === "workload";
}

/** Who a person's or a workload's credential is. */
export function identityOf(state: State, actor: Actor): Identity | undefined {
  return isSignedIn(actor) ? state.credentials.get(actor.id ?? "")?.identity : undefined;
}

/** A credential's own role, or one that `TENANT.yaml` gives whoever signed in. */
export function hasRole(state: State, actor: Actor, role: Role): boolean {
  const identity = identityOf(state, actor);
  return (
    actor.kind === role ||
    (identity !== undefined &&
      catalogueOf(state)
        .access.rolesOf(identity)
        .some((held) => held === role))
  );
}

/** Whether the caller may read the whole of the tenant's record. */
export function isReviewer(state: State, actor: Actor): boolean {
  return actor.kind === "admin" || hasRole(state, actor, "operator") || hasRole(state, actor, "auditor");
}

/** Signing in again makes no one else of a person, or of a job whose claims are the same. */
export function isSameIdentity(one: Identity | undefined, other: Identity | undefined): boolean {
  const keyOf = ({ person, issuer_url, claims }: Identity): string => person ?? JSON.stringify([issuer_url, claims]);
  return one !== undefined && other !== undefined && keyOf(one) === keyOf(other);
}

export function identityInWords({ person, issuer }: Identity): string {
  return person ?? `this workload of ${issuer}`;
}
