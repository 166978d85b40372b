import type { SealedRef } from "../../events/fields.js";
import type { DenialCause } from "../../events/identity/credentials.js";
import type { Identity } from "../../events/identity/people.js";
import type { NewEvent } from "../../events/index.js";
import type { Approval } from "../../projections/approvals.js";
import type { State } from "../../projections/state.js";
import { deny } from "../authority.js";
import { accept, type Context, type Decider, type Declined, isDeclined, isoTime, refuse } from "../decision.js";
import { hasRole, identityOf } from "../identity/identities.js";
import { aboutApproval, dueApprovalExpiry } from "./expiry.js";
import { type ApprovalStatus, askedBy, statusOf, visibleApproval } from "./reading.js";
import { approversIn, barredFrom, isMet, isNamed, policiesOf, soonest, stateOf, takesVoteOf, tally } from "./tally.js";

export interface Ballot {
  readonly id: string;
  /** The digest that the voter was shown. */
  readonly digest?: string | undefined;
  readonly reason?: SealedRef | undefined;
}

function refuseIfEnded(state: State, approval: Approval, now: number): Declined | undefined {
  const current = stateOf(state, approval, now);
  if (current === "pending" || current === "approved") return undefined;
  return refuse("not_live", `${approval.id} has ended (${current})`, dueApprovalExpiry(state, approval, now));
}

/** The approval, provided that the caller may vote on it now. */
function ballotBox(
  state: State,
  context: Context,
  { id, digest }: Ballot,
): { approval: Approval; person: string; identity: Identity } | Declined {
  const identity = identityOf(state, context.actor);
  const approval = state.approvals.get(id);
  const bar = (cause: DenialCause, message: string): Declined => {
    const denied = deny(cause, "forbidden", message);
    return approval === undefined ? denied : { ...denied, refusal: { ...denied.refusal, ballot: id } };
  };
  if (identity?.person === undefined) return bar("role", "only people vote; sign in with: txco login");
  const { person } = identity;
  if (approval === undefined) return refuse("not_found", `no approval ${id}; see: txco approval list`);

  if (barredFrom(state, approval).includes(person)) {
    const hand = "asked for this, started the work that did, or issued its credential";
    return bar("not_its_own", `${person} ${hand}, so someone else must vote`);
  }
  const naming = policiesOf(state, approval).filter(({ by }) => isNamed(state, by, identity));
  if (naming.length === 0) return bar("role", `${person} is not among the approvers of ${id}`);
  if (!naming.some((policy) => takesVoteOf(state, policy, identity))) {
    const message = "a personal credential votes only under personal_credentials: true; sign in with: txco login";
    return bar("role", message);
  }
  if ((digest ?? approval.digest) !== approval.digest)
    return refuse("conflict", `digest: is not that of ${id}; read it again with: txco approval show ${id}`);
  return refuseIfEnded(state, approval, context.now) ?? { approval, person, identity };
}

function granting(state: State, approval: Approval, { now, semantics }: Context): NewEvent[] {
  const tallies = tally(state, approval);
  if (!isMet(tallies)) return [];
  const about = aboutApproval(state, approval);
  const use_by = isoTime(soonest(about.policies, "use_within", now));
  const data = { ...about, approvers: approversIn(tallies), use_by, semantics: semantics.version };
  return [{ type: "ApprovalGranted", data }];
}

/** The last vote that is needed grants it, in the same commit. */
export function approve(ballot: Ballot): Decider<ApprovalStatus> {
  return (state, context) => {
    const box = ballotBox(state, context, ballot);
    if (isDeclined(box)) return box;
    const { approval, person, identity } = box;
    const { now, semantics } = context;
    const [tallies, wasApproved] = [tally(state, approval), stateOf(state, approval, now) === "approved"];
    // Only a vote grants it. If a change of files or people gave it enough, nobody new may be left to vote.
    const confirms = !wasApproved && isMet(tallies);
    if (!confirms && approversIn(tallies).includes(person))
      return refuse("conflict", `${person} has approved ${approval.id} already, and each person votes once`);

    const data = { ...aboutApproval(state, approval), person, reason: ballot.reason, semantics: semantics.version };
    const votes = [...approval.votes.filter((vote) => vote.person !== person), { person, identity, at: isoTime(now) }];
    // A vote to spare must not put off the time by which it is used.
    const granted = wasApproved ? [] : granting(state, { ...approval, votes }, context);
    return accept([{ type: "ApprovalVoted", data }, ...granted], statusOf(approval.id, now));
  };
}

/** The second half of `approve` alone, on the state after the vote, which is how replay meets it. */
export function grantIfMet(id: string): Decider<void> {
  return (state, context) => {
    const approval = state.approvals.get(id);
    const isOpen = approval !== undefined && refuseIfEnded(state, approval, context.now) === undefined;
    return accept(
      isOpen && followsDecidingVote(state, approval, context.now) ? granting(state, approval, context) : [],
      () => undefined,
    );
  };
}

/** Any other grant would put off the time by which the approval is used. */
function followsDecidingVote(state: State, approval: Approval, now: number): boolean {
  const before = { ...approval, votes: approval.votes.slice(0, -1) };
  return approval.votes.at(-1)?.at === isoTime(now) && stateOf(state, before, now) === "pending";
}

/** One denial ends it, for as long as it is unused. So whoever approved may still think better of it. */
export function denyApproval(ballot: Ballot): Decider<ApprovalStatus> {
  return (state, context) => {
    const box = ballotBox(state, context, ballot);
    if (isDeclined(box)) return box;
    const { approval, person } = box;
    const { now, semantics } = context;
    const data = { ...aboutApproval(state, approval), person, reason: ballot.reason, semantics: semantics.version };
    return accept([{ type: "ApprovalDenied", data }], statusOf(approval.id, now));
  };
}

export function cancelApproval(id: string): Decider<ApprovalStatus> {
  return (state, context) => {
    const { actor, now } = context;
    const approval = visibleApproval(state, actor, id);
    if (isDeclined(approval)) return approval;
    if (actor.kind !== "admin" && !hasRole(state, actor, "operator") && !askedBy(state, actor, approval))
      return deny("not_its_own", "forbidden", `only its requester or an operator cancels ${id}; an approver denies it`);
    if (approval.end?.state === "cancelled") return accept([], statusOf(id, now));
    const cancelled: NewEvent = { type: "ApprovalCancelled", data: aboutApproval(state, approval) };
    return refuseIfEnded(state, approval, now) ?? accept([cancelled], statusOf(id, now));
  };
}

/** Why the caller could not approve it now. Undefined if they could. */
export function whyNoVote(state: State, context: Context, id: string): string | undefined {
  return approve({ id })(state, context).refusal?.message;
}
