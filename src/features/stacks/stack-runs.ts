import { v7 as uuidV7 } from "uuid";
import { refuseIfSuspended } from "../../commands/authority.js";
import { type Decider, reply } from "../../commands/decision.js";
import { isGrantStack } from "../../commands/grants/grant-rules.js";
import { type Catalogue, catalogueOf } from "../../commands/stacks/catalogue.js";
import type { RunOutcome, RunSource } from "../../events/stacks/runs.js";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import { bootStack, type JsonObject, type RunOptions, runStack } from "../../rules/index.js";
import { driveRun } from "../../runtime/drive-run.js";
import type { Tenant } from "../../runtime/tenant.js";
import { withinTime } from "../../runtime/time-limit.js";
import { callRuleOp, type RunContext } from "../../server/rule-ops.js";
import type { Presenter } from "../grants/grant-uses.js";
import { RunRecord } from "./run-record.js";

/** Room for the longest workspace command, and the rules around it. */
export const runMsMax = 15 * 60_000;

export interface RunPlan {
  /** The run keeps these versions, whatever is applied meanwhile. */
  readonly catalogue: Catalogue;
  readonly src: RunSource;
  readonly stack: string;
  readonly scope?: number | undefined;
  readonly envelope: JsonObject;
  readonly timeoutMs: number;
  /** The token that came with a web request, for `cap://`. No rule can see it. */
  readonly runToken?: SecretBytes | undefined;
}

export type RunEnd =
  | { readonly outcome: "done"; readonly envelope: JsonObject; readonly lastStack: string | undefined }
  | { readonly outcome: Exclude<RunOutcome, "done">; readonly message: string };

/** The stacks that a run beginning now would use. A suspended tenant runs none. */
export const stacksToRun: Decider<Catalogue> = (state) => refuseIfSuspended(state) ?? reply(catalogueOf(state));

/** Only the chassis starts these. A run that could enter `_grant` could write its journal with no request behind it. */
export function isChassisStack(name: string): boolean {
  return name === bootStack || isGrantStack(name);
}

/** Does `work` in one of the tenant's places for runs, or refuses at once. */
export async function admitted<Result>(tenant: Tenant, holder: string, work: () => Promise<Result>): Promise<Result> {
  const leave = tenant.runs.enter(holder);
  if (leave === undefined) throw new Refused("unavailable", "too many runs are in progress; try again shortly");
  return work().finally(leave);
}

/** Runs a stack to its end, on the record. It rejects only when the chassis itself fails. */
export async function runPlan(presenter: Presenter, plan: RunPlan): Promise<RunEnd> {
  const { chassis, tenant, caller } = presenter;
  const { stack, src, catalogue, runToken, timeoutMs } = plan;
  const record = new RunRecord(presenter, { stack, src, deployment: catalogue.position });
  let end: RunEnd = { outcome: "error", message: "the chassis failed" };
  try {
    const context = { chassis, tenant, rid: caller.rid, signal: chassis.stopping, runToken };
    const ended = await withinTime(context, timeoutMs, (signal) => drive({ ...context, signal }, plan, record));
    end = ended ?? cutShort(chassis.stopping.aborted, timeoutMs);
    return end;
  } finally {
    await record.end(end.outcome, end.outcome === "done" ? undefined : end.message);
  }
}

function cutShort(stopping: boolean, timeoutMs: number): RunEnd {
  if (stopping) return { outcome: "stopped", message: "the node was shutting down" };
  return { outcome: "timeout", message: `the run took over ${timeoutMs} ms` };
}

/** Undefined if the signal cut the run short. */
async function drive(context: RunContext, plan: RunPlan, record: RunRecord): Promise<RunEnd | undefined> {
  const { catalogue, stack, scope = 0, envelope } = plan;
  const stacks: RunOptions["stacks"] = (name) =>
    isChassisStack(name) && !(name === bootStack && stack === bootStack) ? undefined : catalogue.stack(name);
  let lastStack: string | undefined;
  const onRule: RunOptions["onRule"] = (rule, target, error) => {
    lastStack = rule.stack;
    record.ruleFinished(rule, target, error);
  };

  const steps = runStack({ stacks, stack, scope, envelope, now: context.chassis.clock, uuid: uuidV7, onRule });
  const result = await driveRun(steps, context.signal, async (calls) => {
    await record.opsStarting(calls);
    context.signal.throwIfAborted();
    return Promise.all(calls.map((call) => callRuleOp(context, call)));
  });
  if (result === undefined) return undefined;
  const { failure } = result;
  if (failure === undefined) return { outcome: "done", envelope: result.envelope, lastStack };
  const place = failure.rule ? `${failure.rule.stack}/${failure.rule.file}: ` : "";
  return { outcome: failure.kind, message: place + failure.message };
}
