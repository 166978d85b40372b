import type { Command } from "commander";
import { walkHeap } from "../../audit/heaps.js";
import { fromOfflineThread } from "../../audit/proof/offline.js";
import type { BacktestReport, Finding, ReplayReport } from "../../audit/replay/shapes.js";
import { type Column, progress } from "../io/output.js";
import { act, addCommand, addListCommand, commaList, note, type Session } from "../session.js";
import { printSection, whoApproved } from "./sections.js";

interface BacktestOptions {
  withoutGrant?: string[];
  prune?: boolean;
  from?: string;
  to?: string;
}

const findingsShownMax = 20;

const findingColumns: Column<Finding>[] = [
  { header: "POSITION", value: (finding) => finding.position },
  { header: "AT", value: (finding) => finding.at },
  { header: "MISMATCH", value: (finding) => finding.problem },
];

const flipColumns: Column<BacktestReport["items"][number]>[] = [
  { header: "POSITION", value: (flip) => flip.position },
  { header: "AT", value: (flip) => flip.at },
  { header: "PRINCIPAL", value: (flip) => flip.principal },
  { header: "RUN", value: (flip) => flip.run },
  { header: "KIND", value: (flip) => flip.verb ?? flip.kind },
  { header: "NAME", value: (flip) => flip.name },
  { header: "WAS", value: (flip) => (flip.was_reason === "approval_required" ? "hold" : flip.was) },
  { header: "WOULD", value: (flip) => (flip.would_reason === "approval_required" ? "hold" : flip.would) },
  { header: "WHY", value: (flip) => flip.rule ?? flip.would_reason ?? "proposal" },
];

/** The chassis answers only at the end, so all there is to show is the time. */
async function whileWaiting<Answer>(label: string, answer: Promise<Answer>): Promise<Answer> {
  const shown = progress(`${label}, seconds so far`);
  let seconds = 0;
  const timer = setInterval(() => shown.update(++seconds), 1000);
  try {
    return await answer;
  } finally {
    clearInterval(timer);
    shown.end();
  }
}

async function replayFolder(dir: string, key: string | undefined): Promise<ReplayReport> {
  const source = await (await import("../../audit/proof/export-folder.js")).openExport(dir, key);
  if (key === undefined) note("The key found in the export was trusted. To use one that you kept, add --key.");
  const shown = progress("Replaying events");
  let report: ReplayReport | undefined;
  try {
    for await (const news of fromOfflineThread<number | ReplayReport>(
      "audit/replay/export-thread.js",
      source,
      walkHeap,
    )) {
      if (typeof news === "number") shown.update(news, source.head.size);
      else report = news;
    }
  } finally {
    shown.end();
  }
  return report as ReplayReport;
}

async function printReplay(session: Session, report: ReplayReport): Promise<void> {
  const { decisions, matched, mismatched, unverifiable, events, mismatches, unverified } = report;
  console.log(
    `Replayed ${decisions} decisions in ${events} events: ` +
      `${matched} matched, ${mismatched} mismatched, ${unverifiable} unverifiable.`,
  );
  const [unseen] = unverified;
  if (unseen) console.log(`The first unverifiable one is at position ${unseen.position}: ${unseen.problem}.`);
  const { approvals = [], approvals_used = 0 } = report;
  if (approvals.length > 0) {
    const shown = approvals.slice(-findingsShownMax);
    const title =
      approvals_used > shown.length ? ` (the last ${shown.length} of ${approvals_used}; --json lists more)` : "";
    await printSection(`Approvals used${title}:`, shown, [
      ...whoApproved,
      { header: "REPLAY", value: ({ result }) => result },
    ]);
  }
  await session.list(mismatches.slice(0, findingsShownMax), findingColumns, "");
  if (mismatches.length > findingsShownMax) note(`These are the first ${findingsShownMax}; --json lists more.`);
  if (mismatches[0]) note(`To look into one: txco audit explain @${mismatches[0].position}`);
}

export function replayCommand(audit: Command): void {
  const description = "decide every mint and request again, on the chassis or in an export, and compare";
  addCommand(audit, "replay [dir]", description, "txco audit replay")
    .option("--key <vkey>", "the key that an export's checkpoint must be signed with (default: the export's own)")
    .action(
      act(async (session, { key }: { key?: string }, dir: string | undefined) => {
        const report = await (dir === undefined
          ? whileWaiting("Replaying", session.client.call("audit/replay", {}))
          : replayFolder(dir, key));
        if (report.mismatched > 0) process.exitCode = 1;
        if (session.json) session.record(report);
        else await printReplay(session, report);
      }),
    );
}

function noteLimits({ count, items, decisions, flipped, unknown, unverifiable, unknowns }: BacktestReport): void {
  note(`Of ${decisions} past decisions, ${flipped} would flip and ${unknown} cannot be told.`);
  if (unverifiable > 0)
    note(`Of those that cannot be told, ${unverifiable} are unverifiable for want of their evidence.`);
  if (flipped > count) note(`Only the first ${count} are listed. For the rest, add: --from @${items.at(-1)?.position}`);
  for (const { position, name, run, needs, unverifiable: why } of unknowns.slice(0, findingsShownMax)) {
    const lack = why === undefined ? "which was never recorded or is out of reach" : `but ${why}`;
    note(`  @${position} (${name}, run ${run}) needs ${needs}, ${lack}`);
  }
  if (unknown > findingsShownMax) note(`  These are the first ${findingsShownMax}; --json lists more.`);
}

export function backtestCommand(audit: Command): void {
  const description = "list the past decisions that edited _grant rules, or a lost standing grant, would flip";
  addListCommand(audit, "backtest [dir]", description, "txco audit backtest ./OPS --from 30d")
    .option("--without-grant <ids>", "standing grants to take away, from `txco grant list`", commaList)
    .option("--prune", "take away the stacks that the folder lacks, _grant included")
    .option("--from <time>", "only decisions from this time on")
    .option("--to <time>", "only decisions up to this time")
    .action(
      act(async (session, { withoutGrant: without, prune, from, to }: BacktestOptions, given: string | undefined) => {
        const dir = given ?? (without === undefined ? "." : undefined);
        const stacks = dir === undefined ? {} : (await import("../stacks/stack-check.js")).checkedFolder(dir).stacks;
        if (dir !== undefined && !("_grant" in stacks) && !prune) {
          note(`${dir} has no _grant stack, so each decision keeps the rules that it had; --prune takes them away.`);
        }
        const asked = session.client.call("audit/backtest", { stacks, without, prune, from, to });
        const report = await whileWaiting("Backtesting", asked);
        await session.listResult(report, flipColumns, "");
        noteLimits(report);
      }),
    );
}
