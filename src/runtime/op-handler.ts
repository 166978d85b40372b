import type { z } from "zod";
import type { SecretBytes } from "../keys/secret-bytes.js";
import type { Caller } from "../ledger/batch.js";
import type { OpAnswer, OpCall } from "../rules/index.js";
import type { Chassis } from "./chassis.js";
import type { Tenant } from "./tenant.js";

/** What the ops of one run of a stack share. None of it can be reached from the envelope. */
export interface RunContext {
  readonly chassis: Chassis;
  readonly tenant: Tenant;
  readonly rid: string;
  /** Aborts when the run is out of time, or the node is stopping. */
  readonly signal: AbortSignal;
  /** The token that came with the web request that began this run, for `cap://`. */
  readonly runToken?: SecretBytes | undefined;
}

/** Carries out one kind of `EXEC`. */
export interface Runner {
  /** The `WITH` clause without `into`, `redact` and `omit`. Lint takes the op's options from it. */
  readonly params: z.ZodType;
  /** Every foreseen failure, bad params included, is data in the answer. */
  run(run: RunContext, call: OpCall): Promise<OpAnswer>;
}

export function ruleCaller({ rid }: RunContext, call: OpCall): Caller {
  return { rid, actor: { kind: "rule", stack: call.runningStack, rule: call.rule.file } };
}
