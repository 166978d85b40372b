import type { LedgerEvent } from "../../events/index.js";
import type { Holding } from "../../projections/standing-grants.js";
import type { Sql } from "./sql.js";

interface Scoped {
  readonly name: string;
  readonly scope: string;
}

/** The things whose last change decides a check. */
export const subjects = {
  tenant: "tenant",
  principal: (name: string): string => `principal ${name}`,
  standing: ({ principal, kind, name }: Holding): string => `standing ${principal} ${kind} ${name}`,
  secret: ({ name, scope }: Scoped): string => `secret ${name} ${scope}`,
  policy: ({ name, scope }: Scoped): string => `policy ${name} ${scope}`,
  credential: (id: string): string => `credential ${id}`,
  stack: (name: string): string => `stack ${name}`,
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
    case "StandingGrantPut":
    case "StandingGrantRevoked":
      return [subjects.standing(data)];
    case "SecretVersionStored":
      return [subjects.secret(data)];
    case "SecretPolicySet":
      return [subjects.policy(data)];
    case "SecretRevoked":
      return [subjects.secret(data), subjects.policy(data)];
    case "CredentialIssued":
      return [subjects.credential(data.credential)];
    case "StacksActivated":
      return [...data.stacks.map(({ name }) => name), ...data.removed].map(subjects.stack);
    case "RefusalsRepeated":
      return [subjects.repeats(data.first_rid)];
    default:
      return [];
  }
}

/** Lets an explanation find the last change to a subject before any position, in one step. */
export function foldChanges(sql: Sql, event: LedgerEvent): void {
  for (const subject of subjectsOf(event))
    sql.run("INSERT OR IGNORE INTO changes VALUES (?, ?)", subject, event.position);
}
