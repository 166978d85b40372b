import * as z from "zod";
import { isDeclined, reply } from "../../commands/decision.js";
import { existingPerson, type PersonRef } from "../../commands/identity/people.js";
import type { Fingerprint } from "../../events/fields.js";
import { personHandle } from "../../events/names.js";
import type { Sealed } from "../../keys/sealing.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import type { Person } from "../../projections/identity/people.js";
import { rows } from "../../projections/table.js";
import { type OpContext, parseParams } from "../../runtime/op.js";
import type { Tenant } from "../../runtime/tenant.js";

export const email = z
  .string({ error: "is required" })
  .trim()
  .toLowerCase()
  .max(254)
  .regex(/^[^\s@]+@[^\s@]+$/, { error: "must be an email address" });

export const handleOrEmail = z.union([personHandle, email], { error: "must be a person's handle, or their email" });

/** Personal data, so it is sealed. */
const profile = z.object({ email: z.string().optional(), name: z.string().optional() });
export type Profile = z.infer<typeof profile>;

/** Undefined if there is nothing to keep. */
export function sealProfile({ values }: Tenant, given: Profile): Sealed | undefined {
  return (given.email ?? given.name) === undefined
    ? undefined
    : values.seal(new SecretBytes(Buffer.from(JSON.stringify(given))));
}

/** Empty if the person has none, or it was erased. */
export async function profileOf({ values }: Tenant, person: Person): Promise<Profile> {
  const bytes = person.profile && (await values.find(person.profile));
  return bytes === undefined ? {} : profile.parse(JSON.parse(bytes.reveal().toString()));
}

/** Under each of the ledger's key sets, the current one first. */
export function fingerprintsOf({ values }: Tenant, text: string): [Fingerprint, ...Fingerprint[]] {
  return values.fingerprints(new SecretBytes(Buffer.from(text)));
}

/** `given` has passed `handleOrEmail`. */
export function personRef(tenant: Tenant, given: string): PersonRef {
  return given.includes("@") ? fingerprintsOf(tenant, given) : given;
}

/** Refuses unless the person exists. */
export function findPerson(context: OpContext, given: string): Promise<Person> {
  return context.submit((state) => {
    const person = existingPerson(state, personRef(context.tenant, given));
    return isDeclined(person) ? person : reply(person);
  });
}

/** The handle of a person who exists, so that no email goes any further. */
export async function handleOf(context: OpContext, given: string): Promise<string> {
  return (await findPerson(context, given)).handle;
}

/** For the audit, which knows people by handle alone. */
export const peopleDirectory = {
  handleOf: (context: OpContext, person: string): Promise<string> =>
    handleOf(context, parseParams(z.object({ person: handleOrEmail }), { person: person.trim() }).person),

  async namesOf(context: OpContext, handles?: readonly string[]): Promise<Map<string, string>> {
    const names = new Map<string, string>();
    for (const person of await context.read(
      (state) => handles?.flatMap((handle) => state.people.get(handle) ?? []) ?? rows(state.people),
    )) {
      const { name } = await profileOf(context.tenant, person);
      if (name !== undefined) names.set(person.handle, name);
    }
    return names;
  },
};
