import type { FastifyInstance } from "fastify";
import * as z from "zod";
import type { Via } from "../../events/grants/requests.js";
import { capabilityName } from "../../events/names.js";
import { parseParams } from "../../runtime/op.js";
import { outsideInput } from "../../runtime/outside-input.js";
import { heldAnswer } from "../approvals/held-answer.js";
import { reasonParam } from "../approvals/shown.js";
import {
  fail,
  failWith,
  presentationErrors,
  type RunTokenRoutes,
  requireRunToken,
} from "../grants/run-token-routes.js";
import { answerCall, type CallNeeds } from "./answer.js";

const callParams = z.object({ name: capabilityName });
// A strict object's message would name the other keys, which are the caller's data.
const callBody = z
  .looseObject({ input: outsideInput, reason: reasonParam })
  .refine((body) => Object.keys(body).every((key) => key === "input" || key === "reason"), {
    error: 'the body must be {"input": {…}}',
  });

const error = z.object({
  code: z.string(),
  message: z.string().optional(),
  status: z.number().optional(),
  approval: z.string().optional(),
});
const schema = {
  operationId: "cap",
  summary: "Call a capability with a run token. Once the call is allowed the status is 200, even if its stack fails.",
  security: [{ runToken: [] }],
  params: callParams,
  body: callBody,
  response: {
    200: z.object({ ok: z.boolean(), output: z.unknown().optional(), error: error.optional() }),
    default: z.object({ ok: z.literal(false), error }),
  },
};

/** A call hands nothing over, so every listener takes a workspace command's token too. */
export function capabilityRoute(app: FastifyInstance, routes: RunTokenRoutes, needs: CallNeeds, via: Via): void {
  const errorHandler = presentationErrors(routes, "a capability call could not be answered");
  const onRequest = requireRunToken(routes, { via, purposes: ["exec", "handover"] }, "unauthorized");
  app.post("/v1/cap/:name", { schema, onRequest, errorHandler }, async (request, reply) => {
    const { bearer } = request;
    const name = callParams.safeParse(request.params).data?.name;
    if (name === undefined) return fail(reply, 404, "no_capability");
    const { input, reason } = parseParams(callBody, request.body ?? {});

    const outcome = await answerCall(needs, bearer.requester, bearer.presentation, name, input, reason);
    reply
      .header("txco-rid", (outcome.status === "denied" && outcome.rid) || request.id)
      .header("cache-control", "no-store");
    if (outcome.status === "called") return outcome.answer;
    const held = heldAnswer(outcome);
    if (held !== undefined) return failWith(reply, held);
    if (outcome.reason === "exists") return fail(reply, 404, "no_capability");
    return outcome.reason === "held" ? fail(reply, 409, "held") : fail(reply, 403, "denied");
  });
}
