import type { Fingerprint, SealedRef } from "../../events/fields.js";
import type { Identity } from "../../events/identity/people.js";
import type { EventData, NewEvent } from "../../events/index.js";
import type { Credential } from "../../projections/identity/credentials.js";
import type { State } from "../../projections/state.js";
import { required } from "../../projections/table.js";
import { accept, type Context, type Decider, type Declined, isoTime, recordOnce, refuse } from "../decision.js";
import { catalogueOf } from "../stacks/catalogue.js";
import { handleIn, makingRoom } from "./people.js";

/** A token whose signature, audience and times have been checked. */
export interface SignIn {
  /** The credential to be. */
  readonly credential: string;
  readonly fingerprint: Fingerprint;
  readonly identity: Identity & { readonly issuer: string; readonly issuer_url: string };
  /** The token's fingerprint under the current keys, and then under the older ones. */
  readonly token: readonly [Fingerprint, ...Fingerprint[]];
}

/** What a people issuer's token says of its account. */
export interface Account {
  /** Its sealed `iss` and `sub`, and their fingerprint under each key set. */
  readonly subject: SealedRef;
  readonly subjects: readonly Fingerprint[];
  /** Its email under each key set, the current one first. Empty unless the issuer has verified it. */
  readonly emails: readonly Fingerprint[];
  /** For a person who has to be made. */
  readonly newcomer: { readonly handle: string; readonly profile: SealedRef | undefined };
}

/** A refusal's message is for the log and for `audit explain`. Whoever signs in is told no reason. */
export function signIn({ credential, fingerprint, identity, token }: SignIn): Decider<Credential> {
  return (state, context) => {
    const { access } = catalogueOf(state);
    const issuer = access.issuers.get(identity.issuer);
    if (issuer === undefined || !access.trusts(identity))
      return refuse("unauthorized", "its issuer is no longer trusted");
    const uses = token.reduce((sum, { mac }) => sum + (state.signInCounts.get(mac) ?? 0), 0);
    if (uses >= issuer.sign_ins_per_token) {
      return refuse(
        "unauthorized",
        `it has signed in ${uses} times, which is the sign_ins_per_token of ${identity.issuer}`,
      );
    }

    const { person } = identity;
    if (person === undefined && !access.namesWorkload(identity)) {
      const { entry, unmet = [] } = access.nearest(access.mentions, identity) ?? {};
      return refusing({ issuer: identity.issuer, reason: "no_entry", entry, claims: unmet }, context);
    }
    if (person !== undefined && state.people.get(person)?.disabledAt !== undefined) {
      return refusing({ issuer: identity.issuer, reason: "person_disabled", person, claims: [] }, context);
    }

    const expires_at = isoTime(context.now + issuer.session_ttl * 1000);
    const data = {
      credential,
      ...identity,
      expires_at,
      fingerprint,
      token: token[0],
      semantics: context.semantics.version,
    };
    const room = person === undefined ? [] : makingRoom(state, person, context);
    return accept([...room, { type: "SignedIn", data }], (after) => required(after.credentials, credential));
  };
}

/** Finds whose the account is, linking or making the person if this is its first sign-in, and signs them in. */
export function signInPerson(request: SignIn, account: Account): Decider<Credential> {
  return (state, context) => {
    const found = personOf(state, request, account);
    if (found === undefined) {
      const claims = account.emails.length === 0 ? ["email_verified"] : ["email"];
      return refusing({ issuer: request.identity.issuer, reason: "unknown_person", claims }, context);
    }
    const decision = signIn({ ...request, identity: { ...request.identity, person: found.person } })(state, context);
    return decision.refusal === undefined ? { ...decision, events: [...found.events, ...decision.events] } : decision;
  };
}

function personOf(
  state: State,
  { identity }: SignIn,
  account: Account,
): { person: string; events: NewEvent[] } | undefined {
  const linked = handleIn(state.personSubjects, account.subjects);
  if (linked !== undefined) return { person: linked, events: [] };
  const linking = (person: string): NewEvent => ({
    type: "PersonLinked",
    data: { person, issuer: identity.issuer, subject: account.subject },
  });

  const added = state.people.get(handleIn(state.personEmails, account.emails) ?? "");
  // A disabled person must not come back under a new account and a new handle.
  if (added !== undefined && (added.linkedTo === undefined || added.disabledAt !== undefined)) {
    return { person: added.handle, events: [linking(added.handle)] };
  }

  const { handle: person, profile } = account.newcomer;
  if (state.people.get(person) || catalogueOf(state).access.groupsOf({ ...identity, person }).length === 0)
    return undefined;
  const email = added === undefined ? account.emails[0] : undefined;
  return { person, events: [{ type: "PersonAdded", data: { person, profile, email } }, linking(person)] };
}

/** Strangers can get a valid token from a public issuer, so the window's key holds only what the files name. */
function refusing(data: EventData<"SignInRefused">, context: Context): Declined {
  const { issuer, reason, person, entry, claims } = data;
  const key = ["sign-in", issuer, reason, person, entry, ...claims].join(" ");
  const memo = { key, type: "OpRefusalsRepeated" as const, data: { op: "sign-in", reason } };
  return recordOnce(refuse("unauthorized", reason), { type: "SignInRefused", data }, memo, context);
}
