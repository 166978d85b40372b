import { getPriority, setPriority } from "node:os";
import { join } from "node:path";
import { parentPort, workerData } from "node:worker_threads";
import { LedgerFault, Refused } from "../ledger/errors.js";
import { Keyring } from "../ledger/keyring.js";
import { openStore } from "../ledger/stores/open.js";
import { type Store, StoreError } from "../ledger/stores/store.js";
import { type BatchAsked, coversBatch } from "./feeds/batch.js";
import { eventsPerRead } from "./heaps.js";
import { IndexedLedger } from "./indexed-ledger.js";
import { type Job, jobs } from "./jobs.js";
import type { Failure, JobReply, JobRequest, WorkerSettings } from "./messages.js";

const { storeUrl, master, folder } = workerData as WorkerSettings;
/** Of the indexes with no job waiting, this many stay open. */
const idleLedgersMax = 16;
/** On a core that both want, the thread that releases gets three parts and this one a fourth, so questions still end. */
const niceness = 5;

try {
  // Only on Linux is a priority one thread's, and not the whole process's.
  if (process.platform === "linux") setPriority(Math.min(getPriority() + niceness, 19));
} catch {
  // A filter on system calls may forbid it, which costs only speed.
}

/** The least recently used comes first. */
const ledgers = new Map<string, IndexedLedger>();
/** The end of each tenant's queue of jobs. */
const queues = new Map<string, Promise<void>>();
let store: Promise<Store> | undefined;

/** The worker reads the store for itself, so that feeding the index takes nothing from the thread that releases. */
function connect(): Promise<Store> {
  store ??= openStore(storeUrl, { readOnly: true }).catch((error: unknown) => {
    store = undefined;
    throw error;
  });
  return store;
}

async function ledgerOf(tenant: string): Promise<IndexedLedger> {
  const ledger = ledgers.get(tenant) ?? (await openLedger(tenant));
  ledgers.delete(tenant);
  ledgers.set(tenant, ledger);
  return ledger;
}

async function openLedger(tenant: string): Promise<IndexedLedger> {
  const store = await connect();
  const source = { store, tenant, eventsPerRead, keyring: await Keyring.open(store, master, tenant) };
  return new IndexedLedger(source, join(folder, `${tenant}.audit.db`));
}

function failureOf(error: unknown): Failure {
  if (error instanceof Refused) return { kind: "refused", code: error.code, message: error.message };
  if (error instanceof LedgerFault) return { kind: "fault", position: error.position, problem: error.problem };
  if (error instanceof StoreError) {
    return { kind: "refused", code: "store", message: `the store is unavailable: ${error.message}` };
  }
  return { kind: "bug", error: error instanceof Error ? error.stack : error };
}

async function carryOut({ id, tenant, head, now, job, params, afresh }: JobRequest): Promise<JobReply> {
  try {
    const ledger = await ledgerOf(tenant);
    if (afresh) ledger.discard();
    // A feed asks many times a second, and each step toward the head is a transaction.
    const reached = job === "feedBatch" ? ledger.head : undefined;
    const enough = reached && reached.size <= head.size && coversBatch(reached.size, params as BatchAsked);
    return {
      id,
      answer: await ledger.at(enough ? reached : head, (index) => (jobs[job] as Job)(index, params, now, ledger)),
    };
  } catch (error) {
    return { id, failure: failureOf(error) };
  }
}

function closeIdle(): void {
  const idle = [...ledgers].filter(([tenant]) => !queues.has(tenant));
  for (const [tenant, ledger] of idle.slice(0, -idleLedgersMax)) {
    ledgers.delete(tenant);
    ledger.close();
  }
}

parentPort?.on("message", (request: JobRequest) => {
  const { tenant } = request;
  const turn = (queues.get(tenant) ?? Promise.resolve()).then(async () => {
    parentPort?.postMessage(await carryOut(request));
    if (queues.get(tenant) === turn) queues.delete(tenant);
    closeIdle();
  });
  queues.set(tenant, turn);
});
