import type { Command } from "commander";
import type { AcceptedFinding, Finding, FindingsAnswer } from "../../audit/answers.js";
import { who } from "../../audit/story/line.js";
import { wholeDays } from "../io/durations.js";
import { usageError } from "../io/errors.js";
import { type Column, printLine } from "../io/output.js";
import { act, addCommand, addListCommand, note, Session } from "../session.js";
import { type Filters, filtering, noteStandpoint } from "./options.js";
import { printSection } from "./sections.js";

type Options = Filters<"from" | "at"> & { unusedDays?: number; kind?: Finding["kind"] };

interface AcceptOptions extends Options, Filters<"principal" | "person"> {
  name?: string;
  reason: string;
  until: string;
}

const columns: Column<Finding>[] = [
  { header: "KIND", value: (finding) => finding.kind },
  { header: "POSITION", value: (finding) => finding.position },
  { header: "AT", value: (finding) => finding.at },
  { header: "PRINCIPAL", value: (finding) => finding.principal },
  { header: "FINDING", value: (finding) => finding.message },
  { header: "ID", value: (finding) => finding.id },
];

const acceptedColumns: Column<AcceptedFinding>[] = [
  { header: "KIND", value: (finding) => finding.kind },
  { header: "ID", value: (finding) => finding.id },
  { header: "UNTIL", value: ({ acceptance }) => acceptance.until },
  { header: "BY", value: ({ acceptance }) => acceptance.by.person ?? who(acceptance.by) },
  { header: "REASON", value: ({ acceptance }) => acceptance.reason },
  { header: "FINDING", value: (finding) => finding.message },
];

/** A finding's sentence is long, so a table has it last. CSV keeps its columns where programs expect them. */
function columnsFor({ format }: Session): Column<Finding>[] {
  return format === "table" ? [...columns.slice(0, -2), ...columns.slice(-2).reverse()] : columns;
}

async function findings(session: Session, { unusedDays: unused_days, kind, from, at }: Options): Promise<void> {
  const pages: FindingsAnswer[] = [];
  do
    pages.push(
      await session.client.call("audit/findings", { unused_days, kind, from, at, cursor: pages.at(-1)?.next }),
    );
  while (pages.at(-1)?.next !== undefined);
  const [items, accepted] = [pages.flatMap((page) => page.items), pages.flatMap((page) => page.accepted)];

  if (session.json) session.record({ items, count: items.length, accepted });
  else
    await session.list(
      items,
      columnsFor(session),
      accepted.length > 0 ? "No findings but those that are accepted." : "No findings.",
    );
  if (accepted.length > 0 && session.format === "table") {
    await printLine("");
    await printSection("Accepted:", accepted, acceptedColumns);
  } else if (accepted.length > 0 && !session.json)
    note(`Accepted findings are left out (${accepted.length}); --json has them.`);
  noteStandpoint(pages[0] as FindingsAnswer);
}

async function acceptFindings(this: Command, kind: Finding["kind"], ids: string[]): Promise<void> {
  const session = new Session(this);
  const options = this.optsWithGlobals<AcceptOptions>();
  const { unusedDays: unused_days, principal, person, name, reason, until, from, at } = options;
  if ((from ?? at) !== undefined) throw usageError("only present findings are accepted; leave out --from and --at");
  const params = { kind, ids, principal, person, name, unused_days, reason, until };
  const accepted = await session.client.call("audit/accept", params);
  await session.listResult(accepted, columnsFor(session), "");
  note(`Accepted until ${accepted.until}.`);
}

export function findingsCommand(audit: Command): void {
  const description = "list unused access, rule overrides, secrets that need rotating, and other things to review";
  const command = filtering(
    addListCommand(audit, "findings", description, "txco audit findings --unused-days 60"),
    "from",
    "at",
  )
    .option("--unused-days <days>", "report access that was not used for this long (default: 30)", wholeDays)
    .option("--kind <kind>", "only findings of this kind, such as unused_grant")
    .action(act(findings));
  const example =
    'txco audit findings accept unused_grant --principal service:restore --reason "for disasters" --until 90d';
  addCommand(
    command,
    "accept <kind> [ids...]",
    "record that findings were looked at, and list them apart for a time",
    example,
  )
    .option("--principal <principal>", "only the findings about this principal")
    .option("--person <person>", "only the findings about this person")
    .option("--name <name>", "only the findings about this secret or capability")
    .requiredOption("--reason <text>", "why they can stay as they are")
    .requiredOption("--until <time>", "a date, a time or a length such as 90d, of at most a year; now withdraws it")
    .action(acceptFindings);
}
