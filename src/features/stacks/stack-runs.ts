import { v7 as uuidV7 } from "uuid";
import { refuseIfSuspended } from "../../commands/authority.js";
import { type Decider, reply } from "../../commands/decision.js";
import { isGrantStack } from "../../commands/grants/grant-rules.js";
import { type Catalogue, catalogueOf } from "../../commands/stacks/catalogue.js";
import { appStack, tenantStackName } from "../../events/names.js";
import type { RunOutcome, RunSource } from "../../events/stacks/runs.js";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import { bootStack, type JsonObject, type RunOptions, runStack } from "../../rules/index.js";
import { Admission, type AdmissionLimits } from "../../runtime/admission.js";
import { driveRun } from "../../runtime/drive-run.js";
import type { Requester } from "../../runtime/op.js";
import type { OpHandler, RunContext } from "../../runtime/op-handler.js";
import { perTenant, type Tenant } from "../../runtime/tenant.js";
import { withinTime } from "../../runtime/time-limit.js";
import { RunRecord } from "./run-record.js";
import { WebAllowance } from "./web/allowance.js";

/** Room for the longest workspace command, and the rules around it. */
export const runMsMax = 15 * 60_000;
/** The runs of one tenant, but for those of `_grant`. The web inlet has a share, and so has each credential and run grant. */
export const stackRunLimits: AdmissionLimits = { totalMax: 1024, shareMax: 256 };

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
  /** If given, the run stays in its first stack, and is refused with this when it tries to leave. */
  readonly confined?: Refused | undefined;
}

export type RunEnd =
  | { readonly outcome: "done"; readonly envelope: JsonObject; readonly lastStack: string | undefined }
  | { readonly outcome: Exclude<RunOutcome, "done">; readonly message: string };

interface StackRunOptions {
  readonly callOp: OpHandler;
  readonly stopping: AbortSignal;
  /** How many web runs of one tenant are recorded in an hour. */
  readonly webTraceMax: number;
}

/** The stacks that a run beginning now would use. A suspended tenant runs none. */
export const stacksToRun: Decider<Catalogue> = (state) => refuseIfSuspended(state) ?? reply(catalogueOf(state));

/** Only the chassis starts these. A run that could enter `_grant` could write its journal with no request behind it. */
export function isChassisStack(name: string): boolean {
  return name === bootStack || name === tenantStackName || isGrantStack(name);
}

/** Runs stacks on this node: for a dispatch, a web request or a capability call. */
export class StackRuns {
  readonly admissionOf = perTenant(() => new Admission(stackRunLimits));
  readonly #webAllowanceOf = perTenant(({ clock }) => new WebAllowance(clock, this.#options.webTraceMax));
  readonly #options: StackRunOptions;

  constructor(options: StackRunOptions) {
    this.#options = options;
  }

  /** Does `work` in one of the tenant's places for runs, or refuses at once. */
  async admitted<Result>(tenant: Tenant, holder: string, work: () => Promise<Result>): Promise<Result> {
    const leave = this.admissionOf(tenant).enter(holder);
    if (leave === undefined) throw new Refused("unavailable", "too many runs are in progress; try again shortly");
    return work().finally(leave);
  }

  /** Runs a stack to its end, on the record. It rejects when the caller's authority ends, or the chassis fails. */
  async run(requester: Requester, plan: RunPlan): Promise<RunEnd> {
    const { tenant, caller } = requester;
    const { stack, src, catalogue, runToken, timeoutMs } = plan;
    const { stopping } = this.#options;
    const allowance = src === "http" ? this.#webAllowanceOf(tenant) : undefined;
    const record = new RunRecord(requester, { stack, src, deployment: catalogue.position }, allowance);
    let end: RunEnd = { outcome: "error", message: "the chassis failed" };
    try {
      const ended = await withinTime(stopping, timeoutMs, (signal) =>
        this.#drive({ tenant, rid: caller.rid, signal, runToken }, plan, record),
      );
      end = ended ?? cutShort(stopping.aborted, timeoutMs);
      return end;
    } catch (error) {
      const lostAuthority = error instanceof Refused && (error.code === "unauthorized" || error.code === "no_tenant");
      if (lostAuthority) end = { outcome: "stopped", message: error.message };
      throw error;
    } finally {
      await record.end(end.outcome, end.outcome === "done" ? undefined : end.message);
    }
  }

  /** Undefined if the signal cut the run short. */
  async #drive(context: Omit<RunContext, "byOperator">, plan: RunPlan, record: RunRecord): Promise<RunEnd | undefined> {
    const { catalogue, stack, scope = 0, envelope, confined } = plan;
    // It is never cleared, since an operator's rule can choose the envelope that later rules read, and where they start.
    let byOperator = false;
    const stacks: RunOptions["stacks"] = (name) => {
      const reentersBoot = name === bootStack && stack === bootStack && !byOperator;
      const found = isChassisStack(name) && !reentersBoot ? undefined : catalogue.stack(name);
      if (confined !== undefined && found !== undefined && name !== stack) throw confined;
      // A channel's commands get the variables of its app stack's sandboxes.
      if (found?.byOperator || (found && catalogue.stack(appStack(name))?.byOperator)) byOperator = true;
      return found;
    };
    let lastStack: string | undefined;
    const onRule: RunOptions["onRule"] = (rule, target, error) => {
      lastStack = rule.stack;
      record.ruleFinished(rule, target, error);
    };
    const steps = runStack({ stacks, stack, scope, envelope, now: context.tenant.clock, uuid: uuidV7, onRule });
    const result = await driveRun(steps, context.signal, async (calls) => {
      await record.opsStarting(calls);
      context.signal.throwIfAborted();
      return Promise.all(calls.map((call) => this.#options.callOp({ ...context, byOperator }, call)));
    });
    if (result === undefined) return undefined;
    const { failure } = result;
    if (failure === undefined) return { outcome: "done", envelope: result.envelope, lastStack };
    const place = failure.rule ? `${failure.rule.stack}/${failure.rule.file}: ` : "";
    return { outcome: failure.kind, message: place + failure.message };
  }
}

function cutShort(stopping: boolean, timeoutMs: number): RunEnd {
  if (stopping) return { outcome: "stopped", message: "the node was shutting down" };
  return { outcome: "timeout", message: `the run took over ${timeoutMs} ms` };
}
