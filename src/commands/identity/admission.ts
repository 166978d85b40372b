import type { MintRequest } from "../../events/grants/grants.js";
import type { Identity } from "../../events/identity/people.js";
import { appStack } from "../../events/names.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import type { ActorEntry } from "../../stacks/access/access-file.js";
import type { DeclaredAccess, DeclaredPrincipal, Mention } from "../../stacks/access/declared-access.js";
import { accessPath } from "../../stacks/layout.js";

/** What an entry has to admit, all of it. */
export type Terms = Pick<MintRequest, "stack" | "principal" | "allow" | "ttl" | "budget" | "node_class">;

/** The entry that admits a mint, or else why none does. */
export type Admission =
  | { readonly entry: string; readonly until?: number | undefined; readonly why?: undefined }
  | { readonly entry?: undefined; readonly why: string };

export function termsOf({ stack, principal, sandboxes, ttl, budget, nodeClass }: RunGrant): Terms {
  return { stack, principal, allow: sandboxes.map(({ name }) => name), ttl, budget, node_class: nodeClass };
}

/** The entries of a principal that name this identity, whether or not they have run out. */
export function entriesFor(
  access: DeclaredAccess,
  principal: DeclaredPrincipal,
  identity: Identity,
): Mention<ActorEntry>[] {
  return principal.actors.filter(({ who }) => access.matches(who, identity));
}

export function sandboxesOf(entry: ActorEntry, principal: DeclaredPrincipal): readonly string[] {
  return entry.sandboxes ?? principal.sandboxes;
}

export function hasRunOut({ until }: ActorEntry, now: number): boolean {
  return until !== undefined && now >= until;
}

function ceilingPassed(entry: ActorEntry, principal: DeclaredPrincipal, terms: Terms, now: number): string | undefined {
  const sandboxes = sandboxesOf(entry, principal);
  if (hasRunOut(entry, now)) return `ran out at ${new Date(entry.until ?? 0).toISOString()}`;
  if (!terms.allow.every((name) => sandboxes.includes(name)))
    return `allows only the sandboxes ${sandboxes.join(", ") || "(none)"}`;
  if (terms.node_class === "reviewed" && entry.node_class !== "reviewed") return "allows only unreviewed nodes";
  if (terms.ttl > (entry.ttl ?? terms.ttl)) return `allows a ttl of at most ${entry.ttl} seconds`;
  return terms.budget > (entry.budget ?? terms.budget) ? `allows a budget of at most ${entry.budget}` : undefined;
}

/** Whether the applied files let a person or workload hold a run grant on these terms. An operator may hold any. */
export function admission(access: DeclaredAccess, identity: Identity, terms: Terms, now: number): Admission {
  const declared = access.principals.get(terms.principal);
  const principal = declared?.stack === appStack(terms.stack) ? declared : undefined;
  const tried = (principal ? entriesFor(access, principal, identity) : []).map(({ name, who }) => ({
    entry: name,
    until: who.until,
    passed: principal && ceilingPassed(who, principal, terms, now),
  }));
  const operator = access.roles.operator.find(({ who }) => access.matches(who, identity));
  const [lasting] = tried
    .filter(({ passed }) => !passed)
    .sort((a, b) => (b.until ?? Number.MAX_VALUE) - (a.until ?? Number.MAX_VALUE));
  if (lasting !== undefined) return { entry: lasting.entry, until: lasting.until };
  if (operator !== undefined) return { entry: operator.name };

  if (principal === undefined)
    return { why: `${appStack(terms.stack)}/${accessPath} does not declare ${terms.principal}` };
  if (tried.length > 0) return { why: tried.map(({ entry, passed }) => `${entry} ${passed}`).join("; ") };
  const nearest = identity.person === undefined ? access.nearest(principal.actors, identity) : undefined;
  if (nearest === undefined)
    return { why: `no actor of ${terms.principal} in ${principal.stack}/${accessPath} names it` };
  return { why: `${nearest.entry} wants another value of the claim ${nearest.unmet.join(" and ")}` };
}
