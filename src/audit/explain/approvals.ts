import assert from "node:assert";
import { policiesNamed } from "../../commands/approvals/gate.js";
import { identityOf } from "../../commands/identity/identities.js";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import type { LedgerEvent } from "../../events/index.js";
import { appStack } from "../../events/names.js";
import { isHold } from "../holds.js";
import { isGating } from "../replay/approval-replayers.js";
import { who } from "../story/line.js";
import { reasonInWords } from "../story/requests.js";
import {
  type ApprovalHistory,
  approvalHistory,
  policyInWords,
  voteCountBefore,
  whyUncounted,
} from "./approval-history.js";
import {
  approvalChecks,
  askInWords,
  fateInWords,
  nextSteps,
  recordOf,
  requestCheck,
  tallyInWords,
  uncountedInWords,
} from "./approval-words.js";
import { explainCredential } from "./credential.js";
import { failed, fixesIn, type Past, passed, txco } from "./past.js";
import { stateBefore } from "./past-state.js";
import type { Check, Explanation, Fix } from "./shapes.js";

/** For one that needed an approval and could not ask for it. */
const cures: Readonly<Record<string, readonly [text: string, command?: string]>> = {
  unknown_policy: ["Correct the name, or add the policy under approvals in TENANT.yaml.", "apply"],
  unlinked_starter: ["Have an operator say who started the workload.", "person link HANDLE ISSUER VALUE"],
  too_many_approvals: ["Cancel one of the requester's approvals, or wait until it is decided.", "approval list"],
  too_large_to_show: ["Send a smaller input or body, so that approvers can read all of it."],
  not_requester: ["Have the rule mint a run grant of its own."],
  break_glass: ["Ask for the approval instead, or have someone whom the policy names break glass."],
};

function cureOf(past: Past, reason: string): Fix[] {
  const [text, command] = cures[reason] ?? [];
  return text === undefined ? [] : [{ text, command: command && txco(past, command) }];
}

/** A mint that passed every other check, and was refused by approvals. Its event has only the error's code. */
async function unaskedCheck(past: Past, { data }: LedgerEvent<"MintRefused">): Promise<Check | undefined> {
  const policies = await stateBefore(past)((state) => {
    const sandboxes = catalogueOf(state).stack(appStack(data.stack))?.sandboxes;
    return policiesNamed(
      state,
      data.allow.flatMap((name) => sandboxes?.get(name)?.approval ?? []),
    );
  });
  const check = (reason: string, detail: string): Check =>
    failed("approval", detail, [], cureOf(past, reason)[0] as Fix);
  if (typeof policies === "string")
    return check("unknown_policy", `a sandbox named the approval policy ${policies}, which TENANT.yaml did not have`);
  if (policies.length === 0) return undefined;
  if (data.break_glass)
    return check(
      "break_glass",
      `break glass takes a reason, and a person named under break_glass in ${policies.map(({ name }) => name).join(" and ")}`,
    );
  const reason = data.code === "too_many" ? "too_many_approvals" : "unlinked_starter";
  return check(reason, reasonInWords[reason]);
}

function withHold(past: Past, explanation: Explanation, history: ApprovalHistory): Explanation {
  const { approval } = history;
  const needed = approval.policies.map(
    (policy): Check => ({ ...passed("approval", policyInWords(policy)), passed: false }),
  );
  return {
    ...explanation,
    summary: `${askInWords(history)}, and had to wait for ${approval.id}.`,
    checks: [...explanation.checks, requestCheck(history), ...needed],
    outcome: [...explanation.outcome, ...uncountedInWords(history), fateInWords(history)],
    fixes: nextSteps(past, history),
    approvals: [recordOf(history)],
  };
}

/** Adds to the explanation of a mint or a use the approval that it waited for, or those that it rested on. */
export async function withApprovals(
  past: Past,
  explanation: Explanation,
  outcome: LedgerEvent,
  events: readonly LedgerEvent[],
): Promise<Explanation> {
  const { grant, checks, verdict, reason = "" } = explanation;
  const own = events.find(isGating)?.data.approval;
  const waitedFor = own !== undefined && isHold(outcome) && (await approvalHistory(past, own));
  if (waitedFor) return withHold(past, explanation, waitedFor);

  if (outcome.type === "MintRefused") {
    const check = checks.every((each) => each.passed) && (await unaskedCheck(past, outcome));
    if (!check) return explanation;
    const summary = `${who(outcome.actor)} could not mint a run grant for ${outcome.data.principal} (run ${outcome.data.run}): ${check.detail}.`;
    return { ...explanation, summary, checks: [...checks, check], fixes: fixesIn([check]) };
  }
  if (verdict === "refuse") return { ...explanation, fixes: [...cureOf(past, reason), ...explanation.fixes] };

  const approved = past.today.runGrants.get(grant ?? "")?.approved;
  const ids = new Set([approved?.approval, own].filter((id) => id !== undefined));
  const histories = (await Promise.all([...ids].map((id) => approvalHistory(past, id)))).filter(
    (history) => history !== undefined,
  );
  if (histories.length === 0) return explanation;
  const lasts =
    approved === undefined ? [] : [`Under ${approved.approval}, the work may go on until ${approved.until}.`];
  return {
    ...explanation,
    checks: [...checks, ...histories.flatMap((history) => [requestCheck(history), ...approvalChecks(history)])],
    outcome: [
      ...explanation.outcome,
      ...histories.flatMap((history) => [...uncountedInWords(history), fateInWords(history)]),
      ...lasts,
    ],
    fixes: histories.flatMap((history) => nextSteps(past, history)),
    approvals: histories.map(recordOf),
  };
}

/** The whole history of one approval, told at its last event. */
export function explainApproval(past: Past, history: ApprovalHistory): Explanation {
  const { approval, events, state } = history;
  const { position, at } = events.at(-1) as LedgerEvent;
  const allows = state === "approved" || state === "used";
  return {
    ...{ kind: "approval", position, at, principal: approval.subject.principal, run: approval.run, requests: [] },
    summary: `${askInWords(history)}.`,
    verdict: allows ? "allow" : "refuse",
    reason: allows ? undefined : state === "pending" ? "approval_required" : state,
    checks: [requestCheck(history), ...approvalChecks(history)],
    outcome: [...uncountedInWords(history), fateInWords(history)],
    fixes: nextSteps(past, history),
    approvals: [recordOf(history)],
  };
}

type Ballot = LedgerEvent<"ApprovalVoted" | "ApprovalDenied" | "CredentialRefused">;

/** A vote for, a vote against, or one that was not taken. */
async function explainBallot(past: Past, event: Ballot, history: ApprovalHistory): Promise<Explanation> {
  const { type, position, at, actor } = event;
  const { approval, events } = history;
  const why = await stateBefore(past)((state) => whyUncounted(state, approval, identityOf(past.today, actor) ?? {}));
  const cure = { text: "Someone whom the policy names, and who had no hand in asking, must vote, after txco login." };
  const voter =
    why === undefined
      ? passed("voter", `${actor.person} was an approver, and had no hand in asking`)
      : failed("voter", why, [], cure);
  const after = await voteCountBefore(past.before(position + 1), approval, events);
  const did = { ApprovalVoted: "approved", ApprovalDenied: "denied", CredentialRefused: "could not vote on" }[type];
  return {
    ...{ kind: "vote", position, at, requests: [] },
    summary: `${who(actor)} ${did} ${approval.id}${why === undefined ? "" : `: ${why}`}.`,
    verdict: type === "ApprovalVoted" ? "allow" : "refuse",
    reason: event.type === "CredentialRefused" ? event.data.cause : type === "ApprovalDenied" ? "denied" : undefined,
    checks: [requestCheck(history), voter],
    outcome: [
      ...after.tallies.map((tally) => `After that, ${tallyInWords(tally)}.`),
      ...uncountedInWords(history),
      fateInWords(history),
    ],
    fixes: [...fixesIn([voter]), ...nextSteps(past, history)],
    approvals: [recordOf(history)],
  };
}

export async function explainVote(
  past: Past,
  event: LedgerEvent<"ApprovalVoted" | "ApprovalDenied">,
): Promise<Explanation> {
  const history = await approvalHistory(past, event.data.approval);
  assert(history, "a vote is folded only into an approval that was asked for");
  return explainBallot(past, event, history);
}

export async function explainRefusedCaller(past: Past, event: LedgerEvent<"CredentialRefused">): Promise<Explanation> {
  const history = event.data.approval === undefined ? undefined : await approvalHistory(past, event.data.approval);
  return history === undefined ? explainCredential(past, event) : explainBallot(past, event, history);
}
