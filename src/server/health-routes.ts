import type { FastifyInstance } from "fastify";
import { Gauge } from "prom-client";
import * as z from "zod";
import type { Chassis } from "../runtime/chassis.js";
import { version } from "../system/version.js";
import { Readiness } from "./readiness.js";

const readyAnswer = z.object({
  ok: z.boolean(),
  ledgers_stopped: z.int(),
  lag_events: z.int(),
  reactors_failing: z.array(z.string()),
});

const schemas = {
  health: {
    summary: "Whether the process is up. The headers Txco-Version and Txco-Time give its version and clock.",
    response: { 200: z.object({ ok: z.literal(true) }) },
  },
  ready: {
    summary:
      "Whether the node has caught up and its store takes commits. One stopped tenant does not count against it.",
    response: { 200: readyAnswer, 503: readyAnswer },
  },
  metrics: {
    summary: "Prometheus metrics.",
    response: { 200: { description: "Prometheus's text format", content: { "text/plain": { schema: z.string() } } } },
  },
};

export function healthRoutes(app: FastifyInstance, chassis: Chassis): void {
  app.get("/healthz", { schema: schemas.health }, async (_request, reply) =>
    reply.headers({ "txco-version": version, "txco-time": new Date(chassis.clock()).toISOString() }).send({ ok: true }),
  );

  const { registry } = chassis.metrics;
  const readiness = new Readiness(chassis);
  const ready: Gauge = new Gauge({
    name: "txco_ready",
    help: "Whether this node was ready at the scrape before",
    registers: [registry],
    // A scrape must not wait for a store that is silent.
    collect: () => void readiness.isReady().then((ok) => ready.set(Number(ok))),
  });
  app.get("/readyz", { schema: schemas.ready }, async (_request, reply) => {
    const ok = await readiness.isReady();
    return reply.code(ok ? 200 : 503).send({
      ok,
      ledgers_stopped: chassis.tenants.stopped.length,
      lag_events: chassis.metrics.lag,
      reactors_failing: chassis.reactors.failing.map(({ name }) => name),
    });
  });

  app.get("/metrics", { schema: schemas.metrics }, async (_request, reply) =>
    reply.type(registry.contentType).send(await registry.metrics()),
  );
}
