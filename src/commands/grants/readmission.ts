import type { Identity } from "../../events/identity/people.js";
import type { NewEvent } from "../../events/index.js";
import { appStack } from "../../events/names.js";
import { type RunGrant, resourcesOf } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { required } from "../../projections/table.js";
import { accept, type Decider } from "../decision.js";
import { admission, termsOf } from "../identity/admission.js";
import { type Catalogue, catalogueOf } from "../stacks/catalogue.js";
import { dueRevocation } from "./bulk-revocation.js";
import { about, dueExpiry, endReason, isLive } from "./expiry.js";

const grantsPerDecisionMax = 500;

/** Why this person or workload may not hold the grant now, if they may not. */
export function whyNotHolder(state: State, identity: Identity, grant: RunGrant, now: number): string | undefined {
  const { person } = identity;
  // Disabling revokes live credentials only, and a slower clock takes one that had just expired for live.
  if (person !== undefined && state.people.get(person)?.disabledAt !== undefined) return `${person} is disabled`;
  const catalogue = catalogueOf(state);
  return admission(catalogue.access, identity, termsOf(grant), now).why ?? whyMoved(catalogue, identity, grant, now);
}

/**
 * A grant holds copies of its sandboxes. A secret that an edit takes from the principal loses its standing grant, but
 * one that it moves to a sandbox which is not this holder's keeps that, and the copy would go on giving it.
 */
function whyMoved(catalogue: Catalogue, identity: Identity, grant: RunGrant, now: number): string | undefined {
  const terms = termsOf(grant);
  const declared = catalogue.stack(appStack(grant.stack))?.sandboxes;
  const namedIn = (names: readonly string[]): string[] =>
    resourcesOf(names.flatMap((name) => declared?.get(name) ?? []));
  const kept = namedIn(terms.allow);
  const left = grant.allow.filter((resource) => !kept.includes(resource));
  if (left.length === 0) return undefined;

  const all = catalogue.access.principals.get(grant.principal)?.sandboxes ?? [];
  const theirs = all.filter(
    (name) => admission(catalogue.access, identity, { ...terms, allow: [...terms.allow, name] }, now).entry,
  );
  const [held, reached] = [namedIn(all), namedIn(theirs)];
  const moved = left.find((resource) => held.includes(resource) && !reached.includes(resource));
  return moved && `${moved} has moved to a sandbox that no entry gives them`;
}

/** The highest of a live grant and its ancestors whose minter may no longer hold it, and why. */
export function unadmitted(state: State, grant: RunGrant, now: number): { grant: RunGrant; why: string } | undefined {
  if (!isLive(grant, now)) return undefined;
  const above =
    grant.parent === undefined ? undefined : unadmitted(state, required(state.runGrants, grant.parent), now);
  const why = above ? undefined : grant.identity && whyNotHolder(state, grant.identity, grant, now);
  return why === undefined ? above : { grant, why };
}

function notAdmitted(grant: RunGrant): NewEvent {
  return { type: "RunGrantRevoked", data: { ...about(grant), cause: "not_admitted" } };
}

/** Why a grant is not live, whether or not that is recorded yet. Undefined for one that is. */
export function endOf(state: State, grant: RunGrant, now: number): ReturnType<typeof endReason> | undefined {
  if (isLive(grant, now) && dueRevocation(state, grant)) return "revoked";
  return isLive(grant, now) ? unadmitted(state, grant, now) && "not_admitted" : endReason(grant);
}

/** Any answer that treats a grant as ended appends this first, so that no later edit or change of clock revives it. */
export function dueEnd(state: State, grant: RunGrant, now: number): NewEvent[] {
  const revoked = isLive(grant, now) ? dueRevocation(state, grant) : undefined;
  if (revoked !== undefined) return [revoked];
  const found = unadmitted(state, grant, now);
  return found === undefined ? dueExpiry(grant, now) : [notAdmitted(found.grant)];
}

/** Ends one page of the live grants that no entry admits now. It answers where the next page starts, if there is one. */
export function endUnadmitted(after: string | undefined): Decider<string | undefined> {
  return (state, { now }) => {
    const page = state.liveSignedInGrants.scan({ after, limit: grantsPerDecisionMax });
    const events = page.flatMap(([, id]) => {
      const grant = required(state.runGrants, id);
      return unadmitted(state, grant, now)?.grant.id === id ? notAdmitted(grant) : [];
    });
    return accept(events, () => (page.length === grantsPerDecisionMax ? page.at(-1)?.[0] : undefined));
  };
}
