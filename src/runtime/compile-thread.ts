import { atOnce, parseClauses } from "../rules/index.js";
import { type CompiledFile, compilingFile, type Texts } from "../stacks/compile-file.js";
import { roleOf } from "../stacks/layout.js";
import { yieldToParent } from "../system/thread.js";

export interface HeavyFile {
  readonly stack: string;
  readonly path: string;
  /** Its stack's files, which a rule may include. */
  readonly texts: Texts;
}

/** A compiled rule is code, which cannot leave a thread. So one that compiles is sent as the JSON of its clauses. */
export type ReadFile = CompiledFile | { readonly clauses: string };

await yieldToParent(async function* (files: readonly HeavyFile[]): AsyncGenerator<ReadFile> {
  for (const { stack, path, texts } of files) {
    const compiled = atOnce(compilingFile(stack, path, texts));
    const isCode = compiled.value !== undefined && roleOf(path).kind === "rule";
    yield isCode ? { clauses: JSON.stringify(parseClauses(texts.get(path) ?? "")) } : compiled;
  }
});
