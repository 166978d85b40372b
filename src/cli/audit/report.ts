import type { Command } from "commander";
import { wholeDays } from "../io/durations.js";
import { act, addCommand } from "../session.js";
import type { ReportOptions } from "./save-report.js";

export function reportCommand(audit: Command): void {
  const description = "write an access review: a page to print, its CSVs, and a signed manifest";
  addCommand(audit, "report", description, "txco audit report --from 2026-10-01 --to 2026-12-31 --out review-q4")
    .requiredOption("--from <time>", "the period's start: RFC 3339, a date, an age such as 90d, or @POSITION")
    .requiredOption("--to <time>", "the period's end, included; a date means its last moment")
    .requiredOption("--out <dir>", "the folder to write")
    .option("--unused-days <days>", "report a standing grant that was not used for this long (default: 30)", wholeDays)
    .action(
      act(async (session, options: ReportOptions) => {
        const { saveReport } = await import("./save-report.js");
        await saveReport(session, options);
      }),
    );
}
