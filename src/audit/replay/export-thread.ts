import { type LedgerEvent, parseEvent } from "../../events/index.js";
import { yieldToParent } from "../../system/thread.js";
import { type Export, exportedLines } from "../proof/export-folder.js";
import { ProofFailure } from "../proof/failure.js";
import { Replay } from "./replay.js";
import type { ReplayReport } from "./shapes.js";
import { walk } from "./walk.js";

/** After a line that is no event, the rest is still read: an edit is the likelier cause, and has the better message. */
async function* pagesOf(source: Export): AsyncGenerator<LedgerEvent[]> {
  let parsed = 0;
  let stuck = false;
  for await (const lines of exportedLines(source)) {
    if (stuck) continue;
    const page: LedgerEvent[] = [];
    try {
      for (const line of lines) page.push(parseEvent(line));
    } catch {
      stuck = true;
    }
    parsed += page.length;
    yield page;
  }
  if (stuck) throw new ProofFailure("this txco does not know the event; use the version that wrote it", parsed);
}

/** An export holds no sealed value, so every decision with evidence is unverifiable. */
await yieldToParent(async function* (source: Export): AsyncGenerator<number | ReplayReport> {
  const replay = new Replay();
  yield* walk({ pages: pagesOf(source), evidence: async () => undefined }, replay);
  yield replay.report(source.head.size);
});
