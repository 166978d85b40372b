import { scopeOf, tenantScope } from "../../events/fields.js";
import type { NewEvent } from "../../events/index.js";
import { owningStack, type PullPolicy, pullPolicy, tenantStackName } from "../../events/names.js";
import { principalSubject, scopeSubject } from "../../projections/access.js";
import { namedBy, resourceOf, resourcesOf } from "../../projections/grants/run-grants.js";
import {
  type Granted,
  holdingsOf,
  newestStandingGrant,
  type StandingGrant,
  verbsOf,
} from "../../projections/grants/standing-grants.js";
import type { Secret } from "../../projections/secrets.js";
import type { State } from "../../projections/state.js";
import { required, rows, under } from "../../projections/table.js";
import type { Catalogue } from "../stacks/catalogue.js";

/** One step that an apply takes to make the ledger say what the files do. */
export type AccessChange = (
  | { readonly action: "create_principal"; readonly principal: string }
  | ({ readonly action: "grant" } & Granted)
  | ({ readonly action: "revoke"; readonly grant: string } & Granted)
  | {
      readonly action: "set_pull";
      readonly scope: string;
      readonly name: string;
      readonly from: PullPolicy;
      readonly pull: PullPolicy;
    }
) & {
  readonly stack: string;
  /** It undoes a change made by hand to something declared. One that `tightened` access needs `--overwrite-drift`. */
  readonly drift?: "tightened" | "loosened" | undefined;
};

/** The stacks in effect, and those that an apply would leave. */
export interface Revision {
  readonly before: Catalogue;
  readonly after: Catalogue;
}

/** The resources that a catalogue's files give a principal. Undefined if none declares it. */
export function declaredResources(catalogue: Catalogue, principal: string): string[] | undefined {
  const declared = catalogue.access.principals.get(principal);
  const sandboxes = declared && catalogue.stack(declared.stack)?.sandboxes;
  return declared && resourcesOf(declared.sandboxes.flatMap((name) => sandboxes?.get(name) ?? []));
}

export function liveGrantsOf(state: State, principal: string): StandingGrant[] {
  const grants = rows(state.standingByPrincipal, { prefix: under(principal) }).map((id) =>
    required(state.standingGrants, id),
  );
  return grants.filter(({ revokedAt }) => revokedAt === undefined);
}

function principalsIn(catalogue: Catalogue, stack: string): string[] {
  return Object.keys(catalogue.stack(stack)?.access?.principals ?? {});
}

/** All in the state that one stack's changes depend on. */
export function subjectsOf({ before, after }: Revision, stack: string): string[] {
  const principals = new Set([...principalsIn(before, stack), ...principalsIn(after, stack)]);
  return [scopeSubject(scopeDeclaredBy(stack)), ...[...principals].map(principalSubject)];
}

/** What applying, or removing, one stack changes for the principals that it declares or did. */
export function principalChanges(state: State, { before, after }: Revision, stack: string): AccessChange[] {
  const dropped = principalsIn(before, stack).filter((principal) => !after.access.principals.has(principal));
  return [...principalsIn(after, stack), ...dropped].flatMap((principal) => {
    const [was, wanted] = [declaredResources(before, principal), declaredResources(after, principal) ?? []];
    const held = new Set<string>();
    const changes: AccessChange[] = state.principals.get(principal)
      ? []
      : [{ action: "create_principal", stack, principal }];
    for (const grant of liveGrantsOf(state, principal)) {
      const { id, kind, name, verbs } = grant;
      const given = holdingsOf(grant).map(({ verb }) => resourceOf(kind, name, verb));
      // A grant with one verb too many goes whole, and the verb that is wanted is given again.
      const unwanted = given.find((resource) => !wanted.includes(resource));
      const drift = was === undefined || was.includes(unwanted ?? "") ? undefined : "loosened";
      if (unwanted === undefined) for (const resource of given) held.add(resource);
      else changes.push({ action: "revoke", stack, grant: id, principal, kind, name, verbs, drift });
    }
    for (const resource of wanted.filter((each) => !held.has(each))) {
      const holding = { principal, ...namedBy(resource) };
      const drift = was?.includes(resource) && newestStandingGrant(state, holding)?.revokedAt ? "tightened" : undefined;
      const { kind, name } = holding;
      changes.push({ action: "grant", stack, principal, kind, name, verbs: verbsOf([holding]), drift });
    }
    return changes;
  });
}

/** The scope whose pull policies a stack's file declares. */
export function scopeDeclaredBy(stack: string): string {
  return stack === tenantStackName ? tenantScope : scopeOf(stack);
}

/** What applying, or removing, the stack that declares a secret's scope changes for that secret. */
export function policyChange({ before, after }: Revision, stack: string, secret: Secret): AccessChange | undefined {
  const { scope, name, pull: from } = secret;
  const was = before.access.pullOf(scope, name);
  const pull = after.access.pullOf(scope, name) ?? (was && "none");
  if (pull === undefined || pull === from || secret.revokedAt !== undefined) return undefined;
  const width = (policy: PullPolicy): number => pullPolicy.options.indexOf(policy);
  const byHand = was === undefined || was === from ? undefined : width(from) < width(was) ? "tightened" : "loosened";
  const drift = byHand === "tightened" && width(pull) < width(from) ? undefined : byHand;
  return { action: "set_pull", stack, scope, name, from, pull, drift };
}

export function eventOf(change: AccessChange, newId: (prefix: string) => string, staged?: string): NewEvent {
  const stack = owningStack(change.stack);
  if (change.action === "create_principal")
    return { type: "PrincipalCreated", data: { principal: change.principal, stack, staged } };
  if (change.action === "set_pull") {
    return { type: "SecretPolicySet", data: { scope: change.scope, name: change.name, pull: change.pull, staged } };
  }
  const { principal, kind, name } = change;
  const verbs = change.verbs && [...change.verbs];
  const reason = `${change.action === "grant" ? "" : "not "}declared in ${change.stack}/ACCESS.yaml`;
  return change.action === "grant"
    ? { type: "StandingGrantPut", data: { grant: newId("grt"), principal, kind, name, verbs, stack, reason, staged } }
    : { type: "StandingGrantRevoked", data: { grant: change.grant, principal, kind, name, verbs, reason, staged } };
}

export function grantedInWords({ kind, name, verbs }: Omit<Granted, "principal">): string {
  return `${verbs === undefined ? "" : `the ${verbs.join(" and ")} of `}the ${kind} ${name}`;
}

export function changeInWords(change: AccessChange): string {
  switch (change.action) {
    case "create_principal":
      return `${change.principal} is created`;
    case "grant":
      return `${change.principal} gains ${grantedInWords(change)}${change.drift ? ", which was revoked by hand" : ""}`;
    case "revoke":
      return `${change.principal} loses ${grantedInWords(change)}${change.drift ? ", which was granted by hand" : ""}`;
    case "set_pull": {
      const whose = change.scope === tenantScope ? "the tenant's" : `${change.stack}'s`;
      return `the pull policy of ${whose} ${change.name} goes from ${change.from}${change.drift ? ", as it was set by hand," : ""} to ${change.pull}`;
    }
  }
}
