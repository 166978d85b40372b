import { lapseIsDue, sweepLapses } from "../commands/agents/endings.js";
import { accept } from "../commands/decision.js";
import { expiryIsDue, sweepExpiries } from "../commands/grants/expiry.js";
import { TeamNews } from "../features/agents/team-news.js";
import { WebAllowance } from "../features/stacks/web/allowance.js";
import type { Ledger } from "../ledger/ledger.js";
import { RefusalWindows } from "../ledger/refusal-windows.js";
import { SealedValues } from "../ledger/sealed-values.js";
import { Admission, grantRunLimits, stackRunLimits } from "./admission.js";

/** One tenant's ledger, with what this node keeps in memory for it. */
export class Tenant {
  readonly name: string;
  readonly ledger: Ledger;
  readonly values: SealedValues;
  readonly news: TeamNews;
  readonly refusals: RefusalWindows;
  readonly admission = new Admission(grantRunLimits);
  readonly runs = new Admission(stackRunLimits);
  readonly webAllowance = new WebAllowance();

  constructor(ledger: Ledger, refusalWindowMs: number) {
    this.name = ledger.tenant;
    this.ledger = ledger;
    this.values = new SealedValues(ledger);
    this.news = new TeamNews(ledger);
    this.refusals = new RefusalWindows(refusalWindowMs);
    ledger.on("conflict", () => this.refusals.forgetTentative());
  }

  /** The work that no request asks for. Call it often; what fails is tried again the next time. */
  async upkeep(clock: () => number): Promise<void> {
    const { ledger } = this;
    if (ledger.fault !== undefined) return;
    await ledger.persist();
    while (expiryIsDue(ledger.state, clock())) await ledger.submit(ledger.ownCaller(), sweepExpiries);
    while (lapseIsDue(ledger.state, clock())) await ledger.submit(ledger.ownCaller(), sweepLapses);
    await this.#countRepeats(clock());
    await this.values.eraseOrdered();
  }

  async close(): Promise<void> {
    // Losing a count is allowed, and the ledger reports a store that is down.
    await this.#countRepeats(Number.POSITIVE_INFINITY).catch(() => undefined);
    await this.ledger.close();
  }

  async #countRepeats(now: number): Promise<void> {
    const { ledger } = this;
    const counts = this.refusals.close(now);
    await Promise.all(counts.map((event) => ledger.submit(ledger.ownCaller(), () => accept([event], () => undefined))));
  }
}
