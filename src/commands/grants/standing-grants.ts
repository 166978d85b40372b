import type { NewEvent } from "../../events/index.js";
import { owningStack, type ResourceKind } from "../../events/names.js";
import {
  type Granted,
  type Holding,
  holdingsOf,
  liveStandingGrant,
  newestStandingGrant,
  type StandingGrant,
  verbsOf,
} from "../../projections/grants/standing-grants.js";
import type { State } from "../../projections/state.js";
import { required, rows, under } from "../../projections/table.js";
import { accept, type Decider, isDeclined, refuse, reply } from "../decision.js";
import { enabledPrincipal, isUser, managedPrincipal } from "../identity/principals.js";

export const standingGrantsMax = 1024;

/** Gives the verbs that the principal lacks, as one grant. If it lacks none, it answers one that it holds. */
export function putStandingGrant(
  stack: string,
  wanted: Granted,
  reason?: string,
): Decider<{ grant: StandingGrant; created: boolean }> {
  return (state, { newId }) => {
    const principal = enabledPrincipal(state, stack, wanted.principal);
    if (isDeclined(principal)) return principal;
    const lacking = holdingsOf(wanted).filter((holding) => !liveStandingGrant(state, holding));
    const [held] = holdingsOf(wanted).flatMap((holding) => liveStandingGrant(state, holding) ?? []);
    if (held !== undefined && lacking.length === 0) return reply({ grant: held, created: false });
    if ((state.standingCounts.get(principal.name) ?? 0) >= standingGrantsMax) {
      return refuse("too_many", `${principal.name} already holds ${standingGrantsMax} live grants; revoke one first`);
    }
    const data = { grant: newId("grt"), ...wanted, verbs: verbsOf(lacking), stack: owningStack(stack), reason };
    return accept([{ type: "StandingGrantPut", data }], (after) => ({
      grant: required(after.standingGrants, data.grant),
      created: true,
    }));
  };
}

/** A standing grant by its id, optionally pinned to a principal, or by what it grants. */
export type StandingGrantRef = { readonly id: string; readonly principal?: string | undefined } | Holding;

/** A name stands for every verb, so it may find two grants. The newer comes first. */
function findStandingGrants(state: State, ref: StandingGrantRef): StandingGrant[] {
  if ("id" in ref) {
    const grant = state.standingGrants.get(ref.id);
    return grant !== undefined && (ref.principal ?? grant.principal) === grant.principal ? [grant] : [];
  }
  const [released, used] = [newestStandingGrant(state, ref), newestStandingGrant(state, { ...ref, verb: "use" })];
  return [released ?? [], used?.id === released?.id ? [] : (used ?? [])].flat().sort((a, b) => b.position - a.position);
}

export function revokeStandingGrant(
  stack: string,
  ref: StandingGrantRef,
  reason?: string,
): Decider<{ grant: StandingGrant; revoked: boolean }> {
  return (state) => {
    const found = findStandingGrants(state, ref);
    const live = found.filter(({ revokedAt }) => revokedAt === undefined);
    const grant = live[0] ?? found[0];
    if (grant === undefined) {
      const what = "id" in ref ? ref.id : `of the ${ref.kind} ${ref.name}`;
      const whose = ref.principal === undefined ? "in this tenant" : `to ${ref.principal}`;
      return refuse("not_found", `no standing grant ${what} ${whose}; see: txco grant list --stack ${stack}`);
    }
    const { id, principal, kind, name } = grant;
    const managed = managedPrincipal(state, stack, principal);
    if (isDeclined(managed)) return managed;
    if (live.length === 0) return reply({ grant, revoked: false });
    const events = live.map(
      ({ id, verbs }): NewEvent => ({
        type: "StandingGrantRevoked",
        data: { grant: id, principal, kind, name, verbs: verbs && [...verbs], reason },
      }),
    );
    return accept(events, (after) => ({
      grant: { ...required(after.standingGrants, id), verbs: verbsOf(live.flatMap(holdingsOf)) },
      revoked: true,
    }));
  };
}

export interface HeldBy {
  /** Absent for an auditor, who reads what any stack manages. */
  readonly stack: string | undefined;
  readonly principal: string;
  readonly kind?: ResourceKind | undefined;
  readonly includeRevoked: boolean;
}

export function listHeldBy({ stack, principal, kind, includeRevoked }: HeldBy): Decider<StandingGrant[]> {
  return (state) => {
    if (state.principals.get(principal) === undefined && !isUser(principal)) return reply([]);
    const managed = stack === undefined ? undefined : managedPrincipal(state, stack, principal);
    if (managed !== undefined && isDeclined(managed)) return managed;
    const grants = rows(state.standingByPrincipal, { prefix: under(principal), reverse: true })
      .map((id) => required(state.standingGrants, id))
      .filter((grant) => (kind ?? grant.kind) === grant.kind && (includeRevoked || grant.revokedAt === undefined));
    return reply(grants);
  };
}

export function listHolders(kind: ResourceKind, name: string): Decider<StandingGrant[]> {
  return (state) =>
    reply(
      [...new Set(rows(state.holdings, { prefix: under(kind, name) }))]
        .map((id) => required(state.standingGrants, id))
        .filter((grant) => grant.revokedAt === undefined)
        .sort((a, b) => b.position - a.position),
    );
}
