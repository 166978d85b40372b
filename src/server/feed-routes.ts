import { setMaxListeners } from "node:events";
import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { seatOnly } from "../features/agents/callers.js";
import { type Feed, feeds } from "../features/agents/feeds.js";
import type { Chassis } from "../runtime/chassis.js";
import { OpContext, parseParams, requireCaller } from "../runtime/op.js";
import { describeJsonLinesOp, jsonLinesType } from "./op-routes.js";

/** A failure after the first line only ends the answer. The caller asks again, and is then told the cause. */
async function* lines(first: IteratorResult<unknown>, rest: AsyncGenerator<unknown>): AsyncGenerator<string> {
  try {
    for (let next = first; !next.done; next = await rest.next()) yield `${JSON.stringify(next.value)}\n`;
  } catch {}
}

async function answer(chassis: Chassis, feed: Feed, request: FastifyRequest, reply: FastifyReply): Promise<unknown> {
  const { tenant, caller } = request;
  requireCaller(seatOnly, caller.actor);
  const params = parseParams(feed.params, request.body ?? {});
  const context = new OpContext({ chassis, tenant, caller }, await chassis.tenants.get(tenant));
  const ended = new AbortController();
  const items = feed.follow(params, context, ended.signal);
  const end = (): void => {
    chassis.stopping.removeEventListener("abort", end);
    ended.abort();
    items.return(undefined).catch(() => undefined);
  };
  chassis.stopping.addEventListener("abort", end);
  reply.raw.once("close", end);
  if (chassis.stopping.aborted || reply.raw.destroyed) end();
  return reply.type(jsonLinesType).send(Readable.from(lines(await items.next(), items), { highWaterMark: 1 }));
}

export function feedRoutes(scope: FastifyInstance, chassis: Chassis): void {
  setMaxListeners(0, chassis.stopping);
  for (const [name, feed] of Object.entries<Feed>(feeds)) {
    const described = describeJsonLinesOp(name, { ...feed, callers: seatOnly, result: feed.item });
    const schema = { ...described, operationId: `feeds/${name}` };
    scope.post(`/feeds/${name}`, { schema, config: { op: name } }, (request, reply) =>
      answer(chassis, feed, request, reply),
    );
  }
}
