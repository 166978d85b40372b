import type { PolicyQuery } from "../../commands/grants/grant-rules.js";
import { decideRequest, type Request, type RequestContext } from "../../commands/grants/request.js";
import { currentSemantics } from "../../commands/semantics.js";
import { Catalogue, catalogueOf, type DeployedStack } from "../../commands/stacks/catalogue.js";
import type { SealedRef } from "../../events/fields.js";
import type { Presentation } from "../../events/grants/requests.js";
import type { EventData, LedgerEvent } from "../../events/index.js";
import { appStack } from "../../events/names.js";
import { secretFor } from "../../projections/secrets.js";
import type { State } from "../../projections/state.js";
import { compileStack } from "../../stacks/index.js";
import type { PositionRange } from "../index/segments.js";
import { borrowEvidence, Unrecorded } from "./borrowed-evidence.js";
import { AwaitedErasures, missingEvidence, outOfReach } from "./missing-evidence.js";
import { inputsWith, recordedInputs, recordedRun, redecide } from "./redecide.js";
import { presentationOf } from "./replayers.js";
import {
  type BacktestChange,
  type BacktestReport,
  findingsListedMax,
  flipsListedMax,
  type PastDecision,
} from "./shapes.js";
import type { RecordedDecision, Visitor } from "./walk.js";

type Would = Pick<BacktestReport["items"][number], "would" | "would_reason" | "rule">;
type RecordedRequest = LedgerEvent<"RequestDecided">;

const neverMinted: Would = { would: "refuse", would_reason: "not_minted" };

/** Tries each past decision on the state that it really met, with only `change` different. */
export class Backtest implements Visitor {
  readonly #report: BacktestReport = {
    count: 0,
    items: [],
    decisions: 0,
    flipped: 0,
    unknown: 0,
    unverifiable: 0,
    unknowns: [],
  };
  readonly #erasures = new AwaitedErasures();
  readonly #period: PositionRange | undefined;
  readonly #prune: boolean;
  readonly #releasesOnly: boolean;
  readonly #edited: readonly DeployedStack[];
  readonly #withdrawn: ReadonlySet<string>;
  readonly #catalogues = new WeakMap<Catalogue, Catalogue>();
  /** The run grants whose mint would have been refused. Ended ones are dropped each time that the set has doubled. */
  readonly #unminted = new Set<string>();
  #unmintedKept = 0;

  constructor(
    { stacks, prune, without }: BacktestChange,
    period?: PositionRange,
    releasesOnly = false,
    compile = compileStack,
  ) {
    this.#releasesOnly = releasesOnly;
    this.#period = period;
    this.#prune = prune;
    this.#edited = Object.entries(stacks).map(([name, files]) => ({ ...compile(name, files).stack, version: 1 }));
    this.#withdrawn = new Set(without);
  }

  report(): BacktestReport {
    return this.#report;
  }

  /** Finding these is a replay's job. */
  stray(): void {}

  expired(event: LedgerEvent): void {
    this.#erasures.erased(event);
  }

  decision(recorded: RecordedDecision, state: State): void {
    const { outcome } = recorded;
    if (this.#releasesOnly && outcome.type !== "SandboxOpened" && outcome.type !== "NetworkCalled") return;
    if (outcome.type === "RunGrantMinted" || outcome.type === "RunGrantNarrowed")
      this.#tryMint(recorded, outcome, state);
    else if (recorded.requests.length > 0) this.#tryRequests(recorded, outcome.data as Presentation, state);
  }

  #tryMint(recorded: RecordedDecision, mint: LedgerEvent<"RunGrantMinted" | "RunGrantNarrowed">, state: State): void {
    const held = this.#newlyHeld(mint.data, state);
    if (this.#withdrawn.size === 0 && held === undefined) return;
    const { grant, parent, allow, principal, run } = mint.data;
    const outcome = redecide(recorded, this.#lessWithdrawn(state), recordedInputs(recorded)).at(-1);
    const refused: Would | undefined =
      outcome?.type === "MintRefused" ? { would: "refuse", would_reason: outcome.data.code } : undefined;
    const would = refused ?? (this.#unminted.has(parent ?? "") ? neverMinted : undefined);
    if (would !== undefined) this.#markUnminted(grant, state);
    const past = { kind: "mint", name: allow.join(","), principal, run, was: "allow" } as const;
    this.#tally(mint, past, () => would ?? held ?? { would: "allow" });
  }

  /** People may approve it, so its requests are still tried. A renewal or a child would carry on that approval. */
  #newlyHeld({ stack, sandboxes, renews, parent }: EventData<"RunGrantMinted">, state: State): Would | undefined {
    if ((renews ?? parent) !== undefined) return undefined;
    const edited = this.#catalogueOf(state).stack(appStack(stack))?.sandboxes;
    const held = sandboxes.find(({ name, approval = [] }) =>
      edited?.get(name)?.approval?.some((policy) => !approval.includes(policy)),
    );
    return held && { would: "refuse", would_reason: "approval_required" };
  }

  #markUnminted(grant: string, state: State): void {
    if (this.#unminted.size > 2 * this.#unmintedKept) {
      for (const id of this.#unminted) if (state.runGrants.get(id)?.end) this.#unminted.delete(id);
      this.#unmintedKept = this.#unminted.size;
    }
    this.#unminted.add(grant);
  }

  #tryRequests(recorded: RecordedDecision, presented: Presentation, state: State): void {
    const grant = state.runGrants.get(presented.grant);
    if (grant === undefined) return;
    const context = {
      state,
      grant,
      now: Date.parse(recorded.outcome.at),
      semantics: recorded.semantics ?? currentSemantics,
      presentation: presentationOf(presented),
    };
    const earlier: EventData<"RequestDecided">[] = [];
    let { spent } = grant;
    for (const event of recorded.events) {
      if (event.type === "BudgetCharged") spent += 1;
      if (event.type !== "RequestDecided") continue;
      const { kind, name, sandbox, env, file, http, checks } = event.data;
      const secret = kind === "secret" ? secretFor(state, grant.stack, name) : undefined;
      const charged = !earlier.some((other) => other.sandbox === sandbox && other.kind === kind && other.name === name);
      const source =
        kind === "lease" ? this.#catalogueOf(state).stack(appStack(grant.stack))?.sources.get(name) : undefined;
      const verb = http && ("use" as const);
      const exists = kind === "lease" ? source !== undefined : checks.exists;
      const request = { kind, name, sandbox, env, file, verb, http, exists, secret, source, charged };
      earlier.push(event.data);
      if (this.#releasesOnly && !charged) continue;
      const { principal, run, verdict: was, reason: was_reason } = event.data;
      this.#tally(
        event,
        { kind, name, verb, principal, run, was, was_reason },
        () => (this.#unminted.has(grant.id) ? neverMinted : this.#decide(context, request, spent, recorded, event)),
        missingEvidence(recorded, event),
      );
    }
  }

  #decide(
    context: Omit<RequestContext, "inputs">,
    request: Request,
    spent: number,
    recorded: RecordedDecision,
    event: RecordedRequest,
  ): Would {
    const run = recordedRun(recorded, event) ?? { now: context.now };
    const asked = run.evidence && queryOf(context, request, spent);
    const inputs = inputsWith(this.#catalogueOf, (query) => {
      if (run.failure === "rule_admission") throw new Unrecorded("to know whether the node had room to run the rules");
      return { now: run.now, evidence: borrowEvidence(query, asked, run) };
    });
    const verdict = decideRequest({ ...context, state: this.#lessWithdrawn(context.state), inputs }, request, spent);
    if (verdict.decided === undefined) throw new Unrecorded("an op's answer");
    const { rules, reason } = verdict.decided;
    const rule = rules?.file && `${rules.stack}/${rules.file}`;
    if (rules?.approval !== undefined) {
      // Under the same policies, people would have decided as they did.
      const asThen = String(rules.approval) === String(event.data.rules?.approval);
      if (!asThen || event.data.verdict === "refuse")
        return { would: "refuse", would_reason: "approval_required", rule };
    }
    return { would: reason === undefined ? "allow" : "refuse", would_reason: reason, rule };
  }

  readonly #catalogueOf = (state: State): Catalogue => {
    const real = catalogueOf(state);
    // Of two stacks with one name, the later counts.
    const edited = this.#catalogues.get(real) ?? new Catalogue([...(this.#prune ? [] : real.stacks), ...this.#edited]);
    this.#catalogues.set(real, edited);
    return edited;
  };

  #lessWithdrawn(state: State): State {
    if (this.#withdrawn.size === 0) return state;
    const kept = (id: string | undefined): boolean => !this.#withdrawn.has(id ?? "");
    const holdings: State["holdings"] = {
      get: (key) => [state.holdings.get(key)].find(kept),
      scan: (range) => state.holdings.scan(range).filter(([, id]) => kept(id)),
    };
    return Object.create(state, { holdings: { value: holdings } });
  }

  #tally(
    { position, at, rid }: LedgerEvent,
    what: Omit<PastDecision, "position" | "at" | "rid">,
    decide: () => Would,
    missing?: SealedRef,
  ): void {
    if (this.#period && (position < this.#period.first || position > this.#period.last)) return;
    const report = this.#report;
    report.decisions += 1;
    try {
      const would = decide();
      if (would.would === what.was) return;
      report.flipped += 1;
      if (report.count < flipsListedMax) report.count = report.items.push({ position, at, rid, ...what, ...would });
    } catch (error) {
      if (!(error instanceof Unrecorded)) throw error;
      report.unknown += 1;
      if (missing) report.unverifiable += 1;
      if (report.unknown > findingsListedMax) return;
      const unknown = { position, at, rid, ...what, needs: error.message, unverifiable: missing && outOfReach };
      report.unknowns.push(unknown);
      if (missing) this.#erasures.wait(missing, (why) => Object.assign(unknown, { unverifiable: why }));
    }
  }
}

/** What the rules of the time were asked. */
function queryOf(context: Omit<RequestContext, "inputs">, request: Request, spent: number): PolicyQuery | undefined {
  let asked: PolicyQuery | undefined;
  const inputs = inputsWith(catalogueOf, (query) => {
    asked = query;
    return { now: 0, failure: "rule_timeout" };
  });
  decideRequest({ ...context, inputs }, request, spent);
  return asked;
}
