import { yieldToParent } from "../../system/thread.js";
import { type Export, eventIfAny, exportedLines } from "../proof/export-folder.js";
import { ProofFailure } from "../proof/failure.js";

/** Yields lines that are events of this format. One string crosses between threads for far less than its lines would. */
await yieldToParent(async function* (source: Export): AsyncGenerator<string> {
  let known = 0;
  let stuck = false;
  for await (const lines of exportedLines(source)) {
    // After a line that is no event, the rest is still read: an edit is the likelier cause, and has the better message.
    if (stuck) continue;
    const unknown = lines.findIndex((line) => eventIfAny(line) === undefined);
    stuck = unknown >= 0;
    known += stuck ? unknown : lines.length;
    if (!stuck) yield lines.join("\n");
  }
  if (stuck) throw new ProofFailure("this txco does not know the event; use the version that wrote it", known);
});
