import { hash } from "node:crypto";
import * as z from "zod";
import { actor, instant } from "../../events/fields.js";
import { reportWitnesses } from "../proof/later-head.js";
import { signedHead } from "../proof/signed-head.js";
import { reportFormat, sectionsOf } from "./formats.js";
import { reportQuery, reportScope } from "./scope.js";
import { contentFiles, csvFile, pageFile } from "./sections.js";

const fileEntry = z.strictObject({ sha256: z.string().length(64), rows: z.int().optional() });
export type FileEntry = z.infer<typeof fileEntry>;

export const manifestSchema = z
  .strictObject({
    format: reportFormat,
    version: z.string(),
    tenant: z.string(),
    issued_at: instant,
    rid: z.string(),
    operator: actor.extend({ label: z.string().optional() }),
    query: reportQuery,
    ...reportScope.shape,
    ...signedHead.shape,
    witnesses: reportWitnesses.optional(),
    /** People's names are sealed, so no export has them. The signature vouches for these. */
    names: z.array(z.strictObject({ person: z.string(), name: z.string() })).optional(),
    files: z.partialRecord(z.enum(contentFiles), fileEntry),
  })
  .refine(({ format, files }) => [...sectionsOf(format).map(csvFile), pageFile].every((name) => name in files), {
    path: ["files"],
    error: "must list every file of the report",
  });
export type Manifest = z.infer<typeof manifestSchema>;

/** All that a report is made from, besides the events. */
export type Basis = Omit<Manifest, "files">;

/** What the checkpoint key signs. Its first line is no origin, so it cannot pass for a checkpoint. */
export function statementOf(manifestText: string): string {
  return `txco-ledger report manifest\nsha256 ${hash("sha256", manifestText)}\n`;
}
