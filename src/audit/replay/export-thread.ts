import type { LedgerEvent } from "../../events/index.js";
import { yieldToParent } from "../../system/thread.js";
import { type Export, eventIfAny } from "../proof/export-folder.js";
import { ProofFailure } from "../proof/failure.js";
import { fromOfflineThread } from "../proof/offline.js";
import { Replay } from "./replay.js";
import type { ReplayReport } from "./shapes.js";
import { walk } from "./walk.js";

/** After a line that is no event, the rest is still read: an edit is the likelier cause, and has the better message. */
async function* pagesOf(source: Export): AsyncGenerator<Iterable<LedgerEvent>> {
  let parsed = 0;
  let stuck = false;
  function* eventsOf(lines: string): Generator<LedgerEvent> {
    for (const line of lines.split("\n")) {
      const event = eventIfAny(line);
      stuck = event === undefined;
      if (event === undefined) return;
      parsed += 1;
      yield event;
    }
  }
  // Another thread reads and hashes the lines, which leaves this one only the deciding.
  for await (const lines of fromOfflineThread<string>("audit/proof/export-lines-thread.js", source)) {
    if (!stuck) yield eventsOf(lines);
  }
  if (stuck) throw new ProofFailure("this txco does not know the event; use the version that wrote it", parsed);
}

/** An export holds no sealed value, so every decision with evidence is unverifiable. */
await yieldToParent(async function* (source: Export): AsyncGenerator<number | ReplayReport> {
  const replay = new Replay();
  yield* walk({ pages: pagesOf(source), evidence: async () => undefined }, replay);
  yield replay.report(source.head.size);
});
