import type { LedgerEvent } from "../events/index.js";
import type { Projection, TablesOf } from "./projection.js";
import { liveSecret, type SecretRows } from "./secrets.js";
import { keyOf } from "./table.js";

export interface AccessRows {
  /** The position of the last change that an apply has to know of, by `principalSubject` or `scopeSubject`. */
  accessRevisions: number;
  /** The events that wait for an activation, by staging id and position. */
  stagedEvents: LedgerEvent;
}

type Tables = TablesOf<AccessRows>;

const unstagedPerPage = 400;

/** The staging id of an event that does nothing until an activation names it. */
export function stagingOf({ data }: LedgerEvent): string | undefined {
  return "staged" in data ? data.staged : undefined;
}

/** A staged event as it takes effect, at the time of its activation. */
export function takingEffect(staged: LedgerEvent, activation: LedgerEvent): LedgerEvent {
  return { ...staged, at: activation.at, data: { ...staged.data, staged: undefined } } as LedgerEvent;
}

export function stage(tables: Tables, staging: string, event: LedgerEvent): void {
  tables.stagedEvents.set(keyOf(staging, event.position), event);
}

/** The events that this activation makes effective, by pages. It has overtaken every other staging, so those are dropped. */
export function* unstage(tables: Tables, activation: LedgerEvent<"StacksActivated">): Generator<LedgerEvent[]> {
  for (let after: string | undefined; ; ) {
    const page = tables.stagedEvents.scan({ after, limit: unstagedPerPage });
    if (page.length === 0) return;
    after = page.at(-1)?.[0];
    yield page.flatMap(([key, event]) => {
      tables.stagedEvents.delete(key);
      return stagingOf(event) === activation.data.staging ? takingEffect(event, activation) : [];
    });
  }
}

export const principalSubject = (principal: string): string => keyOf("principal", principal);
export const scopeSubject = (scope: string): string => keyOf("scope", scope);

function revisePrincipal(tables: Tables, { position, data }: { position: number; data: { principal: string } }): void {
  // No file declares a user, and there may be very many.
  if (!data.principal.startsWith("user:")) tables.accessRevisions.set(principalSubject(data.principal), position);
}

function reviseScope(tables: Tables, { position, data }: { position: number; data: { scope: string } }): void {
  tables.accessRevisions.set(scopeSubject(data.scope), position);
}

/** It is folded before the secrets are, and so can tell a new one from a rotation, which changes no policy. */
export const accessTables: Projection<AccessRows, SecretRows> = {
  tables: ["accessRevisions", "stagedEvents"],
  folds: {
    PrincipalCreated: revisePrincipal,
    StandingGrantPut: revisePrincipal,
    StandingGrantRevoked: revisePrincipal,
    SecretPolicySet: reviseScope,
    SecretRevoked: reviseScope,
    SecretVersionStored(tables, event) {
      if (liveSecret(tables, event.data.name, event.data.scope) === undefined) reviseScope(tables, event);
    },
  },
};
