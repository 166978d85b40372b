import { z } from "zod";
import { isoTime } from "../../commands/decision.js";
import { parseTime } from "../../system/time.js";
import type { ReportQuery } from "./scope.js";
import { type SectionName, sections } from "./sections.js";

/** A change to what a report says of the same events takes a new format. A signed report is recomputed by its own. */
export const reportFormat = z.enum(["txco-report/1", "txco-report/2"]);
export type ReportFormat = z.infer<typeof reportFormat>;

export const firstFormat = "txco-report/1";
export const currentFormat = "txco-report/2";

const addedSinceFirstFormat: Partial<Record<SectionName, readonly string[]>> = {
  releases: ["credentials", "rules", "callers"],
  refusals: ["by"],
};

export function columnsOf(format: ReportFormat, section: SectionName): string[] {
  return sections[section].columns.filter(
    (name) => format !== firstFormat || !addedSinceFirstFormat[section]?.includes(name),
  );
}

/** In the first format, a period that ends with a time of day ends at that time's first millisecond. */
export function queryAsMeant(format: ReportFormat, query: ReportQuery): ReportQuery {
  const end = format === firstFormat && query.to.includes(":") ? parseTime(query.to, "start", 0) : undefined;
  return end === undefined ? query : { ...query, to: isoTime(end) };
}
