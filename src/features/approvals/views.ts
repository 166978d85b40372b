import { isUtf8 } from "node:buffer";
import * as z from "zod";
import type { ApprovalStatus } from "../../commands/approvals/reading.js";
import { requesterInWords } from "../../commands/approvals/requesters.js";
import { subjectInWords } from "../../commands/approvals/subjects.js";
import { approversIn } from "../../commands/approvals/tally.js";
import { sourceFor } from "../../commands/leases/sources.js";
import { declaredSandbox } from "../../commands/stacks/declared-sandbox.js";
import {
  type ApprovalSubject,
  approvalPolicy,
  approvalRequester,
  approvalState,
  approvalSubject,
} from "../../events/approvals.js";
import type { SealedRef } from "../../events/fields.js";
import { erasureOf } from "../../projections/retention.js";
import { storedFile } from "../../projections/stacks.js";
import { seconds, timestamp } from "../../runtime/shapes.js";
import type { Tenant } from "../../runtime/tenant.js";
import { readSource } from "../../stacks/source-file.js";
import { erasedNote } from "../../wording/erased.js";
import { leaseInWords } from "../leases/source-words.js";
import { shownHeaders } from "./held-headers.js";
import type { Cargo } from "./shown.js";

export const approvalSummary = z.object({
  id: z.string(),
  state: approvalState,
  kind: z.enum(["mint", "opening", "call", "network"]),
  summary: z.string().describe("What is asked for, from names in the ledger alone"),
  principal: z.string(),
  run: z.string(),
  requested_by: z.string(),
  requested_at: timestamp,
  policies: z
    .array(
      approvalPolicy.extend({
        approvers: z.array(z.string()).optional().describe("Until the approval is used: whose votes count for it"),
      }),
    )
    .describe("As they stand now, or stood when it was used"),
  approvers: z.array(z.string()).describe("Whose votes count now, or counted when it was used"),
  expires_at: timestamp.optional().describe("While it is open: the time to decide by, and then to use it by"),
  ended_at: timestamp.optional(),
  ended_by: z.string().optional(),
  cause: z.enum(["restore", "break_glass", "grant_ended"]).optional(),
  digest: z.string(),
  rid: z.string(),
});

export const approvalDetail = approvalSummary.extend({
  requester: approvalRequester,
  subject: approvalSubject,
  declared: z
    .record(z.string(), z.record(z.string(), z.unknown()))
    .optional()
    .describe("By sandbox: the values and network that its `hash` stands for"),
  leases: z.record(z.string(), z.string()).optional().describe("By source: what its lease gives"),
  input: z.unknown().optional().describe("A held call's input"),
  request: z
    .object({
      method: z.string(),
      origin: z.string(),
      path: z.string(),
      query: z.string().optional(),
      headers: z.array(z.object({ name: z.string(), value: z.string() })).describe("Those that it is bound to"),
      body: z.string().optional(),
      body_base64: z.string().optional().describe("In place of `body`, if that is not UTF-8"),
    })
    .optional(),
  input_unreadable: z.literal(true).optional().describe("The sealed input or request was erased, or is lost"),
  requester_reason: z.string().optional().describe("The requester's own claim. Nothing checks it, or is bound to it"),
  denial_reason: z.string().optional(),
  barred: z.array(z.string()).describe("Those who had a hand in asking, and may not vote"),
  votes: z.array(z.object({ person: z.string(), at: timestamp, counts: z.boolean(), reason: z.string().optional() })),
});
export type ApprovalDetail = z.infer<typeof approvalDetail>;

export function summaryOf({ approval, state, tallies }: ApprovalStatus): z.infer<typeof approvalSummary> {
  const { id, subject, run, digest, rid, end } = approval;
  const approvers = [...(end?.approvers ?? approversIn(tallies))];
  return {
    id,
    state,
    kind: subject.kind,
    summary: subjectInWords(subject),
    principal: subject.principal,
    run,
    requested_by: requesterInWords(approval.requester),
    requested_at: seconds(approval.requestedAt),
    policies: end?.policies?.slice() ?? tallies.map(({ policy, approvers }) => ({ ...policy, approvers })),
    approvers,
    expires_at: end === undefined ? seconds(approval.deadline) : undefined,
    ended_at: seconds(end?.at),
    ended_by: end?.by,
    cause: end?.cause,
    digest,
    rid,
  };
}

function cargoView(subject: ApprovalSubject, cargo: Cargo): Pick<ApprovalDetail, "input" | "request"> {
  if ("input" in cargo) return cargo;
  const { method = "", origin = "" } = (subject.kind === "network" && subject.http) || {};
  const [, path = "", query] = /^([^?]*)(?:\?(.*))?$/s.exec(cargo.path) ?? [];
  const bytes = Buffer.from(cargo.body, "base64");
  const body = isUtf8(bytes) ? { body: bytes.toString() } : { body_base64: cargo.body };
  return { request: { method, origin, path, query, headers: shownHeaders(cargo.headers), ...body } };
}

function declaredIn({ ledger }: Tenant, subject: ApprovalSubject): ApprovalDetail["declared"] {
  const hashed = subject.kind === "mint" ? subject.sandboxes.filter(({ hash }) => hash !== undefined) : [];
  const beyondCopy = hashed.map((sandbox) => {
    const fields = Object.entries(declaredSandbox(ledger.state, sandbox));
    return [sandbox.name, Object.fromEntries(fields.filter(([key]) => !(key in sandbox)))];
  });
  return hashed.length === 0 ? undefined : Object.fromEntries(beyondCopy);
}

/** As the files were that it is bound to. The source of a sandbox that needs no approval is shown as it is now. */
function leasesIn({ ledger: { state } }: Tenant, subject: ApprovalSubject): ApprovalDetail["leases"] {
  const asked: { source: string; hash?: string | undefined }[] =
    subject.kind === "mint"
      ? subject.sandboxes.flatMap(({ leases = [] }) => leases)
      : subject.resources.flatMap(({ kind, name, hash }) => (kind === "lease" ? { source: name, hash } : []));
  const given = asked.map(({ source: name, hash }) => {
    const source = hash ? readSource(name, storedFile(state, hash)).value : sourceFor(state, subject.stack, name);
    return [name, source ? leaseInWords(source) : "nothing: its source is removed"];
  });
  return asked.length === 0 ? undefined : Object.fromEntries(given);
}

export async function detailOf(tenant: Tenant, status: ApprovalStatus): Promise<ApprovalDetail> {
  const { requester, subject, input, reason, votes, end } = status.approval;
  const textOf = async (ref: SealedRef | undefined): Promise<string | undefined> =>
    ref && (await tenant.values.find(ref))?.reveal().toString();
  const reasonOf = async (ref: SealedRef | undefined): Promise<string | undefined> => {
    const erasure = erasureOf(tenant.ledger.state, ref);
    return erasure ? erasedNote(erasure.at) : textOf(ref);
  };
  const summary = summaryOf(status);
  const cargo = await textOf(input);
  return {
    ...summary,
    requester,
    subject,
    declared: declaredIn(tenant, subject),
    leases: leasesIn(tenant, subject),
    ...(cargo === undefined ? input && { input_unreadable: true } : cargoView(subject, JSON.parse(cargo))),
    requester_reason: await reasonOf(end?.cause === "break_glass" ? end.reason : reason),
    denial_reason: await reasonOf(end?.state === "denied" ? end.reason : undefined),
    barred: [...status.barred],
    votes: await Promise.all(
      votes.map(async ({ person, at, reason: said }) => ({
        person,
        at: seconds(at),
        counts: summary.approvers.includes(person),
        reason: await reasonOf(said),
      })),
    ),
  };
}
