import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { type Checkpoint, openNote } from "../../keys/checkpoint.js";
import { ProofFailure } from "../proof/failure.js";
import { parseKeptJson, readKeptFile, unreadable } from "../proof/kept-file.js";
import { notesCovering } from "../proof/later-head.js";
import { requireCheckpoint, requireKey, signerOf } from "../proof/signed-head.js";
import { type Manifest, manifestSchema, statementOf } from "./manifest.js";
import { manifestFile, signatureFile } from "./sections.js";

export interface CheckedReport {
  readonly manifest: Manifest;
  readonly head: Checkpoint;
  /** Where its cosignatures are, if it has any. */
  readonly notes: readonly string[];
}

async function sha256Of(file: string): Promise<string> {
  const digest = createHash("sha256");
  try {
    for await (const chunk of createReadStream(file)) digest.update(chunk);
  } catch (error) {
    throw unreadable(file, error);
  }
  return digest.digest("hex");
}

/** Checks that the ledger's key signed the manifest, and that each file is the one that it lists. */
export async function checkReport(folder: string, trusted: string | undefined): Promise<CheckedReport> {
  const file = join(folder, manifestFile);
  const text = await readKeptFile(file);
  const manifest = parseKeptJson(text, manifestSchema, `${file} is not a report's manifest`);
  const signer = signerOf(manifest, trusted);
  const head = requireCheckpoint(manifest.checkpoint, [signer], "the report's checkpoint");
  const signed = openNote(await readKeptFile(join(folder, signatureFile)), requireKey(signer, "the report's key"));
  if (signed !== statementOf(text))
    throw new ProofFailure(`${file} is not what ${signatureFile} signs: one was edited`);

  for (const [name, entry] of Object.entries(manifest.files)) {
    if ((await sha256Of(join(folder, name))) === entry?.sha256) continue;
    throw new ProofFailure(
      `${name} is not the file that the manifest lists: it was edited, or saved again by a program`,
    );
  }
  return { manifest, head, notes: notesCovering(manifest, signer, head) };
}
