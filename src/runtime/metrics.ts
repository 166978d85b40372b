import { Counter, collectDefaultMetrics, Gauge, Registry } from "prom-client";
import type { Ledger } from "../ledger/ledger.js";
import type { ReactorLoop } from "./reactors.js";

const outcomes = ["released", "called", "used", "denied", "unavailable"] as const;
const leaseOutcomes = ["issued", "failed", "revoked", "swept"] as const;
type Outcome = (typeof outcomes)[number];

/** Adds a gauge whose value is worked out at each scrape. */
export function addGauge(registry: Registry, name: string, help: string, value: () => number): void {
  const gauge: Gauge = new Gauge({ name, help, registers: [registry], collect: () => gauge.set(value()) });
}

/** What `/metrics` shows. It needs no credential, so no label names a tenant, a principal or a secret. */
export class Metrics {
  readonly registry = new Registry();
  readonly requests: { inc(labels: { outcome: Outcome }, count?: number): void } = this.#counter(
    "txco_presentations_total",
    "Openings and capability calls, by outcome",
    ["outcome"],
  );
  readonly leases: { inc(labels: { outcome: (typeof leaseOutcomes)[number] }, count?: number): void } = this.#counter(
    "txco_leases_total",
    "Credentials for runs that this node issued, failed to issue, revoked, or swept as strays",
    ["outcome"],
  );
  readonly forgedTokens = this.#counter("txco_forged_tokens_total", "Run tokens that did not verify");
  readonly signIns = this.#counter("txco_sign_ins_total", "Sign-ins with an OIDC token, by outcome", ["outcome"]);
  readonly refusedCalls = this.#counter("txco_refused_calls_total", "API calls answered with 401 or 403", ["status"]);
  readonly throttled = this.#counter("txco_throttled_total", "Requests answered with 429, by rate", ["rate"]);
  readonly reactorFailures = this.#counter("txco_reactor_failures_total", "Failed attempts at background work", [
    "reactor",
  ]);
  readonly #events = this.#counter("txco_events_total", "Events folded into this node's state");
  readonly #commits = this.#counter("txco_commits_total", "Commits folded into this node's state");
  readonly #conflicts = this.#counter("txco_append_conflicts_total", "Appends that another node got ahead of");
  readonly #failures = this.#counter("txco_storage_failures_total", "Failures of the store or of a state file");
  readonly #halted = new Gauge({
    name: "txco_ledgers_stopped",
    help: "Ledgers that this node refuses to use",
    registers: [this.registry],
  });
  /** Those that are awake. */
  readonly #ledgers = new Set<Ledger>();
  #storageFailures = 0;

  constructor() {
    // Prometheus sees no rise in a series that first appears at 1.
    for (const outcome of outcomes) this.requests.inc({ outcome }, 0);
    for (const outcome of leaseOutcomes) this.leases.inc({ outcome }, 0);
    for (const status of [401, 403]) this.refusedCalls.inc({ status }, 0);
    for (const rate of ["credential", "grant", "address"]) this.throttled.inc({ rate }, 0);
    addGauge(this.registry, "txco_lag_events", "Events that this node knows of and has yet to fold", () => this.lag);
    addGauge(
      this.registry,
      "txco_ledgers_open",
      "Ledgers that this node has open and follows",
      () => this.#ledgers.size,
    );
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
  }

  get lag(): number {
    return [...this.#ledgers].reduce((sum, ledger) => sum + (ledger.fault ? 0 : ledger.lag), 0);
  }

  get storageFailures(): number {
    return this.#storageFailures;
  }

  watch(ledger: Ledger): void {
    this.#ledgers.add(ledger);
    ledger.on("wake", () => this.#ledgers.add(ledger)).on("rest", () => this.#ledgers.delete(ledger));
    ledger.on("folded", (events) => {
      this.#commits.inc();
      this.#events.inc(events.length);
    });
    ledger.on("conflict", () => this.#conflicts.inc());
    ledger.on("trouble", () => {
      this.#storageFailures += 1;
      this.#failures.inc();
    });
  }

  watchReactors(loop: ReactorLoop): void {
    const backlog: Gauge = new Gauge({
      name: "txco_reactor_backlog",
      help: "Background jobs that are due and not done",
      labelNames: ["reactor"],
      registers: [this.registry],
      collect: () => {
        for (const [{ name: reactor }, jobs] of loop.backlogs()) {
          backlog.set({ reactor }, jobs);
          this.reactorFailures.inc({ reactor }, 0);
        }
      },
    });
    // Metrics are collected in order, and the counter must come after the gauge that starts its series.
    this.registry.removeSingleMetric("txco_reactor_failures_total");
    this.registry.registerMetric(this.reactorFailures);
  }

  ledgerStopped(): void {
    this.#halted.inc();
  }

  #counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }
}
