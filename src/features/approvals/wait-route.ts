import type { FastifyInstance } from "fastify";
import * as z from "zod";
import { approvalForWork } from "../../commands/approvals/reading.js";
import { approvalState } from "../../events/approvals.js";
import type { Via } from "../../events/grants/requests.js";
import { parseParams } from "../../runtime/op.js";
import {
  fail,
  failureSchema,
  presentationErrors,
  type RunTokenRoutes,
  requireRunToken,
} from "../grants/run-token-routes.js";
import { type ApprovalWaiters, waitParams } from "./waiters.js";

const schema = {
  operationId: "waitForApproval",
  summary:
    "Wait, with a run token, until an approval that holds back this work is no longer pending. It costs nothing.",
  security: [{ runToken: [] }],
  body: waitParams,
  response: {
    200: z.object({ ok: z.literal(true), id: z.string(), state: approvalState }),
    default: failureSchema,
  },
};

/** It hands nothing over, so it takes a workspace command's token too. */
export function approvalWaitRoute(
  app: FastifyInstance,
  routes: RunTokenRoutes,
  waiters: ApprovalWaiters,
  via: Via,
): void {
  const errorHandler = presentationErrors(routes, "a wait for an approval could not be answered");
  const onRequest = requireRunToken(routes, { via, purposes: ["exec", "handover"] }, "refused");
  app.post("/v1/approval/wait", { schema, onRequest, errorHandler }, async (request, reply) => {
    const params = parseParams(waitParams, request.body);
    const { bearer } = request;
    const { tenant } = bearer.requester;
    const status = await waiters.wait(tenant, bearer.presentation.grant, params, () =>
      tenant.ledger.submit(tenant.ledger.ownCaller(), approvalForWork(bearer.presentation, params.id)),
    );
    reply.header("cache-control", "no-store");
    return status === undefined ? fail(reply, 403, "refused") : { ok: true, id: params.id, state: status.state };
  });
}
