import {
  approversIn,
  barredFrom,
  isNamed,
  policiesOf,
  stateOf,
  type Tally,
  takesVoteOf,
  tally,
} from "../../commands/approvals/tally.js";
import type { ApprovalPolicy } from "../../events/approvals.js";
import type { Identity } from "../../events/identity/people.js";
import type { LedgerEvent } from "../../events/index.js";
import { tenantStackName } from "../../events/names.js";
import type { Approval, Vote } from "../../projections/approvals.js";
import type { State } from "../../projections/state.js";
import { whoInWords } from "../../stacks/access/declared-access.js";
import type { ApprovalEvent } from "../index/fold-approvals.js";
import { subjects } from "../index/fold-changes.js";
import type { Past } from "./past.js";
import { stateBefore } from "./past-state.js";

export interface Uncounted {
  readonly person: string;
  readonly why: string;
  readonly cause: LedgerEvent | undefined;
}

/** An approval's votes, counted by the files and people of one moment. */
export interface VoteCount {
  readonly tallies: readonly Tally[];
  readonly votes: readonly LedgerEvent<"ApprovalVoted">[];
  readonly uncounted: readonly Uncounted[];
}

/** An approval as it is today, with its votes as they stood when it ended, or stand now. */
export interface ApprovalHistory extends VoteCount {
  readonly approval: Approval;
  readonly events: readonly ApprovalEvent[];
  readonly state: ReturnType<typeof stateOf>;
}

export function policyInWords({ name, count, by }: ApprovalPolicy): string {
  return `${name} takes ${count} of ${by.map(whoInWords).join(", ") || "nobody, since the policy is gone"}`;
}

/** Undefined if this person's vote counts. */
export function whyUncounted(state: State, approval: Approval, identity: Identity): string | undefined {
  const { person } = identity;
  if (person === undefined) return "only people vote";
  if (state.people.get(person)?.disabledAt !== undefined) return `${person} was disabled`;
  if (barredFrom(state, approval).includes(person))
    return `${person} asked for it, started the work that did, or issued its credential`;
  const naming = policiesOf(state, approval).filter(({ by }) => isNamed(state, by, identity));
  if (naming.length === 0) return `${person} was not among the approvers that TENANT.yaml named`;
  if (naming.some((policy) => takesVoteOf(state, policy, identity))) return undefined;
  return `${person} used a personal credential, and the policy did not say personal_credentials: true`;
}

export async function voteCountBefore(
  past: Past,
  approval: Approval,
  events: readonly ApprovalEvent[],
): Promise<VoteCount> {
  const cast = events.flatMap((event) =>
    event.type === "ApprovalVoted" && event.position < past.position ? [event] : [],
  );
  const latest = [...new Map(cast.map((event) => [event.data.person, event])).values()];
  const votes = latest.map(
    ({ at, actor, data: { person } }): Vote => ({
      person,
      at,
      identity: past.today.credentials.get(actor.id ?? "")?.identity ?? { person },
    }),
  );
  const then = stateBefore(past);
  const tallies = await then((state) => tally(state, { ...approval, votes }));
  const uncounted: Uncounted[] = [];
  for (const { person, identity } of votes) {
    const why = await then((state) => whyUncounted(state, approval, identity));
    if (why === undefined) continue;
    const change = await past.last(subjects.person(person));
    const cause = change?.type === "PersonDisabled" ? change : undefined;
    const isBarred = await then((state) => barredFrom(state, approval).includes(person));
    uncounted.push({
      person,
      why,
      cause: cause ?? (isBarred ? undefined : await past.last(subjects.stack(tenantStackName))),
    });
  }
  const counting = approversIn(tallies);
  return { tallies, votes: latest.filter(({ data }) => counting.includes(data.person)), uncounted };
}

export async function approvalHistory(past: Past, id: string): Promise<ApprovalHistory | undefined> {
  const [approval, events] = [past.today.approvals.get(id), await past.approvalEvents(id)];
  const last = events.at(-1);
  if (approval === undefined || last === undefined) return undefined;
  const end =
    approval.end === undefined ? Number.MAX_SAFE_INTEGER : last.position + Number(approval.end.cause === "restore");
  // Its expiry is an event, which is recorded promptly.
  const state = stateOf(past.today, approval, 0);
  return { approval, events, state, ...(await voteCountBefore(past.before(end), approval, events)) };
}
