import type { SealedRef } from "../../events/fields.js";
import type { Projection, TablesOf } from "../projection.js";
import { required } from "../table.js";

export interface Person {
  readonly handle: string;
  /** Their email and name. */
  readonly profile?: SealedRef | undefined;
  /** The issuer of the account that is theirs. Once there is one, their email links no other. */
  readonly linkedTo?: string;
  /** That account's `iss` and `sub`. */
  readonly subject?: SealedRef | undefined;
  readonly erasedAt?: string;
  readonly createdAt: string;
  readonly disabledAt?: string | undefined;
}

export interface PeopleRows {
  /** By handle. */
  people: Person;
  /** A handle, by the fingerprint of an email. */
  personEmails: string;
  /** A handle, by the fingerprint of an account's `iss` and `sub`. */
  personSubjects: string;
  /** How often an OIDC token has signed in, by its fingerprint. */
  signInCounts: number;
}

function amend(tables: TablesOf<PeopleRows>, handle: string, change: Partial<Person>): void {
  tables.people.set(handle, { ...required(tables.people, handle), ...change });
}

export const peopleTables: Projection<PeopleRows> = {
  tables: ["people", "personEmails", "personSubjects", "signInCounts"],
  folds: {
    PersonAdded(tables, { at, data: { person: handle, profile, email } }) {
      tables.people.set(handle, { handle, profile, createdAt: at });
      if (email !== undefined) tables.personEmails.set(email.mac, handle);
    },
    PersonLinked(tables, { data: { person, issuer, subject } }) {
      amend(tables, person, { linkedTo: issuer, subject });
      tables.personSubjects.set(subject.mac, person);
    },
    PersonDisabled: (tables, { at, data }) => amend(tables, data.person, { disabledAt: at }),
    PersonEnabled: (tables, { data }) => amend(tables, data.person, { disabledAt: undefined }),
    PersonErased: (tables, { at, data }) =>
      amend(tables, data.person, { profile: undefined, subject: undefined, erasedAt: at }),
    SignedIn(tables, { data: { token } }) {
      tables.signInCounts.set(token.mac, (tables.signInCounts.get(token.mac) ?? 0) + 1);
    },
  },
};
