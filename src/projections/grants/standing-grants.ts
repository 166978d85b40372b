import type { ResourceKind } from "../../events/names.js";
import type { Projection, StateOf, TablesOf } from "../projection.js";
import { keyOf, required } from "../table.js";

export interface Holding {
  readonly principal: string;
  readonly kind: ResourceKind;
  readonly name: string;
}

export interface StandingGrant extends Holding {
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
  /** The newest grant's id, revoked or not, by kind, name and principal. */
  holdings: string;
  /** Every grant's id, by principal and position. */
  standingByPrincipal: string;
  /** How many live grants a principal holds. */
  standingCounts: number;
}

type State = StateOf<StandingGrantRows>;
type Tables = TablesOf<StandingGrantRows>;

function holdingKey({ kind, name, principal }: Holding): string {
  return `${kind} ${name} ${principal}`;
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
      tables.holdings.set(holdingKey(grant), id);
      tables.standingByPrincipal.set(keyOf(grant.principal, position), id);
      addToCount(tables, grant.principal, 1);
    },
    StandingGrantRevoked(tables, { at, data }) {
      tables.standingGrants.set(data.grant, { ...required(tables.standingGrants, data.grant), revokedAt: at });
      addToCount(tables, data.principal, -1);
    },
  },
};
