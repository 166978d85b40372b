import * as z from "zod";
import { isoTime } from "../../commands/decision.js";
import { parseTime } from "../../system/time.js";
import type { ReportQuery } from "./scope.js";
import { type Section, type SectionName, sectionNames, sections } from "./sections.js";

/** A change to what a report says of the same events takes a new format. A signed report is recomputed by its own. */
export const reportFormat = z.enum(["txco-report/1", "txco-report/2"]);
export type ReportFormat = z.infer<typeof reportFormat>;

export const firstFormat = "txco-report/1";
export const currentFormat = "txco-report/2";

const addedSinceFirstFormat: Partial<Record<SectionName, readonly string[]>> = {
  findings: ["person", "entry", "id"],
  holders: ["could_act", "handed_to", "verb", "approval"],
  releases: [
    "credentials",
    "rules",
    "callers",
    "person",
    "people",
    "issuer",
    "claims",
    "entry",
    "origin",
    "method",
    "allowed_by",
    "approval",
    "approvers",
    "feed",
  ],
  refusals: ["by", "origin"],
};
const sectionsSinceFirstFormat: readonly SectionName[] = [
  "leases",
  "feeds",
  "accepted",
  "approvals",
  "people",
  "workloads",
];

export function sectionsOf(format: ReportFormat): SectionName[] {
  return sectionNames.filter((name) => format !== firstFormat || !sectionsSinceFirstFormat.includes(name));
}

export function sectionOf(format: ReportFormat, name: SectionName): Section {
  const section: Section = sections[name];
  const had = (column: string): boolean => format !== firstFormat || !addedSinceFirstFormat[name]?.includes(column);
  return { ...section, columns: section.columns.filter(had), totalledBy: section.totalledBy?.filter(had) };
}

/** In the first format, a period that ends with a time of day ends at that time's first millisecond. */
export function queryAsMeant(format: ReportFormat, query: ReportQuery): ReportQuery {
  const end = format === firstFormat && query.to.includes(":") ? parseTime(query.to, "start", 0) : undefined;
  return end === undefined ? query : { ...query, to: isoTime(end) };
}
