import type { SealedRef } from "../../events/fields.js";
import type { LedgerEvent } from "../../events/index.js";
import type { State } from "../../projections/state.js";
import { type Difference, firstDifference } from "./difference.js";
import { AwaitedErasures, missingEvidence, outOfReach } from "./missing-evidence.js";
import { recordedInputs, redecide, trustingInputs } from "./redecide.js";
import { type Finding, findingsListedMax, type ReplayReport } from "./shapes.js";
import { UsedApprovals } from "./used-approvals.js";
import type { RecordedDecision, Visitor } from "./walk.js";

type Doubt = "mismatched" | "unverifiable";
type Doubted = Difference & { readonly missing?: SealedRef | undefined };
type Result = { readonly kind: "matched" } | ({ readonly kind: Doubt } & Doubted);

const saidByRules: ReadonlySet<string> = new Set(["rules", "reason"]);

function check(recorded: RecordedDecision, state: State): Result {
  const { events, requests } = recorded;
  if (recorded.semantics === undefined) {
    return {
      kind: "unverifiable",
      event: recorded.outcome,
      problem: "a later txco decided it; replay with that version",
    };
  }
  const blind = requests.find((request) => missingEvidence(recorded, request));
  const difference = blind
    ? firstDifference(events, redecide(recorded, state, trustingInputs(recorded)), saidByRules)
    : firstDifference(events, redecide(recorded, state, recordedInputs(recorded)));
  if (difference !== undefined) return { kind: "mismatched", ...difference };
  if (blind === undefined) return { kind: "matched" };
  return { kind: "unverifiable", event: blind, problem: outOfReach, missing: missingEvidence(recorded, blind) };
}

/** A decider throws on state that no honest history leads to, such as a runner with no credential. */
function checkSafely(recorded: RecordedDecision, state: State): Result {
  try {
    return check(recorded, state);
  } catch (error) {
    return { kind: "mismatched", event: recorded.outcome, problem: `it cannot be decided again: ${String(error)}` };
  }
}

/** Decides every mint and request of a walk again, with no side effects. */
export class Replay implements Visitor {
  readonly #counts = { matched: 0, mismatched: 0, unverifiable: 0 };
  readonly #findings: Record<Doubt, Finding[]> = { mismatched: [], unverifiable: [] };
  readonly #erasures = new AwaitedErasures();
  readonly #approvals = new UsedApprovals();
  #lastStray: LedgerEvent | undefined;

  decision(recorded: RecordedDecision, state: State): void {
    const result = checkSafely(recorded, state);
    this.#counts[result.kind] += Math.max(1, recorded.requests.length);
    this.#approvals.add(recorded, state, result.kind);
    if (result.kind !== "matched") this.#list(result.kind, result);
  }

  expired(event: LedgerEvent): void {
    this.#erasures.erased(event);
  }

  stray(event: LedgerEvent, problem: string): void {
    if (event === this.#lastStray) return;
    this.#lastStray = event;
    this.#counts.mismatched += 1;
    this.#list("mismatched", { event, problem });
  }

  report(events: number): ReplayReport {
    const { matched, mismatched, unverifiable } = this.#counts;
    const findings = { mismatches: this.#findings.mismatched, unverified: this.#findings.unverifiable };
    return {
      decisions: matched + mismatched + unverifiable,
      ...this.#counts,
      events,
      ...findings,
      ...this.#approvals.report(),
    };
  }

  #list(doubt: Doubt, { event: { position, at, rid, type }, problem, missing }: Doubted): void {
    const findings = this.#findings[doubt];
    if (findings.length >= findingsListedMax) return;
    const finding = { position, at, rid, type, problem };
    findings.push(finding);
    if (missing) this.#erasures.wait(missing, (why) => Object.assign(finding, { problem: why }));
  }
}
