import type { MasterKey } from "../../keys/master-key.js";
import type { Head } from "../../ledger/commit-tag.js";
import { LedgerFault } from "../../ledger/errors.js";
import { Keyring } from "../../ledger/keyring.js";
import { openStore } from "../../ledger/stores/open.js";
import { StoreError } from "../../ledger/stores/store.js";
import { yieldToParent } from "../../system/thread.js";
import type { PositionRange } from "../index/segments.js";
import { scanInThread } from "../proof/scanner.js";
import { Backtest } from "./backtest.js";
import { Replay } from "./replay.js";
import type { BacktestChange, BacktestReport, ReplayReport } from "./shapes.js";
import { storedHistory } from "./stored-history.js";
import { walk } from "./walk.js";

export interface Job {
  readonly storeUrl: string;
  readonly master: MasterKey;
  readonly tenant: string;
  readonly head: Head;
  /** Without it, the job is a replay. */
  readonly backtest?:
    | {
        readonly change: BacktestChange;
        readonly period: PositionRange | undefined;
        readonly lendsEvidence: boolean;
        readonly releasesOnly?: boolean;
      }
    | undefined;
}

/** The thread reports as it goes, since that is when it learns that it should stop. */
export interface News {
  readonly report?: ReplayReport | BacktestReport;
  readonly fault?: Pick<LedgerFault, "position" | "problem">;
  readonly outage?: string;
}

await yieldToParent(async function* ({ storeUrl, master, tenant, head, backtest }: Job): AsyncGenerator<News> {
  const store = await openStore(storeUrl, { readOnly: true });
  try {
    // Another thread reads and verifies the events, which leaves this one only the deciding.
    const scan = scanInThread({ storeUrl, master, tenant, seen: head, exporting: true }, new AbortController().signal);
    const stored = storedHistory({ store, tenant, keyring: await Keyring.open(store, master, tenant) }, scan);
    const history = backtest?.lendsEvidence === false ? { ...stored, evidence: async () => undefined } : stored;
    const visitor = backtest ? new Backtest(backtest.change, backtest.period, backtest.releasesOnly) : new Replay();
    let events = 0;
    for await (events of walk(history, visitor)) yield {};
    yield { report: visitor.report(events) };
  } catch (error) {
    if (error instanceof LedgerFault) yield { fault: { position: error.position, problem: error.problem } };
    else if (error instanceof StoreError) yield { outage: error.message };
    else throw error;
  } finally {
    await store.close();
  }
});
