import type { Caller } from "../ledger/batch.js";
import { Refused } from "../ledger/errors.js";
import type { Json, OpAnswer, OpCall, RunResult } from "../rules/index.js";
import type { Chassis } from "./chassis.js";
import { errorCode, invokeOp } from "./op.js";
import { ruleOps } from "./ops/for-rules.js";
import type { Tenant } from "./tenant.js";

/** What the ops of one run of a stack share. None of it can be reached from the envelope. */
export interface RunContext {
  readonly chassis: Chassis;
  readonly tenant: Tenant;
  readonly rid: string;
  /** Aborts when the run is out of time, or the node is stopping. */
  readonly signal: AbortSignal;
}

export function ruleCaller({ rid }: RunContext, call: OpCall): Caller {
  return { rid, actor: { kind: "rule", stack: call.runningStack, rule: call.rule.file } };
}

async function callLedgerOp(run: RunContext, call: OpCall, name: string): Promise<OpAnswer | undefined> {
  const op = ruleOps.get(name);
  if (op === undefined) return undefined;
  const into = `_${name.split("/")[0]}`;
  try {
    const request = { chassis: run.chassis, tenant: run.tenant.name, caller: ruleCaller(run, call) };
    const result = await invokeOp(op, call.params, request);
    // A rule sees just what the API would send.
    const value: Json = JSON.parse(JSON.stringify(result));
    return { into, value };
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    return { into, value: { error: { code: errorCode(name, error), message: error.message } }, failed: true };
  }
}

/** Carries out one rule's `EXEC`. An op's failure is data in its answer. */
export async function callRuleOp(run: RunContext, call: OpCall): Promise<OpAnswer> {
  const [scheme, name = ""] = call.target.split("://");
  const answer = scheme === "txco" ? await callLedgerOp(run, call, name) : undefined;
  const error = { code: "unknown_op", message: `this chassis has no op ${call.target}` };
  return answer ?? { value: {}, also: { error }, failed: true };
}

/** Drives a run to its end. The ops of one scope run concurrently, and none starts once `signal` has aborted. */
export async function driveRun(
  steps: Generator<OpCall[], RunResult, OpAnswer[]>,
  signal: AbortSignal,
  callOp: (call: OpCall) => Promise<OpAnswer>,
): Promise<RunResult> {
  let step = steps.next();
  while (!step.done) {
    signal.throwIfAborted();
    step = steps.next(await Promise.all(step.value.map(callOp)));
  }
  return step.value;
}
