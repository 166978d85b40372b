import { capRunner } from "../features/capabilities/parent-handler.js";
import { httpRunner } from "../features/stacks/http-handler.js";
import { workspaceRunner } from "../features/workspaces/handler.js";
import type { OpAnswer, OpCall } from "../rules/index.js";
import { ledgerOpRunner } from "../runtime/ledger-op-handler.js";
import type { RunContext, Runner } from "../runtime/op-handler.js";
import { describeUnknownOp, type OpTable, opKey } from "../stacks/op-options.js";
import { ruleOps } from "./for-rules.js";

export type { RunContext };

/** All that a rule may `EXEC`. Lint checks stacks against this same table. */
export const knownOps: OpTable<Runner> = new Map([
  ...[...ruleOps].map(([name, op]) => [`txco://${name}`, ledgerOpRunner(name, op)] as const),
  ["workspace://", workspaceRunner],
  ["cap://", capRunner],
  ["http://", httpRunner],
  ["https://", httpRunner],
]);

/** Carries out one rule's `EXEC`. An op's failure is data in its answer. */
export async function callRuleOp(run: RunContext, call: OpCall): Promise<OpAnswer> {
  const runner = knownOps.get(opKey(knownOps, call.target) ?? "");
  if (runner !== undefined) return runner.run(run, call);
  return { value: {}, also: { error: { code: "unknown_op", message: describeUnknownOp(call.target) } }, failed: true };
}
