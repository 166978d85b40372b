import type { Claim, Identity } from "../../events/identity/people.js";
import type { EventData } from "../../events/index.js";
import { type StoryLines, who } from "./line.js";

/** A claim's value is its issuer's text, so it is in quotes. */
export function workloadInWords(issuer: string | undefined, claims: readonly Claim[]): string {
  return `a ${issuer} workload (${claims.map(({ name, value }) => `${name} ${JSON.stringify(value)}`).join(", ")})`;
}

function identityInWords({ person, issuer, claims = [] }: Identity): string {
  return person ?? workloadInWords(issuer, claims);
}

export function whySignInRefused({ reason, person, entry, claims }: EventData<"SignInRefused">): string {
  if (reason === "person_disabled") return `${person} was disabled`;
  if (reason === "no_entry") {
    return entry === undefined
      ? "no entry names a workload of that issuer"
      : `no entry admits it, and the nearest, ${entry}, wants another value of the claim ${claims.join(" and ")}`;
  }
  const email = claims.includes("email_verified")
    ? "it has no verified email"
    : "no unlinked person was added with its email";
  return `its account is no person's: ${email}, and no idp_group admits it`;
}

function whereSignedIn({ person, issuer, idp_groups: groups = [] }: Identity): string {
  if (person === undefined) return "";
  return ` at ${issuer}${groups.length === 0 ? "" : ` as a member of ${groups.map((group) => JSON.stringify(group)).join(", ")}`}`;
}

export const peopleLines = {
  PersonAdded: ({ person }, { actor }) => `${who(actor)} added the person ${person}`,
  PersonLinked: ({ person, issuer }) => `an account at ${issuer} was linked to ${person}`,
  PersonDisabled: ({ person }, { actor }) => `${who(actor)} disabled the person ${person}`,
  PersonEnabled: ({ person }, { actor }) => `${who(actor)} enabled the person ${person}`,
  SignedIn: (data) =>
    `${identityInWords(data)} signed in${whereSignedIn(data)}, and has ${data.credential} until ${data.expires_at}`,
  SignInRefused: (data) => `a token of ${data.issuer} was refused a sign-in: ${whySignInRefused(data)}`,
} satisfies Partial<StoryLines>;
