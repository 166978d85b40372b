import type { Firing } from "./firing.js";
import { field, isObject, type Json } from "./json.js";
import type { Meter } from "./meter.js";
import { readPath, withoutField } from "./paths.js";
import { verdictPath } from "./reserved.js";
import type { RuleRef } from "./run-types.js";

type Key = "allow" | "hold" | "reason";

/** How strongly a value refuses. Among siblings, the strongest stands. */
const strength = {
  allow: (value: Json): number => (value === true ? 0 : value === false ? 1 : 2),
  hold: (value: Json): number => (value === false ? 0 : value === true ? 2 : 1),
};

function written(firing: Firing, key: Key): Json | undefined {
  const verdict = readPath(firing.output, verdictPath);
  return isObject(verdict) ? field(verdict, key) : undefined;
}

function strongest(firings: Firing[], key: "allow" | "hold"): Firing | undefined {
  let winner: Firing | undefined;
  let best = -1;
  for (const firing of firings) {
    const value = written(firing, key);
    if (value !== undefined && strength[key](value) > best) {
      best = strength[key](value);
      winner = firing;
    }
  }
  return winner;
}

function erase(firing: Firing, key: Key, meter: Meter): void {
  firing.output &&= withoutField(firing.output, [...verdictPath, key], meter);
}

/** Follows who wrote `@grant.res` through a strict run. */
export class Verdict {
  private allowBy: RuleRef | undefined;
  private holdBy: RuleRef | undefined;

  get decidedBy(): RuleRef | undefined {
    return this.holdBy ?? this.allowBy;
  }

  /** Takes out of one scope's outputs whatever a sibling outranks, with the reasons given for it. */
  settle(firings: Firing[], meter: Meter): void {
    const winners = { allow: strongest(firings, "allow"), hold: strongest(firings, "hold") };
    const holder = winners.hold && written(winners.hold, "hold") !== false ? winners.hold : undefined;
    if (winners.allow) this.allowBy = winners.allow.ref;
    if (winners.hold) this.holdBy = holder?.ref;
    const decider = holder ?? winners.allow;
    if (firings.length === 1 || !decider) return;
    const deciderExplains = written(decider, "reason") !== undefined;
    for (const firing of firings) {
      let outranked = false;
      for (const key of ["allow", "hold"] as const) {
        const [own, winner] = [written(firing, key), winners[key]];
        if (own === undefined || !winner || own === written(winner, key)) continue;
        erase(firing, key, meter);
        outranked = true;
      }
      if (firing !== decider && (outranked || deciderExplains)) erase(firing, "reason", meter);
    }
  }
}
