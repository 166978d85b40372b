import type { Cell } from "../../system/csv.js";

/** The tables of a report. Each is a CSV file of these columns, of which the page shows some. */
export const sections = {
  findings: {
    title: "Findings",
    about: "What deserves a decision, most urgent kind first: incidents in the period, and conditions at its end.",
    columns: ["kind", "position", "at", "principal", "name", "grant", "finding", "person", "entry", "id"],
    shown: ["kind", "at", "principal", "finding"],
  },
  accepted: {
    title: "Accepted findings",
    about: "Findings that an admin or operator had looked at, and accepted until a time after the period's end.",
    columns: [
      ...["kind", "position", "at", "principal", "name", "grant", "finding", "person", "entry", "id"],
      ...["accepted_at", "accepted_by", "reason", "until"],
    ],
    shown: ["kind", "principal", "finding", "accepted_by", "reason", "until"],
  },
  approvals: {
    title: "Approvals",
    about:
      "Each request for approval and each break glass, with the changes to its policy or its people that it followed.",
    columns: [
      ...["position", "at", "approval", "state", "outcome", "requester", "principal", "run", "request", "policies"],
      ...["approvers", "not_counted", "denied_by", "break_glass", "followed_change"],
    ],
    shown: ["at", "requester", "run", "request", "outcome", "approvers", "followed_change"],
  },
  people: {
    title: "People",
    about: "Each person at the end of the period, with what the files let them run. An erased name is left out.",
    columns: [
      ...["person", "name", "disabled", "added_at", "last_sign_in", "groups", "roles", "edits", "may_run"],
      ...["last_use", "uses", "still_current"],
    ],
    shown: ["person", "name", "disabled", "groups", "roles", "may_run", "last_use"],
  },
  workloads: {
    title: "Workloads",
    about: "Each entry that admitted a workload at the end of the period.",
    columns: ["workload", "issuer", "entry", "principal", "role", "sandboxes", "until", "last_use", "uses"],
    shown: ["workload", "principal", "role", "sandboxes", "until", "last_use"],
  },
  holders: {
    title: "Holders",
    about: "Each standing grant in force at the end of the period. A disabled principal is handed nothing.",
    columns: [
      ...["principal", "kind", "name", "stack", "grant", "position", "granted_at", "granted_by", "reason"],
      ...["disabled", "last_use", "uses", "could_act", "handed_to", "verb", "approval"],
    ],
    shown: ["principal", "name", "granted_at", "granted_by", "reason", "disabled", "last_use"],
  },
  feeds: {
    title: "Feeds",
    about: "Where events were sent, as it stood at the end of the period, with the secrets that were still in use.",
    columns: ["feed", "format", "destination", "types", "position", "at", "state", "secrets"],
    shown: ["feed", "format", "destination", "at", "state", "secrets"],
  },
  leases: {
    title: "Leases",
    about: "Each credential that was made for a run and existed in the period, with its state at the period's end.",
    columns: [
      ...["position", "at", "lease", "name", "stack", "source", "kind", "access", "server", "manager", "recallable"],
      ...["principal", "run", "grant", "person", "state", "handed_over_at", "expires_at", "ended_at", "ended_by"],
      ...["revoked_at", "how"],
    ],
    totalledBy: ["stack", "source", "access", "principal", "state"],
  },
  changes: {
    title: "Changes",
    about: "Each change to grants, principals, credentials, secrets, rules and keys.",
    columns: ["position", "at", "type", "by", "principal", "name", "reason", "description"],
    shown: ["position", "at", "description"],
  },
  releases: {
    title: "Releases",
    about: "What was handed over, and to whom. Capability calls and rules' own uses of a secret are marked as such.",
    columns: [
      ...["position", "at", "kind", "name", "scope", "version", "principal", "run", "grant", "chain", "sandbox"],
      ...["node_class", "stack", "overrode", "rule", "target", "credentials", "rules", "callers"],
      ...[
        "person",
        "people",
        "issuer",
        "claims",
        "entry",
        "origin",
        "method",
        "allowed_by",
        "feed",
        "approval",
        "approvers",
      ],
    ],
    totalledBy: ["name", "kind", "principal", "people", "issuer"],
  },
  refusals: {
    title: "Refusals",
    about: "Openings, capability calls and mints that were refused. Repeats inside a refusal window are counted.",
    columns: [
      "position",
      "at",
      "type",
      "principal",
      "run",
      "grant",
      "sandboxes",
      "name",
      "reason",
      "times",
      "rid",
      "by",
      "origin",
    ],
    totalledBy: ["principal", "name", "reason"],
  },
  "audit-access": {
    title: "Access to the ledger",
    about: "Exports, reports, receipts and audit questions.",
    columns: ["position", "at", "type", "by", "description"],
    totalledBy: ["by", "type"],
  },
} as const satisfies Record<string, Section>;

export interface Section {
  readonly title: string;
  readonly about: string;
  readonly columns: readonly string[];
  /** The page lists rows with these columns, or else counts the rows that are alike in `totalledBy`. */
  readonly shown?: readonly string[];
  readonly totalledBy?: readonly string[] | undefined;
}

export type SectionName = keyof typeof sections;
export const sectionNames = Object.keys(sections) as SectionName[];

export type Row<Name extends SectionName = SectionName> = {
  readonly [Column in (typeof sections)[Name]["columns"][number]]?: Cell | null;
};

/** The page says how many it leaves out, and the CSV has them all. */
export const shownRowsMax = 1000;

export const pageFile = "report.html";
export const manifestFile = "manifest.json";
export const signatureFile = "manifest.sig";

export function csvFile(section: SectionName): string {
  return `${section}.csv`;
}

/** The files that a manifest vouches for. */
export const contentFiles = [...sectionNames.map(csvFile), pageFile];
export const reportFiles = [...contentFiles, signatureFile, manifestFile];
