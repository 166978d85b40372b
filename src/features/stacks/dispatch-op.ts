import * as z from "zod";
import { authorize } from "../../commands/authority.js";
import { owningStack, stackName } from "../../events/names.js";
import { Refused } from "../../ledger/errors.js";
import { withoutReservedFields } from "../../rules/index.js";
import { defineOp } from "../../runtime/op.js";
import { outsideInput } from "../../runtime/outside-input.js";
import { isChassisStack, runMsMax, type StackRuns, stacksToRun } from "./stack-runs.js";

export const dispatchOps = {
  "stack/dispatch": defineOp({
    summary: "Run a stack on `input`, and answer the final envelope. A stack credential runs only its own stack.",
    callers: ["admin", "operator", "stack"],
    params: z.strictObject({ stack: stackName.optional(), input: outsideInput }),
    result: z.record(z.string(), z.unknown()),
    async run(params, context, runs: StackRuns) {
      const { actor, rid } = context.caller;
      const stack = params.stack ?? context.stack;
      const catalogue = await context.submit(
        (state, deciding) =>
          authorize(state, actor, { verb: "dispatch", stack }, deciding.now) ?? stacksToRun(state, deciding),
      );
      if (isChassisStack(stack)) throw new Refused("invalid_arg", `only the chassis runs ${owningStack(stack)}`);

      if (catalogue.stack(stack) === undefined) {
        throw new Refused("not_found", `no stack ${stack} is in effect; see: txco stack list`);
      }
      const envelope = { ...withoutReservedFields(params.input), _txc: { src: "dispatch", rid } };
      const end = await runs.admitted(context.tenant, actor.id ?? actor.kind, () =>
        runs.run(context, { catalogue, src: "dispatch", stack, envelope, timeoutMs: runMsMax }),
      );
      if (end.outcome === "done") return end.envelope;
      throw new Refused(
        end.outcome === "stopped" ? "unavailable" : "run_failed",
        `${end.message}; see: txco trace ${rid}`,
      );
    },
  }),
};
