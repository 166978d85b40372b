import { appending } from "../../commands/decision.js";
import type { EventData, NewEvent } from "../../events/index.js";
import { shortened } from "../../events/shortened.js";
import { type FiredRule, type RunOutcome, recordedRulesMax, runTextBytesMax } from "../../events/stacks/runs.js";
import type { Caller } from "../../ledger/batch.js";
import type { OpCall, RuleRef } from "../../rules/index.js";
import type { Requester } from "../../runtime/op.js";
import type { Tenant } from "../../runtime/tenant.js";
import type { WebAllowance } from "./web/allowance.js";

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
  readonly #allowance: WebAllowance | undefined;
  readonly #began = performance.now();
  /** The rules that were listed when their ops started, and have not finished. */
  readonly #calling = new Set<RuleRef>();
  #waiting: FiredRule[] = [];
  #listed = 0;
  #fired = 0;
  #wanted: boolean;
  #started = false;

  /** A web run is recorded only within `allowance`. */
  constructor({ tenant, caller }: Requester, start: Start, allowance: WebAllowance | undefined) {
    this.#allowance = allowance;
    this.#tenant = tenant;
    this.#caller = caller;
    this.#start = start;
    this.#wanted = allowance?.take() ?? true;
  }

  readonly ruleFinished = (rule: RuleRef, target: string | undefined, error: string | undefined): void => {
    const listed = this.#calling.delete(rule);
    if (!listed) this.#fired += 1;
    if (!listed || error !== undefined) this.#list(rule, target, error);
  };

  /** Resolves once the ledger says that these ops are starting. It rejects if whoever began the run may no longer. */
  async opsStarting(calls: readonly OpCall[]): Promise<void> {
    for (const { rule, target } of calls) {
      this.#fired += 1;
      this.#calling.add(rule);
      this.#list(rule, target, undefined);
      this.#wanted ||= alwaysRecordedOps.test(target);
    }
    if (!this.#wanted) return;
    await this.#tenant.ledger.submit(this.#caller, appending(...this.#takeWaiting()));
    this.#started = true;
  }

  async end(outcome: RunOutcome, cause: string | undefined): Promise<void> {
    if (!this.#wanted) return this.#allowance?.countUnrecorded();
    const message = cause && shortened(cause, runTextBytesMax);
    const ms = Math.round(performance.now() - this.#began);
    const data = { stack: this.#start.stack, outcome, message, fired: this.#fired, ms };
    await this.#tenant.ledger.record(this.#caller, ...this.#takeWaiting(), { type: "StackRunEnded", data });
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

  #takeWaiting(): NewEvent[] {
    const events: NewEvent[] = [];
    if (!this.#started) {
      events.push({ type: "StackRunStarted", data: { ...this.#start, unrecorded: this.#allowance?.takeUnrecorded() } });
    }
    if (this.#waiting.length > 0) events.push({ type: "RulesFired", data: { rules: this.#waiting } });
    this.#waiting = [];
    return events;
  }
}
