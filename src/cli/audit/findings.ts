import type { Command } from "commander";
import type { Finding, Standpoint } from "../../audit/answers.js";
import { wholeDays } from "../io/durations.js";
import type { Column } from "../io/output.js";
import { act, addListCommand, type Session } from "../session.js";
import { type Filters, filtering, noteStandpoint, paged } from "./options.js";

type Options = Filters<"from" | "at"> & { unusedDays?: number; kind?: Finding["kind"] };

const columns: Column<Finding>[] = [
  { header: "KIND", value: (finding) => finding.kind },
  { header: "POSITION", value: (finding) => finding.position },
  { header: "AT", value: (finding) => finding.at },
  { header: "PRINCIPAL", value: (finding) => finding.principal },
  { header: "FINDING", value: (finding) => finding.message },
];

async function findings(session: Session, { unusedDays: unused_days, kind, from, at }: Options): Promise<void> {
  let standpoint: Standpoint | undefined;
  const items = paged(
    (cursor) => session.client.call("audit/findings", { unused_days, kind, from, at, cursor }),
    (page) => {
      standpoint = page;
    },
  );
  await session.list(items, columns, "No findings.");
  if (standpoint !== undefined) noteStandpoint(standpoint);
}

export function findingsCommand(audit: Command): void {
  const description = "list unused grants, rule overrides, secrets that need rotating, and other things to review";
  filtering(addListCommand(audit, "findings", description, "txco audit findings --unused-days 60"), "from", "at")
    .option("--unused-days <days>", "report a standing grant that was not used for this long (default: 30)", wholeDays)
    .option("--kind <kind>", "only findings of this kind, such as unused_grant")
    .action(act(findings));
}
