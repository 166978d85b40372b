import * as z from "zod";
import { refuse } from "../../commands/decision.js";
import { choosePrincipal } from "../../commands/grants/choices.js";
import { withinLiveGrants } from "../../commands/grants/live-grants-limit.js";
import { mintRunGrant, renewRunGrant } from "../../commands/grants/mint.js";
import { withDefaults } from "../../commands/grants/mint-defaults.js";
import {
  closeRunGrant,
  getRunGrant,
  issueToken,
  listRunGrants,
  revokeRunGrant,
} from "../../commands/grants/run-grants.js";
import { isSignedIn } from "../../commands/identity/identities.js";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import { approvalReason } from "../../events/approvals.js";
import { closeReason, idempotencyKey, sandboxesPerGrantMax } from "../../events/grants/grants.js";
import { idOf, nodeClass, principalName, runName, sandboxName, secretName, workspaceName } from "../../events/names.js";
import { Refused } from "../../ledger/errors.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import {
  defineOp,
  type OpContext,
  parseParams,
  signedIn,
  stackCallers,
  stackReaders,
  tenantAdmins,
} from "../../runtime/op.js";
import type { Settings } from "../../runtime/settings.js";
import { list, listOf, oneOrMore, positiveWhole } from "../../runtime/shapes.js";
import { reasonParam, sealReason } from "../approvals/shown.js";
import { contain } from "./bulk-revocations.js";
import { runGrant, runGrantView } from "./run-grant-view.js";
import { signIssued } from "./run-tokens.js";

const minters = [...stackCallers, "runner" as const, ...signedIn];
const byId = z.strictObject({ id: z.string({ error: "is required: a run grant's id" }).min(1).max(64) });
const keyHeader = z.object({ "Idempotency-Key": idempotencyKey.optional() });

const mintParams = z.strictObject({
  principal: principalName,
  run: z.string({ error: "is required: the name of the work" }).trim().pipe(runName),
  allow: oneOrMore(sandboxName, sandboxesPerGrantMax),
  workspace: workspaceName.optional(),
  node_class: nodeClass.optional(),
  isolated: z.boolean().optional().describe("Records the caller's claim that the work runs isolated"),
  ttl: positiveWhole.optional(),
  budget: positiveWhole.optional(),
  generation: positiveWhole.optional(),
  parent: idOf("rgr").optional(),
  run_generated: z.boolean().optional().describe("The run's name was made up, so an approval is not bound to it"),
  reason: reasonParam,
  break_glass: approvalReason
    .refine((reason) => reason.trim() !== "", "must give a reason")
    .optional()
    .describe("Start with no approval, for this reason. The policy must name the caller under break_glass"),
  opens: z
    .array(sandboxName)
    .max(sandboxesPerGrantMax)
    .optional()
    .describe("The sandboxes to be opened at once, which the default budget then covers"),
});

export type MintLimits = Pick<Settings, `runGrant${"Ttl" | "Budget"}${"Default" | "Max"}` | "liveGrantsMax">;

function mint(
  { generation, isolated, run_generated, reason, break_glass, ...params }: z.infer<typeof mintParams>,
  context: OpContext,
  limits: MintLimits,
): Promise<RunGrant> {
  if ((params.ttl ?? 0) > limits.runGrantTtlMax) {
    throw new Refused("invalid_arg", `ttl: must be at most ${limits.runGrantTtlMax} (--run-grant-ttl-max)`);
  }
  if ((params.budget ?? 0) > limits.runGrantBudgetMax) {
    throw new Refused("invalid_arg", `budget: must be at most ${limits.runGrantBudgetMax} (--run-grant-budget-max)`);
  }
  const idempotency_key = parseParams(keyHeader, { "Idempotency-Key": context.idempotencyKey })["Idempotency-Key"];
  const { actor } = context.caller;
  const named = isSignedIn(actor) ? actor.stack : context.stack;
  const defaults = {
    ttl: limits.runGrantTtlDefault,
    budget: limits.runGrantBudgetDefault,
    budgetMax: limits.runGrantBudgetMax,
  };
  const sealed = sealReason(context.tenant, break_glass ?? reason);
  const claimed = { run_generated: run_generated || undefined, break_glass: break_glass !== undefined || undefined };
  return context.submit((state, deciding) => {
    // A person or workload need not know which stack declares the principal.
    const stack = named ?? catalogueOf(state).access.principals.get(params.principal)?.stack;
    if (stack === undefined)
      return refuse("no_stack", `no ACCESS.yaml declares ${params.principal}; name its stack with --stack or ?stack=`);
    const asked = {
      stack,
      ...params,
      ...claimed,
      isolated: isolated || undefined,
      asked_generation: generation,
      idempotency_key,
    };
    const minting = mintRunGrant(withDefaults(state, actor, deciding.now, asked, defaults), sealed?.ref);
    return withinLiveGrants(limits.liveGrantsMax, minting)(state, deciding);
  }, sealed && [sealed]);
}

export const delegateOps = {
  "delegate/mint": defineOp({
    summary: "Let one piece of work open these sandboxes for a short time. It takes an Idempotency-Key header.",
    callers: minters,
    params: mintParams,
    result: runGrant,
    run: async (params, context, limits: MintLimits) =>
      runGrantView(context.tenant.name, await mint(params, context, limits)),
  }),

  "delegate/choose": defineOp({
    summary: "Name the one principal, and its stack, that fits the caller and these sandboxes.",
    callers: minters.filter((caller) => caller !== "rule"),
    params: mintParams.pick({ allow: true }).extend({ principal: principalName.optional() }),
    result: z.object({ stack: z.string(), principal: z.string() }),
    run: ({ allow, principal }, context) => context.submit(choosePrincipal(allow, principal)),
  }),

  "delegate/renew": defineOp({
    summary: "Mint a live run grant's next generation, with what is left of its budget.",
    callers: minters,
    params: byId,
    result: runGrant,
    run: async ({ id }, context) => runGrantView(context.tenant.name, await context.submitAsStack(renewRunGrant(id))),
  }),

  "delegate/get": defineOp({
    summary: "Show one run grant with its spending and its state.",
    callers: [...stackReaders, ...signedIn],
    params: byId,
    result: runGrant,
    run: async ({ id }, context) => runGrantView(context.tenant.name, await context.submitAsStack(getRunGrant(id))),
  }),

  "delegate/close": defineOp({
    summary: "End a run grant, and all narrowed from it, because the work is over.",
    callers: minters,
    params: byId.extend({ reason: closeReason.nullish() }),
    result: runGrant.extend({ closed: z.boolean() }),
    async run({ id, reason }, context) {
      const { grant, changed } = await context.submitAsStack(closeRunGrant(id, reason || "done"));
      return { ...runGrantView(context.tenant.name, grant), closed: changed };
    },
  }),

  "delegate/revoke": defineOp({
    summary: "Revoke a run grant, and all narrowed from it.",
    callers: stackCallers,
    params: byId,
    result: runGrant.extend({ revoked: z.boolean() }),
    async run({ id }, context) {
      const { grant, changed } = await context.submitAsStack(revokeRunGrant(id));
      return { ...runGrantView(context.tenant.name, grant), revoked: changed };
    },
  }),

  "delegate/list": defineOp({
    summary: "List run grants a page at a time, newest first. Pass `next` as `after` until there is none.",
    callers: stackReaders,
    params: z.strictObject({ live: z.boolean().default(false), after: z.string().max(128).optional() }),
    result: listOf(runGrant).extend({ next: z.string().optional() }),
    async run({ live, after }, context) {
      const { grants, next } = await context.submit(listRunGrants(context.caller.actor.stack, live, after));
      return { ...list(grants.map((grant) => runGrantView(context.tenant.name, grant))), next };
    },
  }),

  "delegate/contain": defineOp({
    summary:
      "Revoke every live run grant of a principal, that names a secret, or that a credential minted or holds a token for.",
    callers: tenantAdmins,
    params: z
      .strictObject({ principal: principalName, secret: secretName, credential: idOf("tok") })
      .partial()
      .refine((suspect) => Object.keys(suspect).length === 1, {
        error: "give one of principal, secret and credential",
      }),
    result: listOf(runGrant),
    run: async (suspect, context) => list(await contain(context, suspect)),
  }),
};

/** It has a route of its own and is in no table of ops, so that no rule can ever hold a token. */
export const handOverOp = defineOp({
  summary: "Sign a token for a live run grant, for work that the caller starts.",
  callers: [...tenantAdmins, "stack", "runner", ...signedIn],
  params: z.object({ id: z.string().max(64) }),
  result: z.object({ token: z.string() }),
  async run({ id }, context) {
    const issued = await context.submitAsStack(issueToken(id, "handover"));
    return { token: (await signIssued(context.tenant, issued)).token.reveal().toString() };
  },
});
