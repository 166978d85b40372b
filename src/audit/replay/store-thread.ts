import type { MasterKey } from "../../keys/master-key.js";
import type { Head } from "../../ledger/commit-tag.js";
import { LedgerFault } from "../../ledger/errors.js";
import { Keyring } from "../../ledger/keyring.js";
import { openStore } from "../../ledger/stores/open.js";
import { StoreError } from "../../ledger/stores/store.js";
import { compilingStack, formatProblem, lintStacks, type StackCompilation, sizeProblem } from "../../stacks/index.js";
import { yieldToParent } from "../../system/thread.js";
import type { PositionRange } from "../index/segments.js";
import { scanInThread } from "../proof/scanner.js";
import { Backtest } from "./backtest.js";
import { Replay } from "./replay.js";
import type { BacktestChange } from "./shapes.js";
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
  /** As JSON, since it may be too large for the other thread to take in at once. */
  readonly report?: string;
  /** The first error in the stacks of a backtest. */
  readonly problem?: string;
  readonly fault?: Pick<LedgerFault, "position" | "problem">;
  readonly outage?: string;
}

const newsMs = 50;

function* compilingAll({ stacks }: BacktestChange): Generator<News, Map<string, StackCompilation>> {
  const compiled = new Map<string, StackCompilation>();
  let newsAt = 0;
  for (const [name, files] of sizeProblem(stacks) ? [] : Object.entries(stacks)) {
    const work = compilingStack(name, files);
    let step = work.next();
    for (; !step.done; step = work.next()) {
      if (performance.now() < newsAt) continue;
      yield {};
      newsAt = performance.now() + newsMs;
    }
    compiled.set(name, step.value);
  }
  return compiled;
}

await yieldToParent(async function* ({ storeUrl, master, tenant, head, backtest }: Job): AsyncGenerator<News> {
  const compiled = backtest && (yield* compilingAll(backtest.change));
  const compile = (name: string): StackCompilation => compiled?.get(name) as StackCompilation;
  // The ops that a node has bear only on warnings.
  const problems = backtest ? lintStacks(backtest.change.stacks, new Map(), { compile }) : [];
  const error = problems.find(({ severity }) => severity === "error");
  if (error !== undefined) return yield { problem: formatProblem(error) };

  const store = await openStore(storeUrl, { readOnly: true });
  try {
    // Another thread reads and verifies the events, which leaves this one only the deciding.
    const scan = scanInThread({ storeUrl, master, tenant, seen: head, exporting: true }, new AbortController().signal);
    const stored = storedHistory({ store, tenant, keyring: await Keyring.open(store, master, tenant) }, scan);
    const history = backtest?.lendsEvidence === false ? { ...stored, evidence: async () => undefined } : stored;
    const visitor = backtest
      ? new Backtest(backtest.change, backtest.period, backtest.releasesOnly, compile)
      : new Replay();
    let events = 0;
    for await (events of walk(history, visitor)) yield {};
    yield { report: JSON.stringify(visitor.report(events)) };
  } catch (error) {
    if (error instanceof LedgerFault) yield { fault: { position: error.position, problem: error.problem } };
    else if (error instanceof StoreError) yield { outage: error.message };
    else throw error;
  } finally {
    await store.close();
  }
});
