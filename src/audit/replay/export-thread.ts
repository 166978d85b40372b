import type { LedgerEvent } from "../../events/index.js";
import { yieldToParent } from "../../system/thread.js";
import type { Export } from "../proof/export-folder.js";
import { fromOfflineThread } from "../proof/offline.js";
import { Replay } from "./replay.js";
import type { ReplayReport } from "./shapes.js";
import { walk } from "./walk.js";

function* eventsOf(lines: string): Generator<LedgerEvent> {
  for (const line of lines.split("\n")) yield JSON.parse(line) as LedgerEvent;
}

/** Another thread reads the lines, hashes them and checks their shape, which leaves this one only the deciding. */
async function* pagesOf(source: Export): AsyncGenerator<Iterable<LedgerEvent>> {
  for await (const lines of fromOfflineThread<string>("audit/replay/export-lines-thread.js", source)) {
    yield eventsOf(lines);
  }
}

/** An export holds no sealed value, so every decision with evidence is unverifiable. */
await yieldToParent(async function* (source: Export): AsyncGenerator<number | ReplayReport> {
  const replay = new Replay();
  yield* walk({ pages: pagesOf(source), evidence: async () => undefined }, replay);
  yield replay.report(source.head.size);
});
