import type { ExposureAnswer, LiveGrant, PastLease, Received } from "../../audit/answers.js";
import { type ApprovalRecord, approversInWords, neededInWords } from "../../audit/approval-record.js";
import { commandLine } from "../io/command-line.js";
import { type Column, printLine, printList } from "../io/output.js";
import type { Session } from "../session.js";

type ToRotate = ExposureAnswer["rotate"][number];

const version: Column<ToRotate>[] = [
  { header: "SECRET", value: (item) => item.secret },
  { header: "SCOPE", value: (item) => item.scope },
  { header: "VERSION", value: (item) => item.version || undefined },
];

export function peopleAndWorkloads({ people, workloads }: Pick<Received, "people" | "workloads">): string {
  return [...people, ...new Set(workloads.map(({ issuer }) => `${issuer} workloads`))].join(", ");
}

export const received: Column<Received>[] = [
  ...version,
  { header: "ROTATE", value: (item) => item.rotate },
  { header: "TIMES", value: (item) => item.count },
  { header: "FIRST", value: (item) => item.first_at },
  { header: "LAST", value: (item) => item.last_at },
  {
    header: "BY",
    value: ({ principals, rules, feeds = [] }) =>
      [...(principals.length > 0 ? principals : rules), ...feeds.map((feed) => `the feed ${feed}`)].join(", "),
  },
  { header: "WHO", value: peopleAndWorkloads },
];

export const used: Column<ExposureAnswer["used"][number]>[] = [
  ...version,
  { header: "ORIGINS", value: (item) => item.origins.join(", ") },
  { header: "TIMES", value: (item) => item.count },
  { header: "FIRST", value: (item) => item.first_at },
  { header: "LAST", value: (item) => item.last_at },
  { header: "BY", value: (item) => item.principals.join(", ") },
];

export function kindWithVerb({ kind, verb }: { kind: string; verb?: string | undefined }): string {
  return verb === undefined ? kind : `${kind} (${verb})`;
}

export const called: Column<ExposureAnswer["called"][number]>[] = [
  { header: "CAPABILITY", value: (item) => item.capability },
  { header: "TIMES", value: (item) => item.count },
  { header: "FIRST", value: (item) => item.first_at },
  { header: "LAST", value: (item) => item.last_at },
];

export const reachable: Column<ExposureAnswer["reachable"][number]>[] = [
  { header: "PRINCIPAL", value: (item) => item.principal },
  { header: "KIND", value: kindWithVerb },
  { header: "NAME", value: (item) => item.name },
  {
    header: "THROUGH",
    value: ({ through, approval }) => (approval ? `${through}; ${neededInWords(approval)}` : through),
  },
];

export const whoApproved: Column<ApprovalRecord>[] = [
  { header: "APPROVAL", value: (item) => item.approval },
  { header: "ASKED BY", value: (item) => item.requester },
  { header: "RUN", value: (item) => item.run },
  { header: "TO", value: (item) => item.request },
  { header: "POLICY", value: (item) => item.policies.join(", ") },
  { header: "APPROVED BY", value: approversInWords },
];

export const approvals: Column<NonNullable<ExposureAnswer["approvals"]>[number]>[] = [
  ...whoApproved,
  { header: "STATE", value: (item) => item.state },
  { header: "LET THROUGH", value: (item) => item.names.join(", ") },
];

export const live: Column<LiveGrant>[] = [
  { header: "GRANT", value: (item) => item.grant },
  { header: "PRINCIPAL", value: (item) => item.principal },
  { header: "RUN", value: (item) => item.run },
  { header: "EXPIRES", value: (item) => item.expires_at },
  { header: "WHO", value: (item) => item.person ?? (item.issuer && `a ${item.issuer} workload`) },
];

export const stored: Column<ExposureAnswer["stored"][number]>[] = [
  ...version,
  { header: "ROTATE", value: (item) => item.rotate },
  { header: "AT", value: (item) => item.at },
];

export function issued(session: Session): Column<ExposureAnswer["issued"][number]>[] {
  return [
    { header: "CREDENTIAL", value: (item) => item.credential },
    { header: "ROLE", value: (item) => item.role },
    { header: "LABEL", value: (item) => item.label },
    {
      header: "END IT WITH",
      value: (item) =>
        item.live ? commandLine(session, ["auth", "token", "revoke", item.credential]) : "it has ended",
    },
  ];
}

export function rotateCommand(session: Session, { secret, scope }: ToRotate): string {
  // A lease has no value to store. It ends with its run grant, which this list names.
  if (secret.startsWith("lease:")) return commandLine(session, ["lease", "list", "--live"]);
  const stack = scope === "tenant" ? [] : ["--stack", scope.slice("stack:".length)];
  return commandLine(session, ["secrets", "rotate", secret, ...stack]);
}

export function toRotate(session: Session): Column<ToRotate>[] {
  return [...version, { header: "WITH", value: (item) => rotateCommand(session, item) }];
}

/** One of several tables of an answer. */
export async function printSection<Item>(
  title: string,
  items: readonly Item[],
  columns: Column<Item>[],
): Promise<void> {
  await printLine(title);
  await printList(items, columns, { format: "table", empty: "Nothing." });
  await printLine("");
}

export const managers: Column<ExposureAnswer["managers"][number]>[] = [
  ...version,
  { header: "SERVERS", value: (item) => item.servers.join(", ") },
  { header: "TIMES", value: (item) => item.count },
  { header: "LAST", value: (item) => item.last_at },
];

const leaseColumns: Column<PastLease>[] = [
  { header: "SOURCE", value: (lease) => `${lease.stack}/${lease.source}` },
  { header: "NAME", value: (lease) => lease.name },
  { header: "RUN", value: (lease) => lease.run },
  { header: "STATE", value: (lease) => lease.state },
  { header: "NOTE", value: (lease) => lease.note },
];

/** Prints nothing if there are none. */
export async function printLeases(title: string, leases: readonly PastLease[], count = leases.length): Promise<void> {
  if (leases.length === 0) return;
  await printSection(
    `${title}${count > leases.length ? ` (${leases.length} of ${count})` : ""}:`,
    leases,
    leaseColumns,
  );
}
