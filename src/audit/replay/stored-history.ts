import type { LedgerEvent } from "../../events/index.js";
import type { Source } from "../../ledger/history.js";
import { readSealed } from "../../ledger/sealed-values.js";
import type { ScanStep } from "../proof/scan.js";
import type { History } from "./walk.js";

/** One at a time, so that each is garbage while it is young. Its commit's tag shows that the writer checked it. */
function* parsed(lines: string): Generator<LedgerEvent> {
  for (const line of lines.split("\n")) if (line !== "") yield JSON.parse(line);
}

async function* pagesOf(scan: AsyncIterable<ScanStep>): AsyncGenerator<Iterable<LedgerEvent>> {
  for await (const { lines } of scan) yield parsed(lines);
}

/** A ledger in its store, as an exporting scan reads it. Reading throws a LedgerFault if the store has altered it. */
export function storedHistory(source: Source, scan: AsyncIterable<ScanStep>): History {
  return {
    pages: pagesOf(scan),
    async evidence(ref) {
      const bytes = await readSealed(source, ref);
      return bytes && JSON.parse(bytes.reveal().toString());
    },
  };
}
