import { LedgerFault, Refused } from "../../ledger/errors.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { Storage } from "../../ledger/storage.js";
import { parsingJson } from "../../rules/index.js";
import { fairSlots } from "../../runtime/fair-slots.js";
import { inSlices } from "../../runtime/pace.js";
import { fromThread } from "../../system/thread.js";
import { walkHeap } from "../heaps.js";
import { stopFor } from "../stop.js";
import type { BacktestReport, ReplayReport } from "./shapes.js";
import type { Job, News } from "./store-thread.js";

/** Each takes two threads, and reads the whole ledger. */
const walksPerNodeMax = 2;
const spareWalksMax = 2;

/** The replays and backtests that are running on this node. */
export class Walks {
  readonly #storage: Pick<Storage, "storeUrl" | "master">;
  readonly #slots = fairSlots(walksPerNodeMax, spareWalksMax);

  constructor(storage: Pick<Storage, "storeUrl" | "master">) {
    this.#storage = storage;
  }

  replay(ledger: Ledger, signal: AbortSignal): Promise<ReplayReport> {
    return this.#run(ledger, undefined, signal) as Promise<ReplayReport>;
  }

  backtest(ledger: Ledger, backtest: NonNullable<Job["backtest"]>, signal: AbortSignal): Promise<BacktestReport> {
    return this.#run(ledger, backtest, signal) as Promise<BacktestReport>;
  }

  async #run(ledger: Ledger, backtest: Job["backtest"], signal: AbortSignal): Promise<unknown> {
    const leave = this.#slots.enter(ledger.tenant);
    if (leave === undefined) {
      throw new Refused("unavailable", `this node is running ${walksPerNodeMax} replays or backtests; try again later`);
    }
    const { storeUrl, master } = this.#storage;
    const job: Job = { storeUrl, master, tenant: ledger.tenant, head: ledger.head, backtest };
    try {
      let last: News = {};
      for await (last of fromThread<News>("audit/replay/store-thread.js", job, signal, walkHeap));
      if (last.fault !== undefined) throw stopFor(ledger, new LedgerFault(last.fault.position, last.fault.problem));
      if (last.outage !== undefined) throw new Refused("store", `the store is unavailable: ${last.outage}`);
      if (last.problem !== undefined) throw new Refused("invalid_arg", `stacks: ${last.problem}`);
      return await inSlices(parsingJson(last.report ?? ""), signal);
    } finally {
      leave();
    }
  }
}
