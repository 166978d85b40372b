import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { start } from "../support/processes.js";
import { lacks, scratch } from "../support/scratch.js";

const file = fileURLToPath(new URL("../../deploy/prometheus/alerts.yaml", import.meta.url));
const rules = parse(readFileSync(file, "utf8")).groups.flatMap((group) => group.rules);

// Values are in promtool's notation, one a minute: "0+2x60" starts at 0 and rises by 2, sixty times.
const [zero, one, rising] = ["0x60", "1x60", "0+1x60"];
const onceAt55 = "0x54 1x5";
const briefly = (value) => `0x57 ${value}x2`;
const readyNode = {
  txco_ready: one,
  process_max_fds: "1000x60",
  'txco_presentations_total{outcome="released"}': "0+100x60",
};

/** For each alert: a series, values that fire it after an hour, and values close to those that must not. */
const cases = {
  TxcoNodeDown: ["up", zero, "1x57 0x2"],
  TxcoNoNodeReady: ["txco_ready", "1x55 0x4", "1x59 0"],
  TxcoNodeNotReady: ["txco_ready", zero, "1x55 0x4"],
  TxcoNodeRestarting: ["process_start_time_seconds", "1x50 2 3 4 5x6", "1x50 2x9"],
  TxcoNodeBehind: ["txco_lag_events", "5000x60", briefly(5000)],
  TxcoFileDescriptorsLow: ["process_open_fds", "900x60", "700x60"],
  TxcoLedgerStopped: ["txco_ledgers_stopped", briefly(1), zero],
  TxcoStorageFailing: ["txco_storage_failures_total", rising, briefly(50)],
  TxcoRequestsUnavailable: ['txco_presentations_total{outcome="unavailable"}', "0+10x60", rising],
  TxcoBackgroundJobFailing: ['txco_reactor_failures_total{reactor="erasure"}', rising, onceAt55],
  TxcoBackgroundJobBehind: ['txco_reactor_backlog{reactor="expiry"}', "1000x60", briefly(1000)],
  TxcoForgedTokens: ["txco_forged_tokens_total", "0+2x60", onceAt55],
  TxcoCredentialsRefused: ['txco_refused_calls_total{status="401"}', "0+20x60", rising],
  TxcoIssuerKeysUnavailable: ['txco_sign_ins_total{outcome="keys_unavailable"}', onceAt55, "7x60"],
  TxcoCallersThrottled: ['txco_throttled_total{rate="grant"}', rising, briefly(500)],
  TxcoLeaseNotRevoked: ['txco_reactor_failures_total{reactor="leases"}', rising, briefly(3)],
  TxcoLeasesNotIssued: ['txco_leases_total{outcome="failed"}', rising, onceAt55],
  TxcoStrayLeaseSwept: ['txco_leases_total{outcome="swept"}', onceAt55, "7x60"],
  TxcoFeedFailing: ["txco_feeds_failing", one, briefly(1)],
  TxcoFeedBehind: ["txco_feed_lag_events", "50000x60", briefly(50_000)],
  TxcoWitnessDisagrees: ["txco_witnesses_disagreeing", briefly(1), zero],
  TxcoWitnessFailing: ["txco_witnesses_failing", one, briefly(1)],
};

function unitTest(alert, series, fires) {
  const ofNode = (name) => name.replace(/(?:\{(.*)\})?$/, '{job="txco",instance="a",$1}');
  const expr = `count(ALERTS{alertname="${alert}",alertstate="firing"})`;
  return {
    interval: "1m",
    input_series: Object.entries(series).map(([name, values]) => ({ series: ofNode(name), values })),
    promql_expr_test: [{ expr, eval_time: "1h", exp_samples: fires ? [{ labels: "{}", value: 1 }] : [] }],
  };
}

describe.skipIf(lacks("promtool"))("promtool", () => {
  async function passes(args, cwd) {
    const { code, stdout, stderr } = await start("promtool", args, { cwd }).ended;
    expect(code, stdout + stderr).toBe(0);
  }

  test("accepts the rules", () => passes(["check", "rules", "--lint-fatal", file]));

  test("sees each alert fire on its fault, and stay quiet just short of it", async () => {
    expect(Object.keys(cases)).toEqual(rules.map(({ alert }) => alert));
    const tests = Object.entries(cases).flatMap(([alert, [name, firing, quiet]]) => [
      unitTest(alert, { ...readyNode, [name]: firing }, true),
      unitTest(alert, { ...readyNode, [name]: quiet }, false),
    ]);
    tests.push(unitTest("TxcoNoNodeReady", { up: zero }, true));
    await passes(["test", "rules", "tests.yaml"], scratch({ "tests.yaml": stringify({ rule_files: [file], tests }) }));
  });
});
