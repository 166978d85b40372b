import type { FastifyInstance } from "fastify";
import * as z from "zod";
import { reply as answering } from "../../commands/decision.js";
import { fallbackCapabilityStack } from "../../commands/grants/capability-call.js";
import { usableGrant } from "../../commands/grants/usable-grant.js";
import { originsOf } from "../../commands/network/origins.js";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import type { Via } from "../../events/grants/requests.js";
import { maskedVariablesOf, pathsOf } from "../../events/names.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import type { State } from "../../projections/state.js";
import { seconds, timestamp } from "../../runtime/shapes.js";
import type { GrantUses } from "../grants/grant-uses.js";
import {
  fail,
  failureSchema,
  presentationErrors,
  type RunTokenRoutes,
  requireRunToken,
} from "../grants/run-token-routes.js";
import { capability, capabilityView } from "./capability-view.js";

const calls = z.object({ calls: z.number() });
const names = z.array(z.string());

const access = z.object({
  principal: z.string(),
  run: z.string(),
  expires_at: timestamp,
  budget: calls,
  spent: calls,
  sandboxes: z.array(
    z.object({ name: z.string(), env: names.describe("The variables that secrets fill"), files: names }),
  ),
  capabilities: z.array(capability.partial({ stack: true })).describe("One with no stack has nothing to answer it"),
  network: z.array(
    z.object({ origin: z.string(), allow: names.optional().describe("Present if the chassis adds a secret") }),
  ),
});
export type Access = z.infer<typeof access>;

const schema = {
  operationId: "access",
  summary: "Say what a run token's grant names, and what is left of it. This costs nothing, and names no secret.",
  security: [{ runToken: [] }],
  response: {
    200: z.object({ ok: z.literal(true), access }),
    default: failureSchema,
  },
};

function accessOf(state: State, grant: RunGrant): Access {
  const catalogue = catalogueOf(state);
  const named = [...new Set(grant.sandboxes.flatMap(({ capabilities }) => capabilities))].sort();
  return {
    principal: grant.principal,
    run: grant.run,
    expires_at: seconds(grant.expiresAt),
    budget: { calls: grant.budget },
    spent: { calls: grant.spent },
    sandboxes: grant.sandboxes.map((sandbox) => ({
      name: sandbox.name,
      env: maskedVariablesOf(sandbox),
      files: pathsOf(sandbox),
    })),
    network: originsOf(state, grant.sandboxes).map(({ origin, injection }) => ({
      origin,
      allow: injection && [...injection.allow],
    })),
    capabilities: named.map((name) => {
      const declared = catalogue.capabilities.get(name);
      return declared
        ? capabilityView(declared)
        : { name, stack: catalogue.stack(fallbackCapabilityStack)?.name, input: {} };
    }),
  };
}

/** It hands nothing over, so it takes a workspace command's token too. */
export function accessRoute(app: FastifyInstance, routes: RunTokenRoutes, uses: GrantUses, via: Via): void {
  const errorHandler = presentationErrors(routes, "a grant could not be described to its work");
  const onRequest = requireRunToken(routes, { via, purposes: ["exec", "handover"] }, "unauthorized");
  app.post("/v1/access", { schema, onRequest, errorHandler }, async (request, reply) => {
    const { requester, presentation } = request.bearer;
    const { ledger } = requester.tenant;
    const found = await ledger.submit(ledger.ownCaller(), (state, context) => {
      const grant = usableGrant(state, context, presentation);
      return answering(grant && accessOf(state, grant));
    });
    reply.header("cache-control", "no-store");
    if (found !== undefined) return { ok: true, access: found };
    // An opening of nothing puts the refusal on the record, and any expiry before it.
    const outcome = await uses.open(requester, presentation, []);
    if (outcome.status !== "denied") return fail(reply, 503, "unavailable");
    return fail(reply.header("txco-rid", outcome.rid ?? request.id), 403, "denied");
  });
}
