import { setMaxListeners } from "node:events";
import type { FastifyInstance } from "fastify";
import type { Chassis } from "../../runtime/chassis.js";
import { Audit } from "../audit.js";

const feedIntervalMs = 250;

const audits = new WeakMap<Chassis, Audit>();

/** The node's audit indexes. The chassis does not hold them, so that nothing it decides can depend on them. */
export function auditOf(chassis: Chassis): Audit {
  const { storeUrl, master, folder } = chassis.storage;
  const audit = audits.get(chassis) ?? new Audit({ storeUrl, master, folder: folder.projections });
  audits.set(chassis, audit);
  return audit;
}

/** Feeds the indexes from when the node is ready until `app` closes. */
export function keepIndexed(app: FastifyInstance, chassis: Chassis): void {
  const audit = auditOf(chassis);
  // Each follower of the trace listens for shutdown.
  setMaxListeners(0, chassis.stopping);
  const timer = setInterval(() => {
    if (!chassis.ready) return;
    for (const { name, ledger } of chassis.tenants.open) {
      audit.feed(ledger).catch((error: unknown) => chassis.log.warn({ tenant: name, err: error }, "indexing failed"));
    }
  }, feedIntervalMs).unref();
  // Before the requests in flight are awaited, since a question may be waiting on a long catch-up.
  app.addHook("preClose", () => {
    clearInterval(timer);
    return audit.close();
  });
}
