import type { Fingerprint, SealedRef } from "../../events/fields.js";
import type { NewEvent } from "../../events/index.js";
import { type Credential, liveCredentialsOf } from "../../projections/identity/credentials.js";
import type { Person } from "../../projections/identity/people.js";
import type { State } from "../../projections/state.js";
import { required } from "../../projections/table.js";
import { accept, type Context, type Decider, type Declined, isDeclined, refuse, reply } from "../decision.js";
import { revokingCredentials } from "../grants/bulk-revocation.js";

/** So that disabling a person is one commit. One more revokes the one that would expire first. */
const credentialsPerPersonMax = 200;

/** A handle, or an email by its fingerprint under each of the ledger's key sets. */
export type PersonRef = string | readonly Fingerprint[];

export function handleIn(table: State["personEmails"], fingerprints: readonly Fingerprint[]): string | undefined {
  return fingerprints.map(({ mac }) => table.get(mac)).find((handle) => handle !== undefined);
}

/** An email no longer leads to a person who was erased. Only a sign-in still goes by it, to keep out the disabled. */
function ownerOf(state: State, emails: readonly Fingerprint[]): string | undefined {
  const handles = emails.flatMap(({ mac }) => state.personEmails.get(mac) ?? []);
  return handles.find((handle) => required(state.people, handle).erasedAt === undefined);
}

export function existingPerson(state: State, ref: PersonRef): Person | Declined {
  const person = state.people.get((typeof ref === "string" ? ref : ownerOf(state, ref)) ?? "");
  const which = typeof ref === "string" ? ref : "with that email";
  return person ?? refuse("not_found", `there is no person ${which}; see: txco person list`);
}

export function enabledPerson(state: State, handle: string): Person | Declined {
  const person = existingPerson(state, handle);
  if (isDeclined(person) || person.disabledAt === undefined) return person;
  return refuse("user_disabled", `${handle} is disabled; undo that with: txco person enable ${handle}`);
}

function revoking(state: State, credentials: readonly Credential[], context: Context): NewEvent[] {
  return revokingCredentials(
    state,
    credentials.map(({ id }) => id),
    context,
  );
}

/** What goes before a person's next credential. */
export function makingRoom(state: State, handle: string, context: Context): NewEvent[] {
  return revoking(state, liveCredentialsOf(state, handle, context.now).slice(0, 1 - credentialsPerPersonMax), context);
}

export interface NewPerson {
  readonly handle: string;
  readonly profile: SealedRef | undefined;
  /** Under the current keys, and under every key set. */
  readonly email: { readonly current: Fingerprint; readonly all: readonly Fingerprint[] } | undefined;
}

/** Safe to retry: the same handle with the same email, or with none, is the same person. */
export function addPerson({ handle, profile, email }: NewPerson): Decider<{ person: Person; created: boolean }> {
  return (state) => {
    const [person, owner] = [state.people.get(handle), email && ownerOf(state, email.all)];
    if (owner !== undefined && owner !== handle) return refuse("conflict", `${owner} has that email already`);
    if (person === undefined) {
      return accept([{ type: "PersonAdded", data: { person: handle, profile, email: email?.current } }], (after) => ({
        person: required(after.people, handle),
        created: true,
      }));
    }
    const same = person.disabledAt === undefined && (email === undefined || owner === handle);
    return same
      ? reply({ person, created: false })
      : refuse("conflict", `the handle ${handle} is taken, and is never reused; choose another`);
  };
}

export interface Offboarded {
  readonly person: Person;
  readonly changed: boolean;
  /** Their run grants, tokens and console sessions end with these. */
  readonly revoked: readonly Credential[];
}

export function disablePerson(ref: PersonRef): Decider<Offboarded> {
  return (state, context) => {
    const { now } = context;
    const person = existingPerson(state, ref);
    if (isDeclined(person)) return person;
    if (person.disabledAt !== undefined) return reply({ person, changed: false, revoked: [] });
    const revoked = liveCredentialsOf(state, person.handle, now);
    return accept(
      [...revoking(state, revoked, context), { type: "PersonDisabled", data: { person: person.handle } }],
      (after) => ({
        person: required(after.people, person.handle),
        changed: true,
        revoked,
      }),
    );
  };
}

export function enablePerson(ref: PersonRef): Decider<{ person: Person; changed: boolean }> {
  return (state) => {
    const person = existingPerson(state, ref);
    if (isDeclined(person)) return person;
    if (person.disabledAt === undefined) return reply({ person, changed: false });
    return accept([{ type: "PersonEnabled", data: { person: person.handle } }], (after) => ({
      person: required(after.people, person.handle),
      changed: true,
    }));
  };
}

/** It changes no access: the fingerprints by which their account signs in, or is refused, stay. */
export function erasePerson(ref: PersonRef): Decider<{ person: Person; changed: boolean }> {
  return (state) => {
    const person = existingPerson(state, ref);
    if (isDeclined(person)) return person;
    const values = [person.profile, person.subject].flatMap((value) => value?.id ?? []);
    if (values.length === 0) return reply({ person, changed: false });
    return accept([{ type: "PersonErased", data: { person: person.handle, values } }], (after) => ({
      person: required(after.people, person.handle),
      changed: true,
    }));
  };
}
