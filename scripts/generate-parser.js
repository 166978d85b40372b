// Generates the TXCL parser beside its grammar, for the tests and the type checker, and copies it into dist/.
import { copyFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const grammar = at("src/rules/grammar.peggy");
const parser = at("src/rules/parser.generated.js");
const types = at("src/rules/parser.generated.d.ts");
const built = at("dist/rules/parser.generated.js");

function isStale(output, ...inputs) {
  const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? -1;
  return inputs.some((input) => changedAt(output) < changedAt(input));
}

if ([parser, types].some((output) => isStale(output, grammar, fileURLToPath(import.meta.url)))) {
  const { default: peggy } = await import("peggy");
  const options = { format: "es", output: "source", grammarSource: grammar };
  writeFileSync(parser, peggy.generate(readFileSync(grammar, "utf8"), options));
  writeFileSync(
    types,
    `import type { ClauseNode, Position } from "./syntax.js";
export declare class SyntaxError extends Error {
  found: string | null | undefined;
  location: { start: Position };
}
export declare function parse(text: string, options: object): ClauseNode[];
`,
  );
}

if (isStale(built, parser)) {
  mkdirSync(at("dist/rules"), { recursive: true });
  copyFileSync(parser, built);
}
