import type { Registry } from "prom-client";
import { addGauge } from "../../runtime/metrics.js";
import type { WitnessView } from "./views.js";

const gauges: Readonly<Record<string, [help: string, value: (all: readonly WitnessView[]) => number]>> = {
  txco_witnesses_disagreeing: [
    "Witnesses that report a fork or a rollback",
    (all) => all.filter(({ status }) => status === "fork" || status === "rollback").length,
  ],
  txco_witnesses_failing: [
    "Witnesses whose last attempt failed for another reason",
    (all) => all.filter(({ status }) => status === "failing").length,
  ],
  txco_witness_lag_events: [
    "The most events that any witness has yet to cosign",
    (all) => all.reduce((most, { lag }) => Math.max(most, lag), 0),
  ],
};

/** `witnesses` are those of every tenant. */
export function watchWitnesses(registry: Registry, witnesses: () => readonly WitnessView[]): void {
  for (const [name, [help, value]] of Object.entries(gauges)) {
    addGauge(registry, name, help, () => value(witnesses()));
  }
}
