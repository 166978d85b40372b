import { hash } from "node:crypto";
import * as z from "zod";
import { instant } from "../../events/fields.js";
import { type Checkpoint, openNote } from "../../keys/checkpoint.js";
import { ProofFailure } from "../proof/failure.js";
import { parseKeptJson } from "../proof/kept-file.js";
import { notesCovering, reportWitnesses } from "../proof/later-head.js";
import { requireCheckpoint, requireKey, signedHead, signerOf } from "../proof/signed-head.js";

export const incidentFormat = "txco-incident/1";

const manifestSchema = z.strictObject({
  format: z.literal(incidentFormat),
  tenant: z.string(),
  issued_at: instant,
  /** The params that get the same answer from `audit/exposure` on any later day. */
  question: z.record(z.string(), z.string()),
  ...signedHead.shape,
  witnesses: reportWitnesses.optional(),
});
export type IncidentManifest = z.infer<typeof manifestSchema>;

/** Only base64 is allowed in these comments, so that neither can show anything that is not signed. */
const lastLines = /\n<!-- txco-manifest ([A-Za-z0-9+/=]+) -->\n<!-- txco-signature ([A-Za-z0-9+/=]+) -->$/;

function comment(name: string, text: string): string {
  return `<!-- txco-${name} ${Buffer.from(text).toString("base64")} -->`;
}

/** What the checkpoint key signs. Its first line is no origin, so it cannot pass for a checkpoint. */
function statementOf(signedText: string): string {
  return `txco-ledger incident report\nsha256 ${hash("sha256", signedText)}\n`;
}

/** One file that both a browser and `txco ledger verify` can read: the page, its manifest, and a signature of both. */
export function signedIncident(page: string, manifest: IncidentManifest, sign: (text: string) => string): string {
  const signedText = `${page}${comment("manifest", JSON.stringify(manifest))}\n`;
  return `${signedText}${comment("signature", sign(statementOf(signedText)))}\n`;
}

/** `text` is the file as `readKeptFile` gives it. */
export function checkIncident(
  file: string,
  text: string,
  trusted: string | undefined,
): { manifest: IncidentManifest; head: Checkpoint; notes: string[] } {
  const [, encoded, signature] = lastLines.exec(text.trimEnd()) ?? [];
  if (encoded === undefined || signature === undefined) {
    const causes = "it was edited, saved again by a browser, or downloaded before reports were signed";
    throw new ProofFailure(
      `${file} does not end with an incident report's signature: ${causes}. For an access review, name its folder or zip`,
    );
  }
  const decoded = (base64: string): string => Buffer.from(base64, "base64").toString();
  const manifest = parseKeptJson(decoded(encoded), manifestSchema, `the manifest in ${file} was edited`);
  const signer = signerOf(manifest, trusted);
  const head = requireCheckpoint(manifest.checkpoint, [signer], "the report's checkpoint");
  const signed = openNote(decoded(signature), requireKey(signer, "the report's key"));
  if (signed === statementOf(text.slice(0, text.lastIndexOf("<!--")))) {
    return { manifest, head, notes: notesCovering(manifest, signer, head) };
  }
  throw new ProofFailure(`${file} is not the report that was signed: it was edited, or saved again by a program`);
}
