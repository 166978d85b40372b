import { existsSync, readFileSync } from "node:fs";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { mutants, mutated } from "./mutation/mutants.js";

test.each(mutants)("the mutant $name still applies, compiles and has its suite", (mutant) => {
  const source = readFileSync(mutant.file, "utf8");
  const compiled = (text) => transformSync(text, { loader: "ts" }).code;
  expect(compiled(mutated(source, mutant))).not.toBe(compiled(source));
  expect(existsSync(mutant.suite)).toBe(true);
});

test("a mutant whose text is gone is an error", () => {
  expect(() => mutated("", mutants[0])).toThrow("in 0 places");
});
