import type { ApprovalPolicy, ApprovalRequester, ApprovalSubject } from "../events/approvals.js";
import type { SealedRef } from "../events/fields.js";
import type { Identity } from "../events/identity/people.js";
import type { LedgerEvent } from "../events/index.js";
import type { CredentialRows } from "./identity/credentials.js";
import type { Projection, TablesOf } from "./projection.js";
import { type RetentionRows, retain } from "./retention.js";
import { keyOf, required, rows, under } from "./table.js";

export interface Vote {
  readonly person: string;
  /** As they had signed in. It is matched against the files in force whenever votes are counted. */
  readonly identity: Identity;
  readonly at: string;
  readonly reason?: SealedRef | undefined;
}

export interface ApprovalEnd {
  readonly state: "denied" | "expired" | "cancelled" | "used";
  readonly at: string;
  /** A person's handle, or else a credential's id. */
  readonly by?: string | undefined;
  readonly reason?: SealedRef | undefined;
  readonly cause?: "restore" | "break_glass" | "grant_ended";
  /** Those whose votes counted when it was used. */
  readonly approvers?: readonly string[];
  /** As they stood when it was used. */
  readonly policies?: readonly ApprovalPolicy[];
}

export interface Approval {
  readonly id: string;
  readonly digest: string;
  /** As they stood when it was asked for. */
  readonly policies: readonly ApprovalPolicy[];
  readonly requester: ApprovalRequester;
  /** The credential that dispatched the rule that asked. */
  readonly dispatcher?: string | undefined;
  readonly subject: ApprovalSubject;
  /** Once it is used, the run that used it. Runs whose names were generated join one approval. */
  readonly run: string;
  readonly barred: readonly string[];
  readonly input?: SealedRef | undefined;
  readonly reason?: SealedRef | undefined;
  readonly rid: string;
  readonly requestedAt: string;
  readonly votes: readonly Vote[];
  /** To decide, and once it is granted, to use it. */
  readonly deadline: number;
  readonly grantedAt?: string;
  readonly end?: ApprovalEnd;
}

export interface ApprovalRows {
  /** By id. */
  approvals: Approval;
  /** The ids of those that have not ended, by digest. */
  openApprovals: string;
  /** The same ids, by deadline and id. */
  approvalDeadlines: string;
  /** The same ids, by requester and id. */
  requestersApprovals: string;
  /** The ids of those among them that are of no use without a grant, by `grantBehind` (through `mintsUnder` for a mint) and id. */
  grantsApprovals: string;
  /** A handle, by an issuer's name and a value of its `person_claim`. */
  personClaims: string;
}

type Tables = TablesOf<ApprovalRows & RetentionRows>;

/** Equal just for the same requester. A stack's rules are one, since one mints what another hands to a command. */
export function requesterKey({ person, issuer_url, claims, credential, stack }: ApprovalRequester): string {
  return encodeURIComponent(JSON.stringify([person ?? [issuer_url, claims, credential, stack]]));
}

/** The first generation of the grant that is used, or the very grant that is renewed or narrowed. */
export function grantBehind(subject: ApprovalSubject): string | undefined {
  return subject.kind === "mint" ? (subject.renews ?? subject.parent) : subject.grant;
}

/** Keeps the mints that wait under a grant apart from its uses, which alone outlive its renewal. */
function mintsUnder(grant: string): string {
  return `${grant}/mints`;
}

function indexesOf(tables: Tables, approval: Approval): [Tables["openApprovals"], string][] {
  const { id, digest, deadline, requester, subject } = approval;
  const indexes: [Tables["openApprovals"], string][] = [
    [tables.openApprovals, digest],
    [tables.approvalDeadlines, keyOf(deadline, id)],
    [tables.requestersApprovals, keyOf(requesterKey(requester), id)],
  ];
  const grant = grantBehind(subject);
  if (grant !== undefined)
    indexes.push([tables.grantsApprovals, keyOf(subject.kind === "mint" ? mintsUnder(grant) : grant, id)]);
  return approval.end === undefined ? indexes : [];
}

function put(tables: Tables, approval: Approval): void {
  const before = tables.approvals.get(approval.id);
  for (const [table, key] of before ? indexesOf(tables, before) : []) table.delete(key);
  for (const [table, key] of indexesOf(tables, approval)) table.set(key, approval.id);
  tables.approvals.set(approval.id, approval);
  const { input, reason, votes, end } = approval;
  // Approvers must see these for as long as it is open, however short the retention.
  if (end === undefined) return;
  for (const value of [input, reason, end.reason, ...votes.map((vote) => vote.reason)])
    retain(tables, "evidence", value, end.at);
}

function amend(tables: Tables, id: string, change: Partial<Approval>): void {
  put(tables, { ...required(tables.approvals, id), ...change });
}

/** For a grant that has ended. People are not asked about what can no longer happen. */
export function cancelApprovalsOf(
  tables: Tables,
  grant: { id: string; first?: string | undefined },
  at: string,
  renewed = false,
): void {
  for (const key of [mintsUnder(grant.id), ...(renewed ? [] : [grant.first ?? grant.id])])
    for (const id of rows(tables.grantsApprovals, { prefix: under(key) }))
      amend(tables, id, { end: { state: "cancelled", at, cause: "grant_ended" } });
}

function begun({ at, rid, data }: LedgerEvent<"ApprovalRequested" | "BreakGlassUsed">): Approval {
  const { approval: id, digest, policies, requester, subject, run } = data;
  const nobodyYet = { barred: [], votes: [], deadline: Date.parse(at) };
  return { id, digest, policies, requester, subject, run, rid, requestedAt: at, ...nobodyYet };
}

export const approvalTables: Projection<ApprovalRows, CredentialRows & RetentionRows & { dispatchers: string }> = {
  tables: ["approvals", "openApprovals", "approvalDeadlines", "requestersApprovals", "grantsApprovals", "personClaims"],
  folds: {
    ApprovalRequested(tables, event) {
      const { barred, input, reason, decide_by } = event.data;
      const dispatcher = event.actor.kind === "rule" ? tables.dispatchers.get(event.rid) : undefined;
      put(tables, { ...begun(event), dispatcher, barred, input, reason, deadline: Date.parse(decide_by) });
    },
    ApprovalVoted(tables, { at, actor, data: { approval, person, reason } }) {
      const { identity = { person } } = required(tables.credentials, actor.id ?? "");
      const { votes } = required(tables.approvals, approval);
      const others = votes.filter((vote) => vote.person !== person);
      retain(tables, "evidence", votes.find((vote) => vote.person === person)?.reason, at);
      amend(tables, approval, { votes: [...others, { person, identity, at, reason }] });
    },
    ApprovalGranted: (tables, { at, data }) =>
      amend(tables, data.approval, { grantedAt: at, deadline: Date.parse(data.use_by) }),
    ApprovalDenied: (tables, { at, data }) =>
      amend(tables, data.approval, { end: { state: "denied", at, by: data.person, reason: data.reason } }),
    ApprovalCancelled: (tables, { at, actor, data }) =>
      amend(tables, data.approval, { end: { state: "cancelled", at, by: actor.person ?? actor.id } }),
    ApprovalExpired: (tables, { at, data }) => amend(tables, data.approval, { end: { state: "expired", at } }),
    ApprovalUsed: (tables, { at, data: { approval, run, approvers, policies } }) =>
      amend(tables, approval, { run, end: { state: "used", at, approvers, policies } }),
    BreakGlassUsed(tables, event) {
      const { approval, run, policies, person: by, reason } = event.data;
      const used = { state: "used", at: event.at, approvers: [], policies } as const;
      const end: ApprovalEnd = { ...used, by, reason, cause: "break_glass" };
      put(tables, { ...(tables.approvals.get(approval) ?? begun(event)), run, end });
    },
    PersonClaimLinked: (tables, { data }) => tables.personClaims.set(keyOf(data.issuer, data.value), data.person),
    // One that was used or denied in the abandoned history would be open again.
    LedgerRestored(tables, { at }) {
      for (const id of rows(tables.openApprovals))
        amend(tables, id, { end: { state: "cancelled", at, cause: "restore" } });
    },
  },
};
