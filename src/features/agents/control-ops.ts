import * as z from "zod";
import { authorizeControl, claimControl, requestControl } from "../../commands/agents/controls.js";
import { activateSpawn, recordReport, startSpawn, watchedSpawn } from "../../commands/agents/spawns.js";
import { type Decider, isDeclined, isoTime, reply } from "../../commands/decision.js";
import { controlRequest, findings, placement, reportedCause, spawnTerms } from "../../events/agents/controls.js";
import { newName } from "../../events/agents/teams.js";
import { count } from "../../events/fields.js";
import { idOf } from "../../events/names.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import { type Spawn, spawnAt } from "../../projections/agents/spawns.js";
import { defineOp, type OpContext } from "../../runtime/op.js";
import { noParams } from "../../runtime/shapes.js";
import type { RunTokens } from "../grants/run-tokens.js";
import { acting, seatOnly } from "./callers.js";
import { draftSeat } from "./seats.js";
import * as views from "./views.js";

const capability = z
  .string()
  .max(256)
  .transform((text) => new SecretBytes(Buffer.from(text)));

async function changeSpawn(context: OpContext, decide: Decider<Spawn>): Promise<views.SpawnView> {
  const spawn = await context.submit(decide);
  return views.spawnView(context.tenant.ledger.state, spawn);
}

/** A spawn ends its run grant, so the watcher has to show that it holds that grant and does not merely name it. */
async function grantHeld(
  tokens: RunTokens,
  { tenant }: OpContext,
  token: string | undefined,
): Promise<string | undefined> {
  if (token === undefined) return undefined;
  const genuine = await tokens.verify(token);
  if (genuine?.tenant !== tenant) throw new Refused("forbidden", "run_token: it is not a run token of this tenant");
  return genuine.claims.grant;
}

export const controlOps = {
  "agent/spawn": defineOp({
    summary: "Register a worker as provisioning under the calling seat. It issues two seats, and starts nothing.",
    callers: seatOnly,
    params: spawnTerms.extend({ ...acting, agent: newName, capability: z.string().min(32).pipe(capability) }),
    result: views.spawn.extend({ worker_token: z.string(), watcher_token: z.string() }),
    async run({ as, capability, ...terms }, context) {
      const { tenant } = context;
      const [worker, watcher] = [draftSeat(tenant), draftSeat(tenant)];
      const authority = {
        capability: tenant.values.fingerprint(capability),
        worker: worker.issue,
        watcher: watcher.issue,
      };
      return {
        ...(await changeSpawn(context, startSpawn({ terms, as, ...authority }))),
        worker_token: worker.token.reveal().toString(),
        watcher_token: watcher.token.reveal().toString(),
      };
    },
  }),

  "agent/control": defineOp({
    summary: "Submit a control. The only one is lifecycle.despawn, version 1. A rejection is a recorded state.",
    callers: seatOnly,
    params: controlRequest.extend({
      expires_at: z.iso.datetime().transform((time) => isoTime(Date.parse(time))),
      capability: capability.optional(),
    }),
    result: views.control,
    async run({ capability, ...request }, context) {
      const { values } = context.tenant;
      const decided = await context.submit((state, deciding) => {
        const bound = spawnAt(state, request)?.capability;
        const held = bound !== undefined && capability !== undefined && values.matches(capability, bound);
        return requestControl(request, held)(state, deciding);
      });
      return views.controlView(decided);
    },
  }),

  "watcher/ready": defineOp({
    summary: "Record the placement of the watcher's worker, and admit it to work.",
    callers: seatOnly,
    params: z.strictObject({
      placement,
      run_token: z.string().max(4096).optional(),
      renews: z.boolean().default(false),
    }),
    result: views.spawn,
    run: async ({ run_token, ...staged }, context, tokens: RunTokens) =>
      changeSpawn(context, activateSpawn({ ...staged, grant: await grantHeld(tokens, context, run_token) })),
  }),

  "watcher/status": defineOp({
    summary: "Show the watcher's worker.",
    callers: seatOnly,
    params: noParams,
    result: views.spawn,
    run: (_params, context) =>
      changeSpawn(context, (state, { actor }) => {
        const spawn = watchedSpawn(state, actor);
        return isDeclined(spawn) ? spawn : reply(spawn);
      }),
  }),

  "watcher/claim": defineOp({
    summary: "Claim a control for the watcher's worker. Only an expired claim is taken over.",
    callers: seatOnly,
    params: z.strictObject({ control: idOf("ctl"), claim: idOf("clm") }),
    result: views.control,
    run: async ({ control, claim }, context) => views.controlView(await context.submit(claimControl(control, claim))),
  }),

  "watcher/authorize": defineOp({
    summary: "Check a claimed control once more. If it is then applying, the teardown may begin.",
    callers: seatOnly,
    params: findings.extend({ control: idOf("ctl") }),
    result: views.control,
    run: async ({ control, ...found }, context) =>
      views.controlView(await context.submit(authorizeControl(control, found))),
  }),

  "watcher/report": defineOp({
    summary: "Record what became of the watcher's worker. It only records: nothing is signalled because of it.",
    callers: seatOnly,
    params: z.strictObject({
      outcome: z.enum([...reportedCause.options, "survived"]),
      authorization: idOf("eff").optional(),
      exit_code: count.max(255).optional(),
    }),
    result: views.spawn,
    run: (report, context) => changeSpawn(context, recordReport(report)),
  }),
};
