import type { MasterKey } from "../../keys/master-key.js";
import type { Head } from "../../ledger/commit-tag.js";
import { LedgerFault, Refused } from "../../ledger/errors.js";
import type { Ledger } from "../../ledger/ledger.js";
import { StoreError } from "../../ledger/stores/store.js";
import { fairSlots } from "../../runtime/fair-slots.js";
import { fromThread } from "../../system/thread.js";
import { smallHeap } from "../heaps.js";
import { stopFor } from "../stop.js";
import type { ScanStep } from "./scan.js";
import type { ScanJob, ScanNews } from "./scan-thread.js";

/** Each takes a thread and a connection to the store. */
const scansAtOnceMax = 4;
const spareScansMax = 2;

export interface Progress {
  readonly done: number;
  readonly total: number;
}

interface Scan {
  readonly ledger: Ledger;
  progress: Progress;
}

/** `scanLedger`, in a thread with its own connection to the store. */
export async function* scanInThread(job: ScanJob, signal: AbortSignal): AsyncGenerator<ScanStep> {
  for await (const news of fromThread<ScanNews>("audit/proof/scan-thread.js", job, signal, smallHeap)) {
    if ("outage" in news) throw new StoreError("rejected", news.outage);
    if ("fault" in news) throw new LedgerFault(news.fault, news.problem);
    yield news;
  }
}

/** Reads a running node's ledgers again from the store, each in a thread, so that releases keep flowing. */
export class Scanner {
  readonly #access: Pick<ScanJob, "storeUrl" | "master">;
  readonly #stopping: AbortSignal;
  readonly #slots = fairSlots(scansAtOnceMax, spareScansMax);
  readonly #running = new Set<Scan>();

  constructor({ storeUrl, master }: { storeUrl: string; master: MasterKey }, stopping: AbortSignal) {
    this.#access = { storeUrl, master };
    this.#stopping = stopping;
  }

  progress(ledger: Ledger): Progress | undefined {
    return [...this.#running].find((scan) => scan.ledger === ledger)?.progress;
  }

  /** Checks the whole store, and that it passes through `head`. A LedgerFault has stopped the ledger. */
  async verify(ledger: Ledger, head: Head): Promise<void> {
    for await (const _ of this.#scan(ledger, head, false));
  }

  /** The lines up to `head`, each checked before it is yielded. A fault stops the ledger. */
  async *lines(ledger: Ledger, head: Head): AsyncGenerator<string> {
    try {
      for await (const { lines } of this.#scan(ledger, head, true)) yield lines;
    } catch (error) {
      throw error instanceof LedgerFault ? stopFor(ledger, error) : error;
    }
  }

  async *#scan(ledger: Ledger, seen: Head, exporting: boolean): AsyncGenerator<ScanStep> {
    const leave = this.#slots.enter(ledger.tenant);
    if (leave === undefined) {
      throw new Refused("unavailable", `${scansAtOnceMax} exports and verifications are under way; try again shortly`);
    }
    const scan = { ledger, progress: { done: 0, total: seen.size } };
    const job: ScanJob = { ...this.#access, tenant: ledger.tenant, seen, exporting };
    this.#running.add(scan);
    try {
      for await (const step of scanInThread(job, this.#stopping)) {
        scan.progress = { done: Math.min(step.head.size, seen.size), total: seen.size };
        yield step;
      }
    } catch (error) {
      if (error instanceof LedgerFault) stopFor(ledger, error);
      throw this.#stopping.aborted ? new Refused("unavailable", "this node is shutting down") : error;
    } finally {
      this.#running.delete(scan);
      leave();
    }
  }
}
