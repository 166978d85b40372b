import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { cleanUp } from "../../support/clean-up.js";
import { scratch } from "../../support/scratch.js";
import { firstFailure } from "./judges.js";
import { mutants, mutated } from "./mutants.js";

const copy = scratch();

function caughtBy(mutant) {
  const source = readFileSync(join(copy, mutant.file), "utf8");
  writeFileSync(join(copy, mutant.file), mutated(source, mutant));
  const failure = firstFailure(copy, mutant.suite);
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
    const failure = firstFailure(copy, suite);
    if (failure !== undefined) throw new Error(`a test fails with no mutant, so fix that first: ${failure}`);
  }

  let survivors = 0;
  for (const mutant of chosen) {
    const failure = caughtBy(mutant);
    if (failure === undefined) survivors += 1;
    console.log(`${mutant.kind.padEnd(16)}${mutant.name.padEnd(45)} ${failure ?? "SURVIVED: write the missing test"}`);
  }
  console.log(`${chosen.length - survivors} of ${chosen.length} mutants were caught.`);
  process.exitCode = Math.sign(survivors);
} finally {
  await cleanUp();
}
