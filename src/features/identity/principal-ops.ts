import * as z from "zod";
import { reply } from "../../commands/decision.js";
import { createPrincipal, setDisabled } from "../../commands/identity/principals.js";
import { owningStack, principalName } from "../../events/names.js";
import type { Principal } from "../../projections/identity/principals.js";
import { rows } from "../../projections/table.js";
import { defineOp, stackCallers, stackReaders } from "../../runtime/op.js";
import { list, listOf, noParams, seconds, timestamp } from "../../runtime/shapes.js";

export const status = z.enum(["active", "disabled"]);

export function statusOf({ disabled }: Principal): z.infer<typeof status> {
  return disabled ? "disabled" : "active";
}

const principal = z.object({ principal: z.string(), status, created_by: z.string(), created_at: timestamp });

function view(row: Principal): z.infer<typeof principal> {
  return { principal: row.name, status: statusOf(row), created_by: row.stack, created_at: seconds(row.createdAt) };
}

export const principalOps = {
  "principal/create": defineOp({
    summary: "Make a principal that the calling stack manages for good. Safe to retry.",
    callers: stackCallers,
    params: z.strictObject({ principal: principalName }),
    result: z.object({ principal: z.string(), created_by: z.string(), created: z.boolean() }),
    async run(params, context) {
      const { principal: row, created } = await context.submit(createPrincipal(context.stack, params.principal));
      return { principal: row.name, created_by: row.stack, created };
    },
  }),

  "principal/disable": defineOp({
    summary: "Disable a principal, which holds nothing meanwhile, or enable it again with `disabled: false`.",
    callers: stackCallers,
    params: z.strictObject({ principal: principalName, disabled: z.boolean().default(true) }),
    result: principal,
    run: async (params, context) =>
      view(await context.submit(setDisabled(context.stack, params.principal, params.disabled))),
  }),

  "principal/list": defineOp({
    summary: "List the principals that the named stack manages, or all of them.",
    callers: stackReaders,
    params: noParams,
    result: listOf(principal),
    async run(_params, context) {
      const { actor } = context.caller;
      const all = await context.submit((state) => reply(rows(state.principals)));
      return list(all.filter(({ stack }) => stack === owningStack(actor.stack ?? stack)).map(view));
    },
  }),
};
