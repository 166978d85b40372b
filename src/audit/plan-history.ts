import type { ReleaseKind } from "../commands/access/release-kind.js";
import { isoTime } from "../commands/decision.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Audit } from "./audit.js";
import { leaseReference } from "./index/fold-leases.js";
import type { PositionRange } from "./index/segments.js";
import type { BacktestChange } from "./replay/shapes.js";
import type { Walks } from "./replay/walks.js";

interface RefusedByRule {
  readonly principal: string;
  readonly secret: string;
  readonly verb?: "use" | undefined;
  readonly count: number;
  readonly last_at: string;
  readonly why: string;
  readonly held?: true | undefined;
}

/** What `txco plan` asks of a ledger's history. */
export class PlanHistory {
  readonly #audit: Audit;
  readonly #walks: Walks;

  constructor(audit: Audit, walks: Walks) {
    this.#audit = audit;
    this.#walks = walks;
  }

  async releasesSince(ledger: Ledger, from: number, claims: readonly string[]): Promise<ReleaseKind[]> {
    return this.#audit.ask(ledger, "releaseKinds", { range: await this.#since(ledger, from), claims });
  }

  async refusedByRules(
    ledger: Ledger,
    from: number,
    change: Pick<BacktestChange, "stacks" | "prune">,
    signal: AbortSignal,
  ): Promise<{ refused: RefusedByRule[]; unknown: number }> {
    const period = await this.#since(ledger, from);
    const job = { change: { ...change, without: [] }, period, lendsEvidence: false, releasesOnly: true };
    const { items, flipped, count, unknown } = await this.#walks.backtest(ledger, job, signal);
    const refused = new Map<string, RefusedByRule>();
    for (const { principal, kind, name, verb, at: last_at, rule, would_reason } of items) {
      const secret = kind === "lease" ? leaseReference(name) : name;
      const held = would_reason === "approval_required" ? true : undefined;
      const refusal = rule === undefined ? `the proposal stands (${would_reason})` : `the rule ${rule} refuses it`;
      const why = held ? `${rule === undefined ? "a rule" : `the rule ${rule}`} holds it for approval` : refusal;
      const key = [principal, secret, verb, why].join(" ");
      refused.set(key, { principal, secret, verb, count: (refused.get(key)?.count ?? 0) + 1, last_at, why, held });
    }
    // A backtest lists only so many flips, and whose the rest are is not known.
    return { refused: [...refused.values()], unknown: unknown + flipped - count };
  }

  #since(ledger: Ledger, from: number): Promise<PositionRange> {
    return this.#audit.ask(ledger, "range", { from: isoTime(from) });
  }
}
