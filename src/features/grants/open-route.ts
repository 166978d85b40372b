import type { FastifyInstance, FastifyReply } from "fastify";
import * as z from "zod";
import type { Denied } from "../../commands/grants/grant-use.js";
import { sandboxesPerGrantMax } from "../../events/grants/grants.js";
import { type RefusalReason, variablesPerOpeningMax } from "../../events/grants/requests.js";
import { sandboxName } from "../../events/names.js";
import { parseParams } from "../../runtime/op.js";
import { VariableError } from "../../system/exact-spawn.js";
import { heldAnswer } from "../approvals/held-answer.js";
import { reasonParam } from "../approvals/shown.js";
import type { GrantUses } from "./grant-uses.js";
import { type Released, revealed } from "./released.js";
import {
  type Entrance,
  fail,
  failWith,
  presentationErrors,
  type RunTokenRoutes,
  requireRunToken,
} from "./run-token-routes.js";

const openBodyBytesMax = 16 * 1024;

const openBody = z.strictObject({
  reason: reasonParam,
  sandboxes: z
    .array(sandboxName, { error: "must be a list of sandbox names" })
    .min(1, { error: "must name at least one sandbox" })
    .transform((names) => [...new Set(names)])
    .refine((names) => names.length <= sandboxesPerGrantMax, { error: `must name at most ${sandboxesPerGrantMax}` }),
});

const schema = {
  operationId: "open",
  summary: "Open sandboxes with a run token. Each value is in base64. A refusal never says why; the trace does.",
  security: [{ runToken: [] }],
  body: openBody,
  response: {
    200: z.object({
      ok: z.literal(true),
      env: z.record(z.string(), z.string()),
      plain: z.array(z.string()).optional().describe("The variables that hold no secret, and need no masking"),
      files: z.record(z.string(), z.string()).optional().describe("By path, as the sandbox declares it"),
      dotenv: z.array(z.string()).optional().describe("Those of the files that only repeat variables"),
      expiring: z.array(z.string()).optional().describe("Those of the files to open again after a renewal"),
    }),
    default: z.object({
      ok: z.literal(false),
      error: z.object({ code: z.string(), message: z.string().optional(), approval: z.string().optional() }),
    }),
  },
};

/** The refusals that are the caller's own mistake, and so may be explained. */
const mistakes: Partial<Record<RefusalReason, string>> = {
  variable_conflict: "two of these sandboxes set the same variable; open them for separate programs",
  file_conflict: "two of these sandboxes need the same path; open them for separate programs",
  too_many_variables: `these sandboxes fill more than ${variablesPerOpeningMax} variables and files with secrets; open fewer at once`,
};

function deny(reply: FastifyReply, denied: Denied): object {
  const { reason, sandbox, rid = reply.request.id } = denied;
  reply.header("txco-rid", rid);
  if (sandbox !== undefined) reply.header("txco-sandbox", sandbox);
  const held = heldAnswer(denied);
  if (held !== undefined) return failWith(reply, held);
  const mistake = mistakes[reason];
  return mistake === undefined ? fail(reply, 403, "refused") : fail(reply, 400, "bad_request", mistake);
}

function inBase64(entries: readonly (readonly [string, Buffer])[]): Record<string, string> {
  return Object.fromEntries(entries.map(([name, bytes]) => [name, bytes.toString("base64")]));
}

function answerOf({ env, values, files, dotenv, expiring }: Released): object {
  return {
    ok: true,
    env: inBase64([...revealed(env), ...values]),
    ...(values.size > 0 && { plain: [...values.keys()] }),
    ...(files.size + dotenv.size > 0 && { files: inBase64(revealed([...files, ...dotenv])) }),
    ...(dotenv.size > 0 && { dotenv: [...dotenv.keys()] }),
    ...(expiring.length > 0 && { expiring }),
  };
}

export function openRoute(app: FastifyInstance, routes: RunTokenRoutes, uses: GrantUses, entrance: Entrance): void {
  const errorHandler = presentationErrors(routes, "an opening could not be decided");
  const onRequest = requireRunToken(routes, entrance, "refused");

  app.post("/v1/open", { schema, onRequest, errorHandler, bodyLimit: openBodyBytesMax }, async (request, reply) => {
    const { sandboxes, reason } = parseParams(openBody, request.body);
    const { bearer } = request;

    try {
      const outcome = await uses.open(bearer.requester, bearer.presentation, sandboxes, reason);
      if (outcome.status === "denied") return deny(reply, outcome);
      reply.header("txco-rid", request.id).header("cache-control", "no-store");
      return answerOf(outcome);
    } catch (error) {
      if (error instanceof VariableError) return fail(reply, 422, "bad_value", error.message);
      throw error;
    }
  });
}
