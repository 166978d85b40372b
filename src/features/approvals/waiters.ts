import { EventEmitter, once } from "node:events";
import * as z from "zod";
import type { ApprovalStatus } from "../../commands/approvals/reading.js";
import { idOf } from "../../events/names.js";
import { Refused } from "../../ledger/errors.js";
import { Admission, type AdmissionLimits } from "../../runtime/admission.js";
import { perTenant, type Tenant } from "../../runtime/tenant.js";
import { withinTime } from "../../runtime/time-limit.js";

/** The waits of one tenant on this node. Each credential or run grant has a share. */
const waiterLimits: AdmissionLimits = { totalMax: 2048, shareMax: 64 };
const waitSecondsMax = 60;
/** Another node's hint of a commit may be lost, and a caller's authority may end while it waits. */
const recheckMs = 1000;

export const waitParams = z.strictObject({
  id: idOf("apr"),
  timeout: z.number().min(0).max(waitSecondsMax).default(25).describe("Seconds after which it answers `pending`"),
});

/** Long polls for approvals. Each is woken by the commit that changes its approval, whichever node wrote that. */
export class ApprovalWaiters {
  readonly #stopping: AbortSignal;
  readonly #of = perTenant(({ ledger }) => {
    const changes = new EventEmitter().setMaxListeners(0);
    ledger.on("folded", (events) => {
      for (const { type, data } of events)
        if (type !== "ApprovalVoted" && "digest" in data && "approval" in data) changes.emit(data.approval);
    });
    return { changes, admission: new Admission(waiterLimits) };
  });

  constructor(stopping: AbortSignal) {
    this.#stopping = stopping;
  }

  /** What `read` gives once the approval is no longer pending, time is up, or the node is stopping. */
  async wait<Status extends ApprovalStatus | undefined>(
    tenant: Tenant,
    holder: string,
    { id, timeout }: z.infer<typeof waitParams>,
    read: () => Promise<Status>,
  ): Promise<Status> {
    const { changes, admission } = this.#of(tenant);
    const leave = admission.enter(holder);
    if (leave === undefined) {
      const { shareMax, totalMax } = waiterLimits;
      throw new Refused("unavailable", `a caller has at most ${shareMax} waits open, and a tenant ${totalMax}`);
    }
    let changed = false;
    const note = (): void => {
      changed = true;
    };
    changes.on(id, note);
    try {
      for (const end = performance.now() + timeout * 1000; ; changed = false) {
        const status = await read();
        const left = end - performance.now();
        if (status?.state !== "pending" || left <= 0) return status;
        if (changed) continue;
        await withinTime(this.#stopping, Math.min(left, recheckMs), (signal) =>
          once(changes, id, { signal }).catch(() => undefined),
        );
        if (this.#stopping.aborted) return status;
      }
    } finally {
      changes.off(id, note);
      leave();
    }
  }
}
