import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { Logger } from "pino";
import { describeJsonLinesOp, jsonLinesType } from "../../runtime/http-ops.js";
import { type AnyOp, asRefused, invokeOp } from "../../runtime/op.js";
import { perTenant } from "../../runtime/tenant.js";
import type { Tenants } from "../../runtime/tenants.js";
import { seatOnly } from "./callers.js";
import { type Subscription, subscriptions } from "./subscriptions.js";
import { TeamNews } from "./team-news.js";

interface SubscriptionNeeds {
  readonly tenants: Tenants;
  readonly stopping: AbortSignal;
  readonly log: Logger;
}

/** A failure after the first line only ends the answer. The caller asks again, and is then told the cause. */
async function* lines(
  first: IteratorResult<unknown>,
  rest: AsyncGenerator<unknown>,
  failed: (error: unknown) => void,
): AsyncGenerator<string> {
  try {
    for (let next = first; !next.done; next = await rest.next()) yield `${JSON.stringify(next.value)}\n`;
  } catch (error) {
    failed(error);
  }
}

export function subscriptionRoutes(scope: FastifyInstance, { tenants, stopping, log }: SubscriptionNeeds): void {
  const newsOf = perTenant(({ ledger }) => new TeamNews(ledger));

  async function answer(
    name: string,
    subscription: Subscription,
    request: FastifyRequest,
    reply: FastifyReply,
  ): Promise<unknown> {
    const failed = (error: unknown): void => {
      const refused = asRefused(error);
      if (refused === undefined) log.error({ rid: request.id, err: error }, "a subscription failed unexpectedly");
      else log.info({ rid: request.id, code: refused.code, cause: refused.message }, "a subscription was ended");
    };
    const ended = new AbortController();
    const follow: AnyOp<undefined, { items: AsyncGenerator<unknown> }> = {
      ...subscription,
      callers: seatOnly,
      result: subscription.item,
      run: async (params, context) => ({
        items: subscription.follow(params, context, ended.signal, newsOf(context.tenant)),
      }),
    };
    const { items } = await invokeOp(tenants, name, follow, request.body ?? {}, request);

    const end = (): void => {
      stopping.removeEventListener("abort", end);
      ended.abort();
      items.return(undefined).catch(failed);
    };
    stopping.addEventListener("abort", end);
    reply.raw.once("close", end);
    if (stopping.aborted || reply.raw.destroyed) end();
    const body = Readable.from(lines(await items.next(), items, failed), { highWaterMark: 1 });
    return reply.type(jsonLinesType).send(body);
  }

  // Clients rely on this path, though it has nothing to do with the feeds of TENANT.yaml.
  for (const [name, subscription] of Object.entries<Subscription>(subscriptions)) {
    const described = describeJsonLinesOp(name, { ...subscription, callers: seatOnly, result: subscription.item });
    const schema = { ...described, operationId: `feeds/${name}` };
    scope.post(`/feeds/${name}`, { schema, config: { op: name } }, (request, reply) =>
      answer(name, subscription, request, reply),
    );
  }
}
