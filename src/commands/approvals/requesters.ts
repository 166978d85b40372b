import type { ApprovalRequester } from "../../events/approvals.js";
import { type Actor, credentialOf } from "../../events/fields.js";
import type { Identity } from "../../events/identity/people.js";
import { appStack } from "../../events/names.js";
import { requesterKey } from "../../projections/approvals.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { keyOf } from "../../projections/table.js";
import type { Context } from "../decision.js";
import { catalogueOf } from "../stacks/catalogue.js";

function requester(state: State, credential: string | undefined, stack = "", rule?: string): ApprovalRequester {
  if (credential === undefined) return { stack: appStack(stack), rule };
  const identity = state.credentials.get(credential)?.identity;
  if (identity === undefined) return { credential };
  const { person, issuer, issuer_url, claims } = identity;
  return person === undefined ? { issuer, issuer_url, claims } : { person };
}

export function requesterOf(state: State, actor: Actor): ApprovalRequester {
  return requester(state, credentialOf(actor), actor.stack, actor.rule);
}

/** Work asks in the name of whoever minted its grant. */
export function minterOf(state: State, { credential, stack, rule }: RunGrant): ApprovalRequester {
  return requester(state, credential, stack, rule);
}

export function isRequester(state: State, actor: Actor, other: ApprovalRequester): boolean {
  return requesterKey(requesterOf(state, actor)) === requesterKey(other);
}

export function requesterInWords({ person, issuer, credential, stack, rule }: ApprovalRequester): string {
  return person ?? credential ?? (issuer === undefined ? `the rule ${stack}/${rule}` : `a ${issuer} workload`);
}

/** The caller's credential. For a rule, that of whoever dispatched it, or those behind the work that called it. */
export function credentialsAsking(state: State, { actor, rid }: Context): (string | undefined)[] {
  return actor.kind === "rule"
    ? [state.dispatchers.get(rid), ...(state.callers.get(rid) ?? [])]
    : [credentialOf(actor)];
}

/** Who may not vote. If a workload's starter is not known, `unlinked` says so, and nobody can be trusted to. */
export interface Barred {
  readonly people: string[];
  readonly unlinked: string | undefined;
}

/** The people whose credentials these are, who started those workloads, or who issued them, however indirectly. */
export function barredBy(state: State, credentials: readonly (string | undefined)[]): Barred {
  const people = new Set<string>();
  let unlinked: string | undefined;
  const ids = new Set(credentials);
  for (const id of ids) {
    const { identity, issuedWith } = state.credentials.get(id ?? "") ?? {};
    ids.add(issuedWith);
    const found = identity && personBehind(state, identity);
    if (found?.person !== undefined) people.add(found.person);
    unlinked ??= found?.unlinked;
  }
  return { people: [...people].sort(), unlinked };
}

export function personBehind(
  state: State,
  { person, issuer = "", claims = [] }: Identity,
): { person?: string | undefined; unlinked?: string } {
  const claim = person === undefined ? catalogueOf(state).access.issuers.get(issuer)?.person_claim : undefined;
  if (claim === undefined) return { person };
  const value = claims.find(({ name }) => name === claim)?.value;
  if (value === undefined) return { unlinked: `its sign-in has no claim ${claim}, the person_claim of ${issuer}` };
  const starter = state.personClaims.get(keyOf(issuer, value));
  if (starter !== undefined) return { person: starter };
  const link = `txco person link HANDLE ${issuer} VALUE`;
  return { unlinked: `its ${claim} ${JSON.stringify(value)} is linked to nobody; an operator runs: ${link}` };
}
