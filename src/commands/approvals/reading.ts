import { type Actor, credentialOf } from "../../events/fields.js";
import type { Presentation } from "../../events/grants/requests.js";
import type { Approval } from "../../projections/approvals.js";
import { latestRenewal } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { required, rows } from "../../projections/table.js";
import { accept, type Decider, type Declined, isDeclined, refuse, reply } from "../decision.js";
import { isLive } from "../grants/expiry.js";
import { identityOf, isReviewer } from "../identity/identities.js";
import { dueApprovalExpiries, dueApprovalExpiry } from "./expiry.js";
import { firstGeneration } from "./held-use.js";
import { isRequester } from "./requesters.js";
import { type ApprovalState, barredFrom, isNamed, policiesOf, stateOf, type Tally, tally } from "./tally.js";

const approvalsPerPageMax = 200;

/** An approval, with what follows from the files and people of one moment. */
export interface ApprovalStatus {
  readonly approval: Approval;
  readonly state: ApprovalState;
  readonly tallies: readonly Tally[];
  readonly barred: readonly string[];
}

export function statusOf(id: string, now: number): (state: State) => ApprovalStatus {
  return (state) => {
    const approval = required(state.approvals, id);
    const [tallies, barred] = [tally(state, approval), barredFrom(state, approval)];
    return { approval, state: stateOf(state, approval, now), tallies, barred };
  };
}

/** Itself, or through a rule that it dispatched. */
export function askedBy(state: State, actor: Actor, { requester, dispatcher }: Approval): boolean {
  return isRequester(state, actor, requester) || (dispatcher !== undefined && dispatcher === credentialOf(actor));
}

function maySee(state: State, actor: Actor, approval: Approval): boolean {
  if (isReviewer(state, actor) || askedBy(state, actor, approval)) return true;
  const identity = identityOf(state, actor);
  return identity !== undefined && policiesOf(state, approval).some(({ by }) => isNamed(state, by, identity));
}

/** For its requester, its approvers, and whoever may read the whole record. */
export function visibleApproval(state: State, actor: Actor, id: string): Approval | Declined {
  const approval = state.approvals.get(id);
  if (approval !== undefined && maySee(state, actor, approval)) return approval;
  return refuse("not_found", `no approval ${id} that you asked for or may vote on; see: txco approval list`);
}

export function getApproval(id: string): Decider<ApprovalStatus> {
  return (state, { actor, now }) => {
    const approval = visibleApproval(state, actor, id);
    return isDeclined(approval) ? approval : accept(dueApprovalExpiry(state, approval, now), statusOf(id, now));
  };
}

/** For the work that it holds back. A renewal does not end the wait, but the end of the work does. */
export function approvalForWork(presentation: Presentation, id: string): Decider<ApprovalStatus | undefined> {
  return (state, { now }) => {
    const grant = latestRenewal(state, presentation.grant);
    const approval = state.approvals.get(id);
    const holds = approval?.subject.kind === "mint" ? undefined : approval?.subject.grant;
    if (grant === undefined || !isLive(grant, now) || holds !== firstGeneration(grant)) return reply(undefined);
    return accept(dueApprovalExpiry(state, approval, now), statusOf(id, now));
  };
}

export interface ApprovalPage {
  readonly items: ApprovalStatus[];
  readonly next: string | undefined;
}

/** Newest first. A page may be empty and still have a `next`. */
export function listApprovals(wanted: ApprovalState | undefined, after: string | undefined): Decider<ApprovalPage> {
  return (state, { actor, now }) => {
    const ids =
      wanted === "pending" || wanted === "approved"
        ? rows(state.openApprovals)
            .filter((id) => after === undefined || id < after)
            .sort()
            .reverse()
            .slice(0, approvalsPerPageMax)
        : state.approvals.scan({ after, reverse: true, limit: approvalsPerPageMax }).map(([id]) => id);
    const seen = ids.filter((id) => maySee(state, actor, required(state.approvals, id)));
    return accept(dueApprovalExpiries(state, now), (settled) => ({
      items: seen.map((id) => statusOf(id, now)(settled)).filter((each) => (wanted ?? each.state) === each.state),
      next: ids.length === approvalsPerPageMax ? ids.at(-1) : undefined,
    }));
  };
}
