import { accept } from "../../commands/decision.js";
import type { EventData, NewEvent } from "../../events/index.js";
import { shortened } from "../../events/shortened.js";
import { type FiredRule, type RunOutcome, recordedRulesMax, runTextBytesMax } from "../../events/stacks/runs.js";
import type { Caller } from "../../ledger/batch.js";
import type { OpCall, RuleRef } from "../../rules/index.js";
import type { Tenant } from "../../runtime/tenant.js";
import type { Presenter } from "../grants/grant-uses.js";

/** These write events of their own, so leaving their run out would save little and hide who started it. */
const alwaysRecordedOps = /^(workspace:\/\/|txco:\/\/delegate\/mint$)/;

type Start = EventData<"StackRunStarted">;

/** An op's address without its credentials, query or fragment. */
function shownOp(target: string): string {
  const bare = target.replace(/^([^/]*\/\/)[^/]*@/, "$1").replace(/[?#].*/s, "");
  return shortened(bare, runTextBytesMax);
}

/** Writes the events that tell one run. They wait until an op is about to start, so a run with none is one commit. */
export class RunRecord {
  readonly #tenant: Tenant;
  readonly #caller: Caller;
  readonly #start: Start;
  readonly #began = performance.now();
  /** The rules that were listed when their ops started, and have not finished. */
  readonly #calling = new Set<RuleRef>();
  #waiting: FiredRule[] = [];
  #listed = 0;
  #fired = 0;
  #wanted: boolean;
  #started = false;

  constructor({ chassis, tenant, caller }: Presenter, start: Start) {
    this.#tenant = tenant;
    this.#caller = caller;
    this.#start = start;
    this.#wanted = start.src !== "http" || tenant.webAllowance.take(chassis.clock(), chassis.settings.webTraceMax);
  }

  readonly ruleFinished = (rule: RuleRef, target: string | undefined, error: string | undefined): void => {
    const listed = this.#calling.delete(rule);
    if (!listed) this.#fired += 1;
    if (!listed || error !== undefined) this.#list(rule, target, error);
  };

  /** Resolves once the ledger says that these ops are starting. */
  opsStarting(calls: readonly OpCall[]): Promise<void> {
    for (const { rule, target } of calls) {
      this.#fired += 1;
      this.#calling.add(rule);
      this.#list(rule, target, undefined);
      this.#wanted ||= alwaysRecordedOps.test(target);
    }
    return this.#append([]);
  }

  end(outcome: RunOutcome, cause: string | undefined): Promise<void> {
    if (!this.#wanted) this.#tenant.webAllowance.countUnrecorded();
    const message = cause && shortened(cause, runTextBytesMax);
    const ms = Math.round(performance.now() - this.#began);
    const data = { stack: this.#start.stack, outcome, message, fired: this.#fired, ms };
    return this.#append([{ type: "StackRunEnded", data }]);
  }

  #list({ stack, file }: RuleRef, target: string | undefined, error: string | undefined): void {
    if (++this.#listed > recordedRulesMax) return;
    this.#waiting.push({
      stack,
      file,
      op: target && shownOp(target),
      error: error && shortened(error, runTextBytesMax),
    });
  }

  async #append(last: readonly NewEvent[]): Promise<void> {
    if (!this.#wanted) return;
    const events: NewEvent[] = [];
    if (!this.#started) {
      const unrecorded = this.#start.src === "http" ? this.#tenant.webAllowance.takeUnrecorded() : undefined;
      events.push({ type: "StackRunStarted", data: { ...this.#start, unrecorded } });
    }
    if (this.#waiting.length > 0) events.push({ type: "RulesFired", data: { rules: this.#waiting } });
    events.push(...last);
    this.#waiting = [];
    if (events.length > 0) await this.#tenant.ledger.submit(this.#caller, () => accept(events, () => undefined));
    this.#started = true;
  }
}
