import type { ApprovalPolicy, ApprovalRequester, ApprovalSubject } from "../../events/approvals.js";
import { canonicalJson } from "../../events/canonical-json.js";
import type { SealedRef } from "../../events/fields.js";
import type { NewEvent } from "../../events/index.js";
import { type Approval, requesterKey } from "../../projections/approvals.js";
import { ledgerFacts } from "../../projections/ledger.js";
import type { State } from "../../projections/state.js";
import { required, rows, under } from "../../projections/table.js";
import { contentHash } from "../../stacks/content-hash.js";
import { type Context, isoTime } from "../decision.js";
import { catalogueOf } from "../stacks/catalogue.js";
import { aboutApproval, dueApprovalExpiry } from "./expiry.js";
import { type Barred, personBehind } from "./requesters.js";
import { approversIn, soonest, stateOf, tally } from "./tally.js";

export const pendingPerRequesterMax = 20;

/** One exact request that needs approval. */
export interface ApprovalAsk {
  readonly policies: readonly ApprovalPolicy[];
  readonly requester: ApprovalRequester;
  readonly subject: ApprovalSubject;
  readonly run: string;
  readonly barred: Barred;
  readonly input?: SealedRef | undefined;
  readonly reason?: SealedRef | undefined;
}

/**
 * What becomes of it. `expired` goes before every other event of the decision. A request that joins one which is open
 * is `held` with no `event`.
 */
export type Gated = { readonly expired: readonly NewEvent[] } & (
  | { readonly status: "passed"; readonly approval: string; readonly event: NewEvent }
  | { readonly status: "held"; readonly approval: string; readonly event?: NewEvent }
  | { readonly status: "unlinked_starter" | "too_many_approvals"; readonly message: string }
);

/** The named policies in order of name, or else the first name that is no policy's. */
export function policiesNamed(state: State, names: readonly string[]): ApprovalPolicy[] | string {
  const { approvals } = catalogueOf(state).access;
  const sorted = [...new Set(names)].sort();
  return sorted.find((name) => !approvals.has(name)) ?? sorted.flatMap((name) => approvals.get(name) ?? []);
}

/**
 * It needs no key to compute, so replay checks it from an export. What could be guessed is in `subject` only as a keyed
 * fingerprint. It is also bound to who is barred. Otherwise someone could vote, and then use the approval with a token of
 * the same grant, with a credential that they issued to the requester, or by dispatching the same rule.
 */
export function digestOf(state: State, { policies, requester, subject, barred }: ApprovalAsk): string {
  const bound = { ledger: ledgerFacts(state).id, policies: policies.map(({ name }) => name), requester, subject };
  if (subject.kind !== "mint") return contentHash(canonicalJson({ ...bound, barred: barred.people }));
  const others = barred.people.filter((person) => person !== personBehind(state, requester).person);
  return contentHash(canonicalJson({ ...bound, barred: others.length > 0 ? others : undefined }));
}

export function openApproval(state: State, digest: string): Approval | undefined {
  return state.approvals.get(state.openApprovals.get(digest) ?? "");
}

/** Uses up the approval of this request, joins the one that is pending, or asks for one. */
export function gate(state: State, { now, newId }: Pick<Context, "now" | "newId">, ask: ApprovalAsk): Gated {
  const { policies, requester, subject, run, barred, input, reason } = ask;
  const digest = digestOf(state, ask);
  const open = openApproval(state, digest);
  const expired = dueApprovalExpiry(state, open, now);
  if (barred.unlinked !== undefined) {
    const message = `this needs an approval, and who started the workload is not known: ${barred.unlinked}`;
    return { expired, status: "unlinked_starter", message };
  }

  if (open !== undefined && expired.length === 0) {
    if (stateOf(state, open, now) !== "approved") return { expired, status: "held", approval: open.id };
    const approvers = approversIn(tally(state, open));
    const data = {
      ...aboutApproval(state, open),
      run,
      approvers,
      input: "input" in subject ? subject.input : undefined,
    };
    return { expired, status: "passed", approval: open.id, event: { type: "ApprovalUsed", data } };
  }

  const pending = rows(state.requestersApprovals, { prefix: under(requesterKey(requester)) }).filter(
    (id) => stateOf(state, required(state.approvals, id), now) === "pending",
  );
  if (pending.length >= pendingPerRequesterMax) {
    const message = `a requester has at most ${pendingPerRequesterMax} approvals pending; withdraw one with: txco approval cancel ID`;
    return { expired, status: "too_many_approvals", message };
  }

  const approval = newId("apr");
  const decide_by = isoTime(soonest(policies, "decide_within", now));
  const asked = { approval, digest, policies: [...policies], principal: subject.principal, run, requester, subject };
  const data = { ...asked, barred: barred.people, input, reason, decide_by };
  return { expired, status: "held", approval, event: { type: "ApprovalRequested", data } };
}
