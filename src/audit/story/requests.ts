import type { HttpTarget, RefusalReason, Ruling } from "../../events/grants/requests.js";
import type { EventData } from "../../events/index.js";
import { plural } from "../../wording/counts.js";
import { because, type StoryLines, secretLabel, work } from "./line.js";

export const reasonInWords: Record<RefusalReason, string> = {
  unknown_grant: "the ledger has no such run grant",
  expired: "the run grant had expired",
  closed: "the run grant was closed",
  superseded: "its run had been minted again",
  revoked: "the run grant was revoked",
  credential_ended: "the credential that obtained the token had been revoked or had expired",
  not_admitted: "the files no longer admitted the person or workload that minted the run grant",
  clock_skew: "the run grant was issued in this node's future",
  tenant_suspended: "the tenant was suspended",
  other_stack: "the run grant is another stack's",
  other_workspace: "the run grant is for another workspace",
  sandbox_not_named: "the run grant does not name the sandbox",
  variable_conflict: "two of the sandboxes set one variable",
  file_conflict: "two of the sandboxes need one path",
  too_many_variables: "the sandboxes fill too many variables and files",
  origin_not_named: "no sandbox of the run grant sends a secret to the origin",
  path_not_listed: "no entry of allow matches the method and path, or the path is ambiguous",
  exists: "it does not exist",
  manager_secret: "it is the manager of a source, which no work is ever given",
  allowlist: "the run grant does not name it",
  standing: "the principal has no standing grant for it, or is disabled",
  pull: "its pull policy does not admit this node",
  budget: "the budget was spent",
  rule: "a rule refused",
  held: "a rule held it for approval",
  approval_required: "a rule asked for an approval, which it had yet to get",
  unknown_policy: "a rule named an approval policy that TENANT.yaml does not have",
  unlinked_starter: "it needed an approval, and who started the workload was not known",
  too_many_approvals: "it needed an approval, and its requester had too many pending",
  too_large_to_show: "it needed an approval, and was too large to show to approvers",
  not_requester: "the run grant was approved for whoever minted it, and not for a rule",
  rule_error: "a rule failed",
  rule_timeout: "the rules ran out of time",
  rule_admission: "the node had no room to run the rules",
  rule_malformed: "a rule's answer was malformed",
};

function why(reason: RefusalReason): string {
  return `${reason}: ${reasonInWords[reason]}`;
}

function stopped({ reason }: { readonly reason: RefusalReason }): string {
  return reason === "approval_required" ? "had to wait for" : "was refused";
}

function ruled({ file, stack, version, note }: Ruling): string {
  if (file === undefined) return `no rule of _grant v${version} decided`;
  return `rule ${stack}/${file} (v${version})${because(note)}`;
}

/** The path itself is never kept. */
export function targetInWords({ origin, method, entry }: HttpTarget): string {
  return `${method} ${origin}${entry === undefined ? "" : ` under ${JSON.stringify(entry)}`}`;
}

export function handedInWords({ released, leases = [] }: EventData<"SandboxOpened">): string {
  const leased = leases.map(({ source, lease }) => `the lease ${source} (${lease})`);
  return [...released.map(secretLabel), ...leased].join(", ") || "no secret";
}

function request(data: EventData<"RequestDecided">): string {
  const { kind, name, secret, sandbox, env, file, http, proposal, rules, reason } = data;
  const wanted = kind === "secret" && secret ? secretLabel({ name, ...secret }) : `the ${kind} ${name}`;
  return [
    `${work(data)} asked ${http ? `to use ${wanted} for ${targetInWords(http)}` : `for ${wanted}`}${sandbox ? ` through ${sandbox}` : ""}${env ? ` as ${env}` : ""}${file ? ` as the file ${file}` : ""}`,
    proposal && `proposal ${proposal === "allow" ? "allow" : `refuse (${proposal})`}`,
    rules && ruled(rules),
    `verdict ${reason === undefined ? "allow" : `${reason === "approval_required" ? "hold" : "refuse"} (${why(reason)})`}`,
  ]
    .filter(Boolean)
    .join("; ");
}

export const requestLines = {
  RequestDecided: request,
  BudgetCharged: ({ grant, spent }) => `${grant} was charged one call, ${spent} so far`,
  SandboxOpened: (data) => `${work(data)} opened ${data.sandboxes.join(", ")} and was handed ${handedInWords(data)}`,
  SandboxRefused: (data) =>
    `${work(data)} ${stopped(data)} ${data.sandbox ?? (data.sandboxes.join(", ") || "the use of its grant")} and handed nothing (${why(data.reason)})`,
  CapabilityCalled: (data) => `${work(data)} called ${data.name}`,
  CapabilityRefused: (data) => `${work(data)} ${stopped(data)} the call ${data.name} (${why(data.reason)})`,
  NetworkCalled: (data) => `${work(data)} used ${secretLabel(data)} for ${targetInWords(data)}, and was not handed it`,
  NetworkRefused: (data) => `${work(data)} ${stopped(data)} ${targetInWords(data)} (${why(data.reason)})`,
  SecretEchoed: (data) =>
    `${data.origin} echoed ${secretLabel(data)} to ${work(data)}: it was masked, and counts as received`,
  RefusalsRepeated: (data) =>
    `${work(data)} was refused ${data.count} more ${plural(data.count, "time")}${data.origin ? ` at ${data.origin}` : ""} after ${data.first_rid} (${why(data.reason)})`,
} satisfies Partial<StoryLines>;
