import type { Firing } from "./firing.js";
import { isObject, type Json, type JsonObject } from "./json.js";
import type { Meter } from "./meter.js";
import { readPath, withoutField } from "./paths.js";
import { verdictPath } from "./reserved.js";
import type { RuleRef, RunResult } from "./run-types.js";

/** What one rule wrote to `@grant.res`. */
interface Vote {
  firing: Firing;
  res: JsonObject;
}

/** A value that is not a boolean is a mistake, and must show even beside a refusal. */
function allowStrength({ allow }: JsonObject): number {
  if (allow === undefined) return -1;
  return allow === true ? 0 : allow === false ? 1 : 2;
}

function holdStrength({ hold }: JsonObject): number {
  if (hold === undefined) return -1;
  return hold === false ? 0 : hold === true ? 2 : 1;
}

function strongest(votes: Vote[], strengthOf: (res: JsonObject) => number): Vote | undefined {
  let winner: Vote | undefined;
  for (const vote of votes) if (strengthOf(vote.res) > (winner ? strengthOf(winner.res) : -1)) winner = vote;
  return winner;
}

function differs(own: Json | undefined, standing: Json | undefined): boolean {
  return own !== undefined && own !== standing;
}

function erase({ firing }: Vote, key: string, meter: Meter): void {
  firing.output &&= withoutField(firing.output, [...verdictPath, key], meter);
}

/** Follows who wrote `@grant.res` through a strict run. */
export class Verdict {
  private allowBy: RuleRef | undefined;
  private holdBy: RuleRef | undefined;
  /** Every value given to `approval`. All of them apply, so no later rule takes one back. */
  private readonly approvals: Json[] = [];
  private approvalBy: RuleRef | undefined;

  get decidedBy(): RuleRef | undefined {
    return this.holdBy ?? this.allowBy;
  }

  /** The policies named, and the first rule that named one. */
  get approval(): RunResult["approval"] {
    return this.approvalBy && { named: this.approvals, by: this.approvalBy };
  }

  /** Takes out of one scope's outputs whatever a sibling outranks, with the reasons given for it. */
  settle(firings: Firing[], meter: Meter): void {
    const votes: Vote[] = [];
    for (const firing of firings) {
      const res = readPath(firing.output, verdictPath);
      if (!isObject(res)) continue;
      votes.push({ firing, res });
      if (res.approval === undefined || res.approval === false) continue;
      this.approvals.push(res.approval);
      this.approvalBy ??= firing.ref;
    }
    const allow = strongest(votes, allowStrength);
    const hold = strongest(votes, holdStrength);
    const holder = hold?.res.hold === false ? undefined : hold;
    if (allow) this.allowBy = allow.firing.ref;
    if (hold) this.holdBy = holder?.firing.ref;
    const decider = holder ?? allow;
    for (const vote of votes) {
      const losesAllow = differs(vote.res.allow, allow?.res.allow);
      const losesHold = differs(vote.res.hold, hold?.res.hold);
      if (losesAllow) erase(vote, "allow", meter);
      if (losesHold) erase(vote, "hold", meter);
      const losesReason = losesAllow || losesHold || decider?.res.reason !== undefined;
      if (losesReason && vote !== decider) erase(vote, "reason", meter);
    }
  }
}
