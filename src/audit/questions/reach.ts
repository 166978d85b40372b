import { entriesFor, hasRunOut, sandboxesOf } from "../../commands/identity/admission.js";
import type { Catalogue } from "../../commands/stacks/catalogue.js";
import type { Identity } from "../../events/identity/people.js";
import { resourceOf } from "../../projections/grants/run-grants.js";
import type { AuditIndex } from "../index/audit-index.js";
import { credentialsOfPerson, findCredential, type PastCredential } from "../index/credentials.js";
import type { StandingRow } from "../index/fold-access.js";
import { never } from "../index/schema.js";
import type { PositionRange } from "../index/segments.js";
import { resourcesThrough } from "./actors.js";
import type { Holding } from "./lookups.js";
import type { Subjects } from "./subjects.js";

/** What files let someone get by acting as principals. */
export class Reach {
  readonly #holdings = new Set<string>();
  #isOperator = false;

  add({ access, stack }: Catalogue, identities: readonly Identity[], time: number): this {
    this.#isOperator ||= identities.some((identity) => access.rolesOf(identity).includes("operator"));
    for (const principal of access.principals.values()) {
      const entries = identities.flatMap((identity) => entriesFor(access, principal, identity));
      const sandboxes = entries.flatMap(({ who }) => (hasRunOut(who, time) ? [] : sandboxesOf(who, principal)));
      for (const resource of resourcesThrough(stack(principal.stack), sandboxes))
        this.#holdings.add(`${principal.name} ${resource}`);
    }
    return this;
  }

  includes({ principal, kind, name, verb }: Holding): boolean {
    return this.#isOperator || this.#holdings.has(`${principal} ${resourceOf(kind, name, verb ?? undefined)}`);
  }
}

/** Whom a person or a sign-in could present themselves as in a range. Sign-ins that claim the same count once. */
function identitiesOf(
  { sql, stamps }: AuditIndex,
  { person, credential }: Subjects,
  { first, last }: PositionRange,
): Identity[] {
  const began = stamps.timeOf(first);
  const own = person === undefined ? [findCredential(sql, credential ?? "")] : credentialsOfPerson(sql, person);
  const wasLive = (each?: PastCredential): boolean =>
    each !== undefined && each.issued <= last && each.revoked > first && each.expiresAt > began;
  const identities = own.filter(wasLive).flatMap((each) => each?.identity ?? []);
  const distinct = [...new Map(identities.map((identity) => [JSON.stringify(identity), identity])).values()];
  if (person === undefined) return distinct;
  const throughout = "SELECT 1 FROM offboardings WHERE person = ? AND disabled <= ? AND enabled > ?";
  return sql.value(throughout, person, first, last) ? [] : [{ person }, ...distinct];
}

/** Passes the standing grants that the files let a person, or a credential that signed in, use at some point of a range. */
export function reachOf(index: AuditIndex, subjects: Subjects, range: PositionRange): (row: StandingRow) => boolean {
  const identities = identitiesOf(index, subjects, range);
  if (identities.length === 0) return () => false;
  // A credential reaches nothing before it is made, or after it ends.
  const { issued = 0, revoked = never, expiresAt = never } = findCredential(index.sql, subjects.credential ?? "") ?? {};
  const expired = index.stamps.firstAfter(expiresAt) ?? never;
  const lived = { first: Math.max(range.first, issued), last: Math.min(range.last, revoked, expired) };

  const reach = new Reach();
  for (const position of index.files.redeclarations(lived)) {
    reach.add(index.files.declaredAt(position), identities, index.stamps.timeOf(position));
  }
  return (row) => row.put <= lived.last && row.revoked > lived.first && reach.includes(row);
}
