import { existsSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import * as z from "zod";
import { checkReport } from "../../audit/report/check.js";
import type { Manifest } from "../../audit/report/manifest.js";
import { reconciles } from "../../audit/report/scope.js";
import { csvFile, pageFile, reportFiles, sectionNames } from "../../audit/report/sections.js";
import type { TxcoClient } from "../../client/client.js";
import { throughDraft } from "../../system/draft-folder.js";
import { CliError } from "../io/errors.js";
import { progress } from "../io/output.js";
import { saving } from "../ledger/saving.js";
import type { Session } from "../session.js";
import { cosignedBy, warnOfMissing } from "../witnesses/missing.js";

const piece = z.object({ file: z.enum(reportFiles), text: z.string() });

async function download(client: TxcoClient, { from, to, unusedDays }: ReportOptions, draft: string): Promise<Manifest> {
  const input = await client.stream("/audit/report", { body: JSON.stringify({ from, to, unused_days: unusedDays }) });
  const meter = progress("bytes written");
  let written = 0;
  try {
    for await (const line of createInterface({ input })) {
      const { file, text } = piece.parse(JSON.parse(line));
      await appendFile(join(draft, file), text);
      written += text.length;
      meter.update(written);
    }
  } finally {
    meter.end();
  }
  return (await checkReport(draft, undefined)).manifest;
}

export async function saveReport(session: Session, options: ReportOptions): Promise<void> {
  const { client } = session;
  const { out } = options;
  const taken = reportFiles.find((name) => existsSync(join(out, name)));
  if (taken !== undefined) throw new CliError("output_failed", `${out} already holds ${taken}; choose another --out`);
  const saved = throughDraft(out, (draft) => download(client, options, draft));
  const { period, positions, reconciliation, files, witnesses } = await saving(client, out, saved);
  warnOfMissing("review", witnesses);

  const rows = Object.fromEntries(sectionNames.map((name) => [name, files[csvFile(name)]?.rows]));
  session.record({ page: join(out, pageFile), period, positions, reconciliation, rows, ...cosignedBy(witnesses) });
  if (!reconciles(reconciliation)) {
    throw new CliError("unreconciled", "the standing grants do not reconcile; run: txco audit replay");
  }
}

export interface ReportOptions {
  readonly from: string;
  readonly to: string;
  readonly out: string;
  readonly unusedDays?: number;
}
