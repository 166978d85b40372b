import type { ApprovalPolicy } from "../../events/approvals.js";
import type { Identity } from "../../events/identity/people.js";
import type { Approval, ApprovalEnd, Vote } from "../../projections/approvals.js";
import type { State } from "../../projections/state.js";
import { catalogueOf } from "../stacks/catalogue.js";
import { barredBy, personBehind } from "./requesters.js";

export type ApprovalState = "pending" | "approved" | ApprovalEnd["state"];

/** One policy as it is now, with the people whose votes count for it. */
export interface Tally {
  readonly policy: ApprovalPolicy;
  readonly approvers: string[];
}

/** The policies in force, but none needs fewer votes than it did when asked. One that is gone names nobody. */
export function policiesOf(state: State, { policies }: Approval): ApprovalPolicy[] {
  return policies.map((asked) => {
    const current = catalogueOf(state).access.approvals.get(asked.name) ?? { ...asked, by: [], break_glass: [] };
    return { ...current, count: Math.max(asked.count, current.count) };
  });
}

export function isNamed(state: State, people: ApprovalPolicy["by"], identity: Identity): boolean {
  return people.some((who) => catalogueOf(state).access.matches(who, identity));
}

/** Those barred when it was asked for, and any whom a later link shows to have started the workload. */
export function barredFrom(state: State, { barred, requester, dispatcher }: Approval): string[] {
  const starter = personBehind(state, requester).person ?? [];
  return [...new Set([barred, starter, barredBy(state, [dispatcher]).people].flat())].sort();
}

/** A credential with no issuer was made by hand, and whoever made it could vote with it. */
export function takesVoteOf(state: State, policy: ApprovalPolicy, identity: Identity): boolean {
  return isNamed(state, policy.by, identity) && (identity.issuer !== undefined || policy.personal_credentials);
}

/** Counts by the files and people of this moment, whatever held when each vote was cast. */
export function tally(state: State, approval: Approval): Tally[] {
  const barred = barredFrom(state, approval);
  const stands = ({ person }: Vote): boolean =>
    !barred.includes(person) && state.people.get(person)?.disabledAt === undefined;
  const votes = approval.votes.filter(stands);
  return policiesOf(state, approval).map((policy) => ({
    policy,
    approvers: votes.filter(({ identity }) => takesVoteOf(state, policy, identity)).map(({ person }) => person),
  }));
}

export function isMet(tallies: readonly Tally[]): boolean {
  return tallies.every(({ policy, approvers }) => approvers.length >= policy.count);
}

export function approversIn(tallies: readonly Tally[]): string[] {
  return [...new Set(tallies.flatMap(({ approvers }) => approvers))].sort();
}

/** One that was granted is pending again while too few of its votes count. */
export function stateOf(state: State, approval: Approval, now: number): ApprovalState {
  if (approval.end !== undefined) return approval.end.state;
  if (now >= approval.deadline) return "expired";
  return approval.grantedAt !== undefined && isMet(tally(state, approval)) ? "approved" : "pending";
}

/** The soonest time that any of the policies sets. */
export function soonest(policies: readonly ApprovalPolicy[], key: "decide_within" | "use_within", now: number): number {
  return now + 1000 * Math.min(...policies.map((policy) => policy[key]));
}
