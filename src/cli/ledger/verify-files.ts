import { createReadStream, existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { exportedLines, exportFiles, openExport, openKept, restoresIn } from "../../audit/proof/export-folder.js";
import { ProofFailure } from "../../audit/proof/failure.js";
import { parseKeptJson, readKeptFile, unreadable } from "../../audit/proof/kept-file.js";
import { fromOfflineThread } from "../../audit/proof/offline.js";
import { checkReceipt, receiptSchema } from "../../audit/proof/receipt.js";
import { restoresShown } from "../../audit/proof/restores.js";
import type { Recomputation } from "../../audit/report/recompute.js";
import { manifestFile, pageFile } from "../../audit/report/sections.js";
import type { Restore } from "../../projections/proof.js";
import { counted } from "../../wording/counts.js";
import { usageError } from "../io/errors.js";
import { progress } from "../io/output.js";
import type { Cover, Outcome, Trust } from "./outcome.js";

/** Room for an incident report of some 300,000 rows. */
const incidentBytesMax = 64 * 1024 * 1024;

function keyCaveats({ key }: Trust, place: string): string[] {
  if (key !== undefined) return [];
  return [`This trusted the key found in the ${place}. To prove who signed it, pass --key with a key that you kept.`];
}

/** A witness signs a head, so whoever has the ledger's key could put other rows beside a cosigned one. */
function rowCaveats({ witnessed }: Trust): string[] {
  if (!witnessed) return [];
  return ["Witnesses vouch for the history that the report names, and not for its rows, which only the ledger signed."];
}

function coverOf(what: string, notes: readonly string[]): Cover {
  const advice = "either it was made while the witness could not be reached, or the witness was shown another history";
  return { subject: `the ${what}`, notes, advice };
}

async function verifyExport(folder: string, trust: Trust): Promise<Outcome> {
  const source = await openExport(folder, trust.key);
  const { head } = source;
  const kept = trust.since === undefined ? undefined : await openKept(source, trust.since);
  const meter = progress("verifying");
  const recorded: Restore[] = [];
  let done = 0;
  try {
    for await (const lines of exportedLines(source, kept && [kept])) {
      done += lines.length;
      recorded.push(...restoresIn(lines));
      meter.update(done, head.size);
    }
  } catch (error) {
    if (!(error instanceof ProofFailure) || error.position === undefined) throw error;
    throw new ProofFailure(`${error.problem} (line ${error.position + 1} of ${exportFiles.events})`, error.position);
  } finally {
    meter.end();
  }
  const summary = `${counted(head.size, "event")} verified against the export's signed checkpoint.`;
  const shown = {
    restores: restoresShown(head.origin, [], recorded),
    covers: [coverOf("export", [source.note])],
  } as const;
  return { checked: "export", head, kept, summary, ...shown, caveats: keyCaveats(trust, "export") };
}

async function verifyReceipt(file: string, trust: Trust): Promise<Outcome> {
  if (trust.since !== undefined)
    throw usageError("--since needs the live ledger or an export; a receipt has one event");
  const complaint = `${file} is not a receipt (for an export or a report, name its folder)`;
  const receipt = parseKeptJson(await readKeptFile(file), receiptSchema, complaint);
  const head = checkReceipt(receipt, trust.key);
  const { position, event } = receipt;
  const summary = `this event is verified to be at position ${position}: ${event}`;
  const details = { position, event: JSON.parse(event) };
  const shown = {
    restores: restoresShown(head.origin, receipt.rotations),
    covers: [coverOf("receipt", [receipt.checkpoint])],
  } as const;
  return { checked: "receipt", head, summary, details, ...shown, caveats: keyCaveats(trust, "receipt") };
}

async function verifyIncident(file: string, trust: Trust): Promise<Outcome> {
  if (trust.since !== undefined) throw usageError("--since needs the live ledger or an export");
  const { checkIncident } = await import("../../audit/report/incident-signature.js");
  const { manifest, head, notes } = checkIncident(file, await readKeptFile(file, incidentBytesMax), trust.key);
  const { question, issued_at } = manifest;
  const about = Object.entries(question).map(([name, value]) => `${name} ${value}`);
  const summary = `the incident report issued ${issued_at} (${about.join(", ")}) is verified against its signature.`;
  const shown = {
    restores: restoresShown(head.origin, manifest.rotations),
    covers: [coverOf("report", notes)],
  } as const;
  return {
    checked: "incident",
    head,
    summary,
    ...shown,
    details: { question, issued_at },
    caveats: [...keyCaveats(trust, "report"), ...rowCaveats(trust)],
  };
}

/** The export is verified by itself first, so that no row is ever computed from an altered event. */
async function verifyReport(
  folder: string,
  exported: string | undefined,
  trust: Trust,
  named = folder,
): Promise<Outcome> {
  if (exported === undefined && trust.since !== undefined) throw usageError("--since needs the report's export too");
  const { checkReport } = await import("../../audit/report/check.js");
  const report = await checkReport(folder, trust.key);
  const { period, positions, reconciliation } = report.manifest;
  const passed = {
    checked: "report",
    head: report.head,
    restores: restoresShown(report.head.origin, report.manifest.rotations),
    covers: [coverOf("report", report.notes)],
    details: { period, positions, reconciliation, recomputed: exported !== undefined },
  } as const;
  const summary = `the report of ${period.from} to ${period.to} is verified against its signed manifest`;
  const caveats = keyCaveats(trust, "report");
  if (exported === undefined) {
    const advice = `To compute its rows again from the events, name an export too: txco ledger verify ${named} EXPORT`;
    return { ...passed, summary: `${summary}.`, caveats: [...caveats, ...rowCaveats(trust), advice] };
  }

  const { kept, head, restores, covers } = await verifyExport(exported, trust);
  const meter = progress("recomputing");
  const job: Recomputation = { report, source: await openExport(exported, trust.key) };
  try {
    for await (const done of fromOfflineThread<number>("audit/report/recompute-thread.js", job)) {
      meter.update(done, report.head.size);
    }
  } finally {
    meter.end();
  }
  const recomputed = `${summary}, and every row was recomputed from the export's ${counted(head.size, "event")}.`;
  // An export that was proven to pass through the report's head covers the report too.
  const isLater = head.size >= report.head.size;
  return {
    ...passed,
    kept,
    summary: recomputed,
    caveats,
    restores: restoresShown(report.head.origin, report.manifest.rotations, restores),
    newestOrigin: (isLater ? head : report.head).origin,
    covers: isLater
      ? [coverOf("report", [...report.notes, ...covers.flatMap(({ notes }) => notes)])]
      : [...passed.covers, ...covers],
  };
}

async function verifyZip(zip: string, exported: string | undefined, trust: Trust): Promise<Outcome> {
  const { withUnzipped } = await import("./zipped-report.js");
  return withUnzipped(zip, (folder) => verifyReport(folder, exported, trust, zip));
}

/** Told by what is there, since a download or an attachment is often renamed. */
async function kindOf(path: string): Promise<"export" | "report" | "zip" | "incident" | "receipt"> {
  try {
    const found = await stat(path);
    if (found.isDirectory())
      return [manifestFile, pageFile].some((name) => existsSync(join(path, name))) ? "report" : "export";
    // A pipe can be read only once.
    const start = found.isFile() ? await text(createReadStream(path, { end: 63 })) : "";
    return start.startsWith("PK") ? "zip" : start.trimStart().startsWith("<") ? "incident" : "receipt";
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** Checks what is at `path` with no chassis and no master key. A report and its export may come in either order. */
export async function verifyFiles(path: string, second: string | undefined, trust: Trust): Promise<Outcome> {
  const kind = await kindOf(path);
  if (kind === "zip") return verifyZip(path, second, trust);
  if (kind === "report") {
    return verifyReport(path, second ?? (existsSync(join(path, exportFiles.events)) ? path : undefined), trust);
  }
  if (second === undefined)
    return { export: verifyExport, incident: verifyIncident, receipt: verifyReceipt }[kind](path, trust);
  const secondKind = await kindOf(second);
  if (secondKind === "zip") return verifyZip(second, path, trust);
  if (secondKind === "report") return verifyReport(second, path, trust);
  throw usageError(
    `neither path is a report's folder, which holds ${manifestFile}, or its zip; verify one thing at a time`,
  );
}
