import * as z from "zod";
import { event, fingerprint, ordinal, sealedRef } from "./fields.js";

function word(lengthMax: number, example: string): z.ZodString {
  const error = `must be 1 to ${lengthMax} ASCII letters, digits and punctuation with no space, such as ${example}`;
  return z
    .string({ error })
    .max(lengthMax, { error, abort: true })
    .regex(/^[!-~]+$/, { error });
}

export const notebookNamespace = word(128, "release");
export const notebookName = word(256, "deploys/2026");
export const entryType = word(128, "deploy.started");

export const notebookEvents = {
  NotebookAppended: event("A notebook gained an entry. Its data is sealed, and its key is only a fingerprint.", {
    namespace: notebookNamespace,
    notebook: notebookName,
    seq: ordinal,
    entry_type: entryType,
    value: sealedRef.optional(),
    object_key: fingerprint.optional(),
  }),
};
