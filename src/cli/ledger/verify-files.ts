import { stat } from "node:fs/promises";
import { exportedLines, exportFiles, openExport, openKept } from "../../audit/proof/export-folder.js";
import { ProofFailure } from "../../audit/proof/failure.js";
import { readKeptJson, unreadable } from "../../audit/proof/kept-file.js";
import { checkReceipt, receiptSchema } from "../../audit/proof/receipt.js";
import { usageError } from "../io/errors.js";
import { progress } from "../io/output.js";
import { events, type Outcome, type Trust } from "./outcome.js";

function keyCaveats({ key }: Trust, place: string): string[] {
  if (key !== undefined) return [];
  return [`This trusted the key found in the ${place}. To prove who signed it, pass --key with a key that you kept.`];
}

async function verifyExport(folder: string, trust: Trust): Promise<Outcome> {
  const source = await openExport(folder, trust.key);
  const { head } = source;
  const kept = trust.since === undefined ? undefined : await openKept(source, trust.since);
  const meter = progress("verifying");
  let done = 0;
  try {
    for await (const lines of exportedLines(source, kept && [kept])) {
      done += lines.length;
      meter.update(done, head.size);
    }
  } catch (error) {
    if (!(error instanceof ProofFailure) || error.position === undefined) throw error;
    throw new ProofFailure(`${error.problem} (line ${error.position + 1} of ${exportFiles.events})`, error.position);
  } finally {
    meter.end();
  }
  const summary = `${events(head.size)} verified against the export's signed checkpoint.`;
  return { checked: "export", head, kept, summary, caveats: keyCaveats(trust, "export") };
}

async function verifyReceipt(file: string, trust: Trust): Promise<Outcome> {
  if (trust.since !== undefined)
    throw usageError("--since needs the live ledger or an export; a receipt has one event");
  const receipt = await readKeptJson(file, receiptSchema, "a receipt (for an export or a report, name its folder)");
  const head = checkReceipt(receipt, trust.key);
  const { position, event } = receipt;
  const summary = `this event is verified to be at position ${position}: ${event}`;
  const details = { position, event: JSON.parse(event) };
  return { checked: "receipt", head, summary, details, caveats: keyCaveats(trust, "receipt") };
}

/** Checks what is at `path` with no chassis and no master key. */
export async function verifyFiles(path: string, exported: string | undefined, trust: Trust): Promise<Outcome> {
  const found = await stat(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
  if (exported !== undefined) throw usageError(`${path} is not a report, so it takes no export; name one path`);
  return found.isDirectory() ? verifyExport(path, trust) : verifyReceipt(path, trust);
}
