import type { Actor } from "../events/fields.js";
import type { SecretBytes } from "../keys/secret-bytes.js";
import type { Caller } from "../ledger/batch.js";
import type { OpAnswer, OpCall } from "../rules/index.js";
import { describeUnknownOp, type OpTable, opKey } from "../stacks/op-options.js";
import type { Tenant } from "./tenant.js";

/** What the ops of one run of a stack share. None of it can be reached from the envelope. */
export interface RunContext {
  readonly tenant: Tenant;
  readonly rid: string;
  /** Aborts when the run is out of time, or the node is stopping. */
  readonly signal: AbortSignal;
  /** Files that an operator applied have had a say in this run, so it must not reach out of its tenant. */
  readonly byOperator: boolean;
  /** The token that came with the web request that began this run, for `cap://`. */
  readonly runToken?: SecretBytes | undefined;
  /** In a run of `_grant`: whose request it is. */
  readonly judging?: Actor["judging"];
}

/** Carries out a rule's `EXEC`. Every foreseen failure, bad params included, is data in the answer. */
export type OpHandler = (run: RunContext, call: OpCall) => Promise<OpAnswer>;

export function ruleCaller({ rid, judging }: RunContext, call: OpCall): Caller {
  return { rid, actor: { kind: "rule", stack: call.runningStack, rule: call.rule.file, ...(judging && { judging }) } };
}

/** Passes each call to the handler of its target, or of its scheme. */
export function dispatching(handlers: OpTable<OpHandler>): OpHandler {
  return async (run, call) => {
    const handler = handlers.get(opKey(handlers, call.target) ?? "");
    if (handler !== undefined) return handler(run, call);
    return {
      value: {},
      also: { error: { code: "unknown_op", message: describeUnknownOp(call.target) } },
      failed: true,
    };
  };
}
