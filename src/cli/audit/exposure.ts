import type { Command } from "commander";
import type { ExposureAnswer } from "../../audit/answers.js";
import { usageError } from "../io/errors.js";
import { act, addListCommand, note, type Session } from "../session.js";
import { type Filters, filtering, noteStandpoint } from "./options.js";
import {
  approvals,
  called,
  issued,
  live,
  managers,
  printLeases,
  printSection,
  reachable,
  received,
  stored,
  toRotate,
  used,
} from "./sections.js";

const subjects = ["run", "grant", "principal", "credential", "person", "rule", "lease", "secret"] as const;

type Options = Filters<(typeof subjects)[number] | "stack" | "from" | "to" | "at"> & { format?: string };

async function printSections(session: Session, answer: ExposureAnswer): Promise<void> {
  const { live_run_grants: grants, live_run_grant_count: count } = answer;
  await printSection("Received:", answer.items, received);
  await printLeases("Leases", answer.leases, answer.lease_count);
  if (answer.managers.length > 0)
    await printSection("Used by the chassis for leases, and never handed over:", answer.managers, managers);
  if (answer.stored.length > 0) await printSection("Set, and so knows:", answer.stored, stored);
  if (answer.issued.length > 0) await printSection("Issued, and may have kept:", answer.issued, issued(session));
  if (answer.used.length > 0) await printSection("Used through the network, not received:", answer.used, used);
  if (answer.called.length > 0) await printSection("Called:", answer.called, called);
  if (answer.approvals) await printSection("Approvals behind that:", answer.approvals, approvals);
  if (answer.approved) await printSection("Approved for others, not received:", answer.approved, approvals);
  await printSection("Could have received, but did not:", answer.reachable, reachable);
  await printSection(
    `Still live${count > grants.length ? ` (the newest ${grants.length} of ${count})` : ""}:`,
    grants,
    live,
  );
  await printSection("Must be rotated:", answer.rotate, toRotate(session));
}

async function exposure(session: Session, { format: _format, ...params }: Options): Promise<void> {
  if (subjects.filter((name) => params[name] !== undefined).length > 1) {
    throw usageError(
      "name one suspect: give only one of --run, --grant, --principal, --credential, --person, --rule, --lease and --secret",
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
  filtering(command, ...subjects, "stack", "from", "to", "at").action(act(exposure));
}
