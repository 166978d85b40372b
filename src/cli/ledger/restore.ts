import { storyOf } from "../../audit/story/index.js";
import { systemTenant } from "../../events/names.js";
import type { LostHistory } from "../../ledger/maintenance/lost-history.js";
import type { RestoredLedger } from "../../ledger/maintenance/restore.js";
import { type RestoreReport, restoreLedgers } from "../../ledger/maintenance/restore-stores.js";
import { terminalText } from "../../system/terminal-text.js";
import type { Column } from "../io/output.js";
import { settingsOf } from "../serve-commands.js";
import { note, type Session } from "../session.js";
import { type StoreFlags, withProgress } from "./maintenance.js";

export type RestoreFlags = StoreFlags & { readonly only?: string[]; readonly abandonedStore?: string };

const columns: Column<RestoredLedger>[] = [
  { header: "LEDGER", value: ({ tenant }) => tenant },
  { header: "EPOCH", value: ({ epoch }) => epoch },
  { header: "EVENTS KEPT", value: ({ size }) => size },
  { header: "EVENTS LOST", value: ({ events_lost }) => events_lost ?? "unknown" },
  { header: "ABANDONED ROOT", value: ({ abandoned }) => abandoned?.root },
];

function lostLines(tenant: string, lost: LostHistory | undefined): string[] {
  if (lost === undefined || lost.events === 0) return [];
  const counts = Object.entries(lost.by_type).map(([type, count]) => `${count} ${type}`);
  const unlisted = lost.redo_count - lost.redo.length;
  return [
    "",
    `Lost from ${tenant}${lost.file ? `, and saved in ${lost.file}` : ""}: ${counts.join(", ")}.`,
    ...(lost.erasures > 0
      ? [
          `Up to ${lost.erasures} erased values are back. The restored TENANT.yaml's retention erases those that are past it again.`,
        ]
      : []),
    ...(lost.redo.length > 0 ? ["These changes are undone, so make them again:"] : []),
    ...lost.redo.map((event) => `  ${event.at}  ${storyOf(event)}`),
    ...(unlisted > 0
      ? [`  and ${unlisted} more, which are in ${lost.file ? "that file" : "the abandoned store"}`]
      : []),
  ];
}

function nextSteps({ store, ledgers, abandoned_file }: RestoreReport): string[] {
  const steps = ledgers.map(({ tenant }) =>
    tenant === systemTenant
      ? "Every admin credential is revoked. Each node writes a new one to its client.json when it starts."
      : `${tenant} is suspended. Review its grants and credentials, then: txco tenant resume ${tenant}`,
  );
  if (ledgers.some(({ lost }) => !lost?.complete))
    steps.push("Whatever was erased after this history ends may be back. Erase those people and users again.");
  for (const { tenant, key } of ledgers) {
    if (tenant !== systemTenant)
      steps.push(`${tenant} has a new origin. If it has witnesses, give them its key: ${key}`);
  }
  steps.unshift(`Restored in ${store}. Start every node on that store.`);
  if (abandoned_file === undefined) return steps;
  return [
    ...steps,
    `The abandoned store is now ${abandoned_file}. It holds sealed values: delete it after the review.`,
  ];
}

export async function restore(session: Session, flags: RestoreFlags, backup: string | undefined): Promise<void> {
  const request = { backup, only: flags.only, abandonedUrl: flags.abandonedStore };
  const report = await withProgress((progress) => restoreLedgers(settingsOf(session, flags), { ...request, progress }));
  if (session.json) {
    session.record(report);
  } else {
    await session.list(report.ledgers, columns, "");
    const lines = [
      ...report.left_behind.map(({ tenant }) => `The tenant ${tenant} is newer than this history, and is gone.`),
      ...[...report.ledgers, ...report.left_behind].flatMap(({ tenant, lost }) => lostLines(tenant, lost)),
    ];
    process.stdout.write(lines.map((line) => `${terminalText(line)}\n`).join(""));
  }
  for (const warning of report.warnings) note(`warning: ${warning}`);
  for (const step of nextSteps(report)) note(step);
}
