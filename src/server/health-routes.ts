import type { FastifyInstance } from "fastify";
import { systemTenant } from "../events/names.js";
import type { Chassis } from "../runtime/chassis.js";

async function isReady({ ready, announced, tenants }: Chassis): Promise<boolean> {
  if (!ready || !announced || tenants.stopped.includes(systemTenant)) return false;
  try {
    await (await tenants.system()).ledger.sync();
    return true;
  } catch {
    return false;
  }
}

export function healthRoutes(app: FastifyInstance, chassis: Chassis): void {
  app.get("/healthz", { schema: { summary: "Whether the process is up." } }, async () => ({ ok: true }));

  const summary =
    "Whether the node has caught up and can reach its store. One stopped tenant does not count against it.";
  app.get("/readyz", { schema: { summary } }, async (_request, reply) => {
    const ok = await isReady(chassis);
    return reply
      .code(ok ? 200 : 503)
      .send({ ok, ledgers_stopped: chassis.tenants.stopped.length, lag_events: chassis.metrics.lag });
  });

  const { registry } = chassis.metrics;
  app.get("/metrics", { schema: { summary: "Prometheus metrics." } }, async (_request, reply) =>
    reply.type(registry.contentType).send(await registry.metrics()),
  );
}
