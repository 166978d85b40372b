import { isDeepStrictEqual } from "node:util";
import type { LedgerEvent } from "../../events/index.js";
import { firstOrigin } from "../../keys/origin.js";
import { version } from "../../system/version.js";
import { AuditIndex, eventsPerTransactionMax } from "../index/audit-index.js";
import { type Export, exportedLines, openKept } from "../proof/export-folder.js";
import { ProofFailure } from "../proof/failure.js";
import { lineage, requireCheckpoint } from "../proof/signed-head.js";
import type { CheckedReport } from "./check.js";
import { compose } from "./compose.js";
import { queryAsMeant } from "./formats.js";
import type { FileEntry, Manifest } from "./manifest.js";
import { reportPart } from "./part.js";
import { type Bodies, isQuoted } from "./rows.js";
import { scopeOfReport } from "./scope.js";

const quotedBodies: Bodies = {
  async *bodies({ sql }, positions) {
    for (const position of positions) yield sql.value("SELECT body FROM quoted WHERE position = ?", position) as string;
  },
};

/** Indexes the first `size` events, and keeps beside the index the text of those that a report quotes. */
async function* fill(index: AuditIndex, batches: AsyncIterable<string[]>, size: number): AsyncGenerator<number> {
  index.sql.run("CREATE TABLE quoted (position INTEGER PRIMARY KEY, body TEXT)");
  for await (const lines of batches) {
    for (const line of lines.slice(0, size - index.size)) {
      const event: LedgerEvent = JSON.parse(line);
      index.add(event);
      if (isQuoted(event)) index.sql.run("INSERT INTO quoted VALUES (?, ?)", event.position, line);
      if (index.size % eventsPerTransactionMax === 0) index.commit();
    }
    yield index.size;
  }
  index.commit();
}

/** An export from before the report will do, if it goes past the period's end. */
async function checkpointsToPass({ manifest, head }: CheckedReport, source: Export): Promise<Export["head"][]> {
  if (firstOrigin(source.head.origin) !== firstOrigin(head.origin)) {
    throw new ProofFailure(`the report is of the ledger ${head.origin}, but the export is of ${source.head.origin}`);
  }
  if (source.head.size >= head.size) return [await openKept(source, manifest.checkpoint)];
  requireCheckpoint(manifest.checkpoint, lineage(source.key, manifest.rotations), "the report's checkpoint");
  if (source.head.size > manifest.positions.last + 1) return [];
  throw new ProofFailure("the export was taken before the report's period had ended; take a new one");
}

function differs(what: string, manifest: Manifest): ProofFailure {
  const hint =
    manifest.version === version ? "" : `; txco-ledger ${manifest.version} made the report, so check with that`;
  return new ProofFailure(`${what} is not what the export's events give${hint}`);
}

export interface Recomputation {
  readonly report: CheckedReport;
  readonly source: Export;
}

/** Makes the report again from an export, which is verified on the way, and compares every byte. Yields its progress. */
export async function* recomputeReport({ report, source }: Recomputation): AsyncGenerator<number> {
  const { manifest, head } = report;
  const kept = await checkpointsToPass(report, source);
  const index = new AuditIndex();
  try {
    yield* fill(index, exportedLines(source, kept), head.size);

    const scope = scopeOfReport(index, queryAsMeant(manifest.format, manifest.query), Date.parse(manifest.issued_at));
    for (const field of ["period", "positions", "reconciliation"] as const) {
      if (!isDeepStrictEqual(scope[field], manifest[field])) throw differs(`the manifest's ${field}`, manifest);
    }
    const files: Record<string, FileEntry> = {};
    for await (const _ of compose(manifest, (asked) => reportPart(index, asked, 0, quotedBodies), files));
    for (const [name, entry] of Object.entries(files)) {
      if (!isDeepStrictEqual(entry, manifest.files[name])) throw differs(name, manifest);
    }
  } finally {
    index.close();
  }
}
