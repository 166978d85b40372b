import { KeyError, type MasterKey } from "../../keys/master-key.js";
import { LedgerFault } from "../../ledger/errors.js";
import { Keyring } from "../../ledger/keyring.js";
import { openStore } from "../../ledger/stores/open.js";
import { type Store, StoreError } from "../../ledger/stores/store.js";
import { yieldToParent } from "../../system/thread.js";
import { eventsPerRead } from "../heaps.js";
import { type ScanOptions, type ScanStep, scanLedger } from "./scan.js";

export interface ScanJob extends ScanOptions {
  readonly storeUrl: string;
  readonly master: MasterKey;
  readonly tenant: string;
}

export type ScanNews = ScanStep | { readonly fault: number; readonly problem: string } | { readonly outage: string };

await yieldToParent(async function* (job: ScanJob): AsyncGenerator<ScanNews> {
  let store: Store | undefined;
  try {
    store = await openStore(job.storeUrl, { readOnly: true });
    const keyring = await Keyring.open(store, job.master, job.tenant);
    yield* scanLedger({ store, tenant: job.tenant, keyring, eventsPerRead }, job);
  } catch (error) {
    if (error instanceof LedgerFault) yield { fault: error.position, problem: error.problem };
    else if (error instanceof KeyError) yield { fault: 0, problem: error.message };
    else if (error instanceof StoreError) yield { outage: error.message };
    else throw error;
  } finally {
    await store?.close();
  }
});
