import type { LedgerEvent } from "../../events/index.js";
import { nameKey } from "../../projections/agents/teams.js";
import { type Holding, holdingsOf } from "../../projections/grants/standing-grants.js";
import { keyOf } from "../../projections/table.js";
import type { Sql } from "./sql.js";

interface Scoped {
  readonly name: string;
  readonly scope: string;
}

interface Named {
  readonly team: string;
  readonly agent: string;
}

/** The things whose last change decides a check. */
export const subjects = {
  tenant: "tenant",
  principal: (name: string): string => `principal ${name}`,
  person: (handle: string): string => `person ${handle}`,
  personClaim: (key: string): string => `claim ${key}`,
  standing: ({ principal, kind, name, verb }: Holding): string => `standing ${principal} ${kind} ${name} ${verb ?? ""}`,
  secret: ({ name, scope }: Scoped): string => `secret ${name} ${scope}`,
  policy: ({ name, scope }: Scoped): string => `policy ${name} ${scope}`,
  credential: (id: string): string => `credential ${id}`,
  revocation: (credential: string): string => `revocation ${credential}`,
  stack: (name: string): string => `stack ${name}`,
  team: (name: string): string => `team ${nameKey(name)}`,
  spawn: ({ team, agent }: Named): string => `spawn ${nameKey(team, agent)}`,
  worker: ({ team, agent }: Named): string => `worker ${nameKey(team, agent)}`,
  controller: ({ team, fence }: { team: string; fence: number }): string => `controller ${nameKey(team)} ${fence}`,
  repeats: (rid: string): string => `repeats ${rid}`,
};

/** What an event changes. No event of a release changes any. */
function subjectsOf({ type, data }: LedgerEvent): string[] {
  switch (type) {
    case "TenantSuspended":
    case "TenantResumed":
    case "LedgerRestored":
      return [subjects.tenant];
    case "PrincipalCreated":
    case "UserCreated":
    case "PrincipalDisabled":
    case "PrincipalEnabled":
      return [subjects.principal(data.principal)];
    case "PersonAdded":
    case "PersonDisabled":
    case "PersonEnabled":
      return [subjects.person(data.person)];
    case "PersonClaimLinked":
      return [subjects.personClaim(keyOf(data.issuer, data.value))];
    case "StandingGrantPut":
    case "StandingGrantRevoked":
      return holdingsOf(data).map(subjects.standing);
    case "SecretVersionStored":
    case "SecretFallBackAllowed":
      return [subjects.secret(data)];
    case "SecretPolicySet":
      return [subjects.policy(data)];
    case "SecretRevoked":
      return [subjects.secret(data), subjects.policy(data)];
    case "CredentialIssued":
    case "SignedIn":
      return [subjects.credential(data.credential)];
    case "CredentialRevoked":
      return [subjects.revocation(data.credential)];
    case "StacksActivated":
      return [...data.stacks.map(({ name }) => name), ...data.removed].map(subjects.stack);
    case "TeamCreated":
    case "TeamModeChanged":
      return [subjects.team(data.team)];
    case "SpawnStarted":
      return [subjects.spawn(data), subjects.worker(data)];
    case "SpawnReady":
    case "SpawnEnded":
    case "ControlAuthorized":
      return [subjects.worker(data)];
    case "ControllerRevoked":
      return [subjects.controller(data)];
    case "RefusalsRepeated":
    case "OpRefusalsRepeated":
      return [subjects.repeats(data.first_rid)];
    default:
      return [];
  }
}

/** Lets an explanation find the last change to a subject before any position. A staged one is `effective` later. */
export function foldChanges(sql: Sql, event: LedgerEvent, effective: number = event.position): void {
  for (const subject of subjectsOf(event))
    sql.run("INSERT OR IGNORE INTO changes VALUES (?, ?, ?)", subject, effective, event.position);
}
