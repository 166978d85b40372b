import type { SecretVerb } from "../../events/grants/grants.js";
import type { ResourceKind } from "../../events/names.js";
import type { Projection, StateOf, TablesOf } from "../projection.js";
import { keyOf, required } from "../table.js";

/** A secret or capability, and what may be done with it. With no `verb`, that is to be handed it or to call it. */
export interface Resource {
  readonly kind: ResourceKind;
  readonly name: string;
  readonly verb?: "use" | undefined;
}

export interface Holding extends Resource {
  readonly principal: string;
}

/** What a standing grant gives: one holding for each verb. */
export interface Granted extends Omit<Holding, "verb"> {
  readonly verbs?: readonly SecretVerb[] | undefined;
}

export interface StandingGrant extends Granted {
  readonly id: string;
  readonly stack: string;
  readonly reason?: string | undefined;
  readonly position: number;
  readonly createdAt: string;
  readonly revokedAt?: string;
}

export interface StandingGrantRows {
  /** By id. */
  standingGrants: StandingGrant;
  /** The newest grant's id, revoked or not, by kind, name, principal and any verb. */
  holdings: string;
  /** Every grant's id, by principal and position. */
  standingByPrincipal: string;
  /** How many live grants a principal holds. */
  standingCounts: number;
}

type State = StateOf<StandingGrantRows>;
type Tables = TablesOf<StandingGrantRows>;

function holdingKey({ kind, name, principal, verb }: Holding): string {
  return `${kind} ${name} ${principal}${verb === undefined ? "" : ` ${verb}`}`;
}

export function holdingsOf({ principal, kind, name, verbs = ["release"] }: Granted): Holding[] {
  return verbs.map((verb) => (verb === "use" ? { principal, kind, name, verb } : { principal, kind, name }));
}

/** The `verbs` of the standing grant that gives these holdings of one resource. */
export function verbsOf(holdings: readonly Resource[]): SecretVerb[] | undefined {
  return holdings.some(({ verb }) => verb) ? holdings.map(({ verb }) => verb ?? "release").sort() : undefined;
}

export function newestStandingGrant(state: State, holding: Holding): StandingGrant | undefined {
  const id = state.holdings.get(holdingKey(holding));
  return id === undefined ? undefined : required(state.standingGrants, id);
}

export function liveStandingGrant(state: State, holding: Holding): StandingGrant | undefined {
  const grant = newestStandingGrant(state, holding);
  return grant?.revokedAt === undefined ? grant : undefined;
}

function addToCount(tables: Tables, principal: string, change: number): void {
  tables.standingCounts.set(principal, (tables.standingCounts.get(principal) ?? 0) + change);
}

export const standingGrantTables: Projection<StandingGrantRows> = {
  tables: ["standingGrants", "holdings", "standingByPrincipal", "standingCounts"],
  folds: {
    StandingGrantPut(tables, { at, position, data: { grant: id, staged: _, ...grant } }) {
      tables.standingGrants.set(id, { id, ...grant, position, createdAt: at });
      for (const holding of holdingsOf(grant)) tables.holdings.set(holdingKey(holding), id);
      tables.standingByPrincipal.set(keyOf(grant.principal, position), id);
      addToCount(tables, grant.principal, 1);
    },
    StandingGrantRevoked(tables, { at, data }) {
      tables.standingGrants.set(data.grant, { ...required(tables.standingGrants, data.grant), revokedAt: at });
      addToCount(tables, data.principal, -1);
    },
  },
};
