import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { cleanUp } from "../../support/clean-up.js";
import { scratch } from "../../support/scratch.js";
import { mutants, mutated } from "./mutants.js";

const copy = scratch();

/** Says what fails first. A suite that cannot load, or runs out of time, has shown nothing and is an error. */
function firstFailure(suite: string) {
  const report = join(copy, "report.json");
  rmSync(report, { force: true });
  const args = ["run", suite, "--bail=1", "--testTimeout=600000", "--reporter=json", `--outputFile=${report}`];
  // Only one file differs from run to run, so the others need not be compiled again.
  const cached = ["--experimental.fsModuleCache", `--experimental.fsModuleCachePath=${join(copy, "cache")}`];
  const { status, stderr } = spawnSync("node_modules/.bin/vitest", [...args, ...cached], {
    cwd: copy,
    encoding: "utf8",
  });
  if (status === 0) return undefined;
  const [{ assertionResults, message }] = JSON.parse(readFileSync(report, "utf8")).testResults;
  const failed = assertionResults.find((test) => test.status === "failed");
  if (failed === undefined) throw new Error(`${suite} did not run: ${message} ${stderr}`);
  const [problem] = failed.failureMessages;
  if (/timed out|STACK_TRACE_ERROR/.test(problem)) throw new Error(`${suite} ran out of time: ${failed.title}`);
  const bySimulator = /the law "[^"]+"|the model differs on [\w,]+|(?<=Error.*: )[a-z' ]+(?=: \{|\n)/.exec(
    problem,
  )?.[0];
  return `${basename(suite)}: ${bySimulator ?? failed.title}`;
}

function caughtBy(mutant) {
  const source = readFileSync(join(copy, mutant.file), "utf8");
  writeFileSync(join(copy, mutant.file), mutated(source, mutant));
  const failure = firstFailure(mutant.suite);
  writeFileSync(join(copy, mutant.file), source);
  return failure;
}

try {
  const words = process.argv.slice(2).join(" ");
  const chosen = mutants.filter(({ kind, name }) => `${kind}: ${name}`.includes(words));
  if (chosen.length === 0) throw new Error(`no mutant's kind or name holds "${words}"; see mutants.ts`);
  for (const path of ["bin", "dist", "src", "test", "package.json", "tsconfig.json", "vitest.config.ts"]) {
    cpSync(path, join(copy, path), { recursive: true });
  }
  symlinkSync(resolve("node_modules"), join(copy, "node_modules"));
  for (const suite of new Set(chosen.map(({ suite }) => suite))) {
    const failure = firstFailure(suite);
    if (failure !== undefined) throw new Error(`a test fails with no mutant, so fix that first: ${failure}`);
  }

  let survivors = 0;
  for (const mutant of chosen) {
    const failure = caughtBy(mutant);
    if (failure === undefined) survivors += 1;
    console.log(`${mutant.kind.padEnd(16)}${mutant.name.padEnd(43)}${failure ?? "SURVIVED: write the missing test"}`);
  }
  console.log(`${chosen.length - survivors} of ${chosen.length} mutants were caught.`);
  process.exitCode = Math.sign(survivors);
} finally {
  await cleanUp();
}
