import * as z from "zod";
import { holdsEmail } from "../../events/names.js";
import { witnessNameShape } from "../../events/witnesses.js";
import { type NoteKey, parseNoteKey } from "../../notes/signed-note.js";
import { onlyKeys } from "../yaml-shapes.js";
import { certificates } from "./certificates.js";
import { listOf } from "./shapes.js";

/** With the ledger's own, that is the 16 signatures which every reader of a note must accept. */
const witnessesMax = 15;

export interface DeclaredWitness {
  /** That of its key. */
  readonly name: string;
  /** What `/add-checkpoint` is added to. */
  readonly url: string;
  readonly key: string;
  /** PEM certificates. */
  readonly ca?: string | undefined;
}

export function noteKeyOf({ key }: Pick<DeclaredWitness, "key">): NoteKey {
  return parseNoteKey("witness", key) as NoteKey;
}

function keyProblem(key: string): string | undefined {
  const name = parseNoteKey("witness", key)?.name;
  if (name !== undefined) {
    if (holdsEmail(name))
      return "has an email for its name, and these files are kept for good; ask for a key with another name";
    return witnessNameShape.test(name) ? undefined : "must have a name of at most 128 printable ASCII characters";
  }
  if (parseNoteKey("log", key) !== undefined)
    return "is a log's key (type 0x01); give the witness's own cosigning key (type 0x04)";
  return "must be an Ed25519 cosigner's key, whole, as `txco witness key` prints one (NAME+ID+KEY)";
}

const key = z
  .string("is required: what `txco witness key` prints")
  .trim()
  .superRefine((text, context) => {
    const message = keyProblem(text);
    if (message !== undefined) context.addIssue({ code: "custom", message, continue: false });
  });

function refuseTwins(all: readonly DeclaredWitness[], context: z.RefinementCtx): void {
  for (const [index, witness] of all.entries()) {
    const { publicKey } = noteKeyOf(witness);
    const twin = all
      .slice(0, index)
      .find((other) => other.name === witness.name || noteKeyOf(other).publicKey.equals(publicKey));
    if (twin === undefined) continue;
    const message = `has the name or the public key of ${twin.name} above, so they are one witness; keep one`;
    context.addIssue({ code: "custom", path: [index, "key"], message });
  }
}

/** `address` is the one that the rest of `TENANT.yaml` uses. */
export function witnessList(address: z.ZodType<string>): z.ZodType<DeclaredWitness[]> {
  const url = address
    .refine((text) => !/[?#]/.test(text), "must have no ? or #, since /add-checkpoint is added to it")
    .transform((text) => text.trim().replace(/(\/add-checkpoint)?\/*$/, ""));
  const witness = z
    .strictObject({ url, key, ca: certificates.optional() }, onlyKeys("url, key and ca"))
    .transform((given): DeclaredWitness => ({ ...given, name: noteKeyOf(given).name }));
  return listOf(witness, witnessesMax).superRefine(refuseTwins, { when: ({ issues }) => issues.length === 0 });
}
