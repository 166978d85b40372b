import { spawnSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { bundleSimulator } from "../simulator/bundle.js";
import { series } from "../simulator/series.js";

const runMsMax = 600_000;

/** These suites' runs are made without the test runner, whose start takes longer than most mutants last. */
const simulations = {
  "test/model/simulation.test.ts": series.byHand,
  "test/model/access-simulation.test.ts": series.withFiles,
  "test/model/approval-simulation.test.ts": series.withApprovals,
  "test/model/lease-simulation.test.ts": series.withLeases,
  "test/model/feed-simulation.test.ts": series.withFeeds,
};

function simulationFailure(project: string, { seed, steps, feeds = false }) {
  const args = [...bundleSimulator(project).args, "--seed", `${seed}`, "--steps", `${steps}`];
  if (feeds) args.push("--feeds");
  const { status, stderr, error } = spawnSync(process.execPath, args, {
    cwd: project,
    encoding: "utf8",
    timeout: runMsMax,
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (status === 0) return undefined;
  const tooFew = /^The run proves little, since it had (.*)/m.exec(stderr)?.[1];
  if (tooFew) return `seeds from ${seed}: ${tooFew}`;
  const failedSeed = /^Reproduce it with: .* --seed (\d+)/m.exec(stderr)?.[1];
  if (!failedSeed) throw new Error(`the simulator did not finish: ${error?.message ?? stderr}`);
  const [, step, problem] = /^After (\d+) steps: (?:\w*Error[^:\n]*: )?(.*)/m.exec(stderr);
  return `seed ${failedSeed}, step ${step}: ${problem.replace(/(:| is broken by) [{[].*/, "")}`;
}

function suiteFailure(project: string, suite: string) {
  const report = join(project, "report.json");
  rmSync(report, { force: true });
  const args = ["run", suite, "--bail=1", `--testTimeout=${runMsMax}`, "--reporter=json", `--outputFile=${report}`];
  // Only one file differs from run to run, so the others need not be compiled again.
  const cached = ["--experimental.fsModuleCache", `--experimental.fsModuleCachePath=${join(project, "cache")}`];
  const { status, stderr } = spawnSync("node_modules/.bin/vitest", [...args, ...cached], {
    cwd: project,
    encoding: "utf8",
  });
  if (status === 0) return undefined;
  const [{ assertionResults, message }] = JSON.parse(readFileSync(report, "utf8")).testResults;
  const failed = assertionResults.find((test) => test.status === "failed");
  if (failed === undefined) throw new Error(`${suite} did not run: ${message} ${stderr}`);
  const [problem] = failed.failureMessages;
  if (/timed out|STACK_TRACE_ERROR/.test(problem)) throw new Error(`${suite} ran out of time: ${failed.title}`);
  return `${basename(suite)}: ${failed.title}`;
}

/** Says what fails first. A suite that cannot load, or runs out of time, has shown nothing and is an error. */
export function firstFailure(project: string, suite: string) {
  return suite in simulations ? simulationFailure(project, simulations[suite]) : suiteFailure(project, suite);
}
