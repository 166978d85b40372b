import type { Worker } from "node:worker_threads";
import { type LedgerEvent, parseEvent } from "../events/index.js";
import { LedgerFault, Refused } from "../ledger/errors.js";
import type { Ledger } from "../ledger/ledger.js";
import { startThread } from "../system/thread.js";
import { indexHeap } from "./heaps.js";
import type { JobAnswer, JobName, JobParams } from "./jobs.js";
import type { Failure, JobReply, JobRequest, WorkerSettings } from "./messages.js";
import { stopFor } from "./stop.js";

/** A question first indexes what was written since the last catch-up, so this bounds its wait. */
const unindexedEventsMax = 1024;
const waitingJobsMax = 1000;

/** A node's audit indexes. They are filled and asked in one worker thread, which starts when it is first needed. */
export class Audit {
  readonly #settings: WorkerSettings;
  readonly #waiting = new Map<number, (reply: JobReply) => void>();
  /** The size of each ledger when it was last sent to the worker. */
  readonly #sent = new WeakMap<Ledger, number>();
  #worker: Worker | undefined;
  #jobs = 0;
  #closed = false;

  constructor(settings: WorkerSettings) {
    this.#settings = settings;
  }

  /** Answers from the history up to the ledger's head at this moment, so `sync` first. */
  ask<Name extends JobName>(ledger: Ledger, job: Name, params: JobParams<Name>, now = 0): Promise<JobAnswer<Name>> {
    return this.#send(ledger, { job, params, now, afresh: false }) as Promise<JobAnswer<Name>>;
  }

  /** The events that carry this request id. It refuses an id that the ledger does not know. */
  async eventsOfRequest(ledger: Ledger, rid: string): Promise<LedgerEvent[]> {
    await ledger.sync();
    const events: LedgerEvent[] = [];
    let cursor: string | undefined;
    do {
      const page = await this.ask(ledger, "trace", { rid, cursor });
      events.push(...page.entries.map(({ body }) => parseEvent(body)).filter((event) => event.rid === rid));
      cursor = page.next;
    } while (cursor !== undefined);
    return events;
  }

  /** How many events the index has yet to be told of, if they are enough to be worth a catch-up. */
  unindexed(ledger: Ledger): number {
    const unindexed = ledger.size - (this.#sent.get(ledger) ?? 0);
    return unindexed < unindexedEventsMax || this.#closed ? 0 : unindexed;
  }

  async catchUp(ledger: Ledger): Promise<void> {
    try {
      await this.ask(ledger, "catchUp", undefined);
    } catch (error) {
      this.#sent.delete(ledger);
      if (!this.#closed) throw error;
    }
  }

  /** Throws the index away, and builds it from the first event. */
  async rebuild(ledger: Ledger): Promise<void> {
    await this.#send(ledger, { job: "catchUp", params: undefined, now: 0, afresh: true });
  }

  /** An index only ever lags, so the worker can be stopped wherever it is. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#worker?.terminate();
  }

  async #send(ledger: Ledger, job: Omit<JobRequest, "id" | "tenant" | "head">): Promise<unknown> {
    if (this.#closed) throw new Refused("unavailable", "this node is shutting down");
    if (this.#waiting.size >= waitingJobsMax) {
      throw new Refused("unavailable", "too many audit questions are waiting on this node; try again shortly");
    }
    const request: JobRequest = { id: this.#jobs++, tenant: ledger.tenant, head: ledger.head, ...job };
    this.#sent.set(ledger, request.head.size);
    this.#worker ??= this.#start();
    this.#worker.postMessage(request);
    const { answer, failure } = await new Promise<JobReply>((resolve) => this.#waiting.set(request.id, resolve));
    if (failure !== undefined) throw errorOf(ledger, failure);
    return answer;
  }

  #start(): Worker {
    const worker = startThread("audit/index-thread.js", this.#settings, indexHeap);
    let failure: Failure = { kind: "refused", code: "unavailable", message: "this node is shutting down" };
    worker.on("message", (reply: JobReply) => this.#settle(reply));
    worker.on("error", (error) => {
      failure = { kind: "bug", error };
    });
    worker.on("exit", () => {
      this.#worker = undefined;
      for (const id of this.#waiting.keys()) this.#settle({ id, failure });
    });
    return worker;
  }

  #settle(reply: JobReply): void {
    this.#waiting.get(reply.id)?.(reply);
    this.#waiting.delete(reply.id);
  }
}

function errorOf(ledger: Ledger, failure: Failure): Error {
  if (failure.kind === "refused") return new Refused(failure.code, failure.message);
  if (failure.kind === "bug") return new Error(`the audit index failed: ${failure.error}`);
  return stopFor(ledger, new LedgerFault(failure.position, failure.problem));
}
