import type { Command } from "commander";
import type { ExposureAnswer, LiveGrant, Received } from "../../audit/answers.js";
import { commandLine } from "../io/command-line.js";
import { usageError } from "../io/errors.js";
import { type Column, printList } from "../io/output.js";
import { act, addListCommand, note, type Session } from "../session.js";
import { type Filters, filtering, noteStandpoint } from "./options.js";

const subjects = ["run", "grant", "principal", "credential", "rule", "secret"] as const;

type Options = Filters<(typeof subjects)[number] | "from" | "to" | "at"> & { format?: string };
type ToRotate = ExposureAnswer["rotate"][number];

const version: Column<ToRotate>[] = [
  { header: "SECRET", value: (item) => item.secret },
  { header: "SCOPE", value: (item) => item.scope },
  { header: "VERSION", value: (item) => item.version },
];

const received: Column<Received>[] = [
  ...version,
  { header: "ROTATE", value: (item) => item.rotate },
  { header: "TIMES", value: (item) => item.count },
  { header: "FIRST", value: (item) => item.first_at },
  { header: "LAST", value: (item) => item.last_at },
  { header: "BY", value: (item) => (item.principals.length > 0 ? item.principals : item.rules).join(", ") },
];

const called: Column<ExposureAnswer["called"][number]>[] = [
  { header: "CAPABILITY", value: (item) => item.capability },
  { header: "TIMES", value: (item) => item.count },
  { header: "FIRST", value: (item) => item.first_at },
  { header: "LAST", value: (item) => item.last_at },
];

const reachable: Column<ExposureAnswer["reachable"][number]>[] = [
  { header: "PRINCIPAL", value: (item) => item.principal },
  { header: "KIND", value: (item) => item.kind },
  { header: "NAME", value: (item) => item.name },
  { header: "THROUGH", value: (item) => item.through },
];

const live: Column<LiveGrant>[] = [
  { header: "GRANT", value: (item) => item.grant },
  { header: "PRINCIPAL", value: (item) => item.principal },
  { header: "RUN", value: (item) => item.run },
  { header: "EXPIRES", value: (item) => item.expires_at },
];

function rotateCommand(session: Session, { secret, scope }: ToRotate): string {
  const stack = scope === "tenant" ? [] : ["--stack", scope.slice("stack:".length)];
  return commandLine(session, ["secrets", "rotate", secret, ...stack]);
}

async function section<Item>(title: string, items: Item[], columns: Column<Item>[]): Promise<void> {
  await printList([], [], { format: "table", empty: title });
  await printList(items, columns, { format: "table", empty: "Nothing." });
  process.stdout.write("\n");
}

async function printSections(session: Session, answer: ExposureAnswer): Promise<void> {
  const { live_run_grants: grants, live_run_grant_count: count } = answer;
  await section("Received:", answer.items, received);
  if (answer.called.length > 0) await section("Called:", answer.called, called);
  await section("Could have received, but did not:", answer.reachable, reachable);
  await section(
    `Still live${count > grants.length ? ` (the newest ${grants.length} of ${count})` : ""}:`,
    grants,
    live,
  );
  await section("Must be rotated:", answer.rotate, [
    ...version,
    { header: "WITH", value: (item) => rotateCommand(session, item) },
  ]);
}

async function exposure(session: Session, { format: _format, ...params }: Options): Promise<void> {
  if (subjects.filter((name) => params[name] !== undefined).length > 1) {
    throw usageError(
      "name one suspect: give only one of --run, --grant, --principal, --credential, --rule and --secret",
    );
  }
  const answer = await session.client.call("audit/exposure", params);
  if (session.json) return session.record(answer);
  await (session.format === "table" ? printSections(session, answer) : session.list(answer.items, received, ""));
  for (const { message } of answer.warnings) note(`Warning: ${message}`);
  noteStandpoint(answer);
}

export function exposureCommand(audit: Command): void {
  const description = "show what a suspect and its descendants received, and what must be rotated";
  const command = addListCommand(audit, "exposure", description, "txco audit exposure --run deploy-42");
  filtering(command, ...subjects, "from", "to", "at").action(act(exposure));
}
