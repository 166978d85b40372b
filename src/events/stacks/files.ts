import * as z from "zod";
import { count, event, ordinal } from "../fields.js";
import { idOf, stackName } from "../names.js";

/** Small enough that a part fits one commit even if every character needs a six-byte escape. */
export const filePartCharsMax = 65_536;
export const activeStacksMax = 1024;

/** The hex SHA-256 of a file's text. Stack files hold no secret, so a plain hash is safe. */
const contentHash = z.string().length(64);

export const stackEvents = {
  StackFileStored: event("One part of a rule, sandbox, capability or manifest file. It does nothing until activated.", {
    hash: contentHash,
    part: count,
    parts: ordinal,
    text: z.string().max(filePartCharsMax),
  }),
  StacksActivated: event("These stack versions took effect together. A manifest maps each path to its file's hash.", {
    stacks: z.array(z.strictObject({ name: stackName, version: ordinal, manifest: contentHash })).max(activeStacksMax),
    removed: z.array(stackName).max(activeStacksMax),
    /** The changes of access that were staged under this id take effect too. */
    staging: idOf("stg").optional(),
    /** A rollback to files that an operator applied, which keep an operator's limits whoever rolls back. */
    by_operator: z.literal(true).optional(),
  }),
};
