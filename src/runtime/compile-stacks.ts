import pLimit from "p-limit";
import { compiledAlready, keepCompiled, readingStackFiles } from "../commands/stacks/catalogue.js";
import { tenantStackName } from "../events/names.js";
import { deploymentOf } from "../projections/stacks.js";
import { type ClauseNode, parsingJson } from "../rules/index.js";
import { type CompiledFile, compilingFile } from "../stacks/compile-file.js";
import { acceptedFiles } from "../stacks/compile-stack.js";
import { compilingStack, type StackCompilation, type StackFiles } from "../stacks/index.js";
import { roleOf } from "../stacks/layout.js";
import { fromThread } from "../system/thread.js";
import type { HeavyFile, ReadFile } from "./compile-thread.js";
import { inSlices, pacing } from "./pace.js";
import { perTenant, type Tenant } from "./tenant.js";

/** Parsing one file cannot pause, and past this size it could take longer than a slice by far. */
const lightCharactersMax = 12 * 1024;

export interface StackSource {
  readonly name: string;
  /** The hash of its manifest. */
  readonly manifest: string;
  readonly files: StackFiles;
}

const oneAtATime = perTenant(() => pLimit(1));

/** A short regex with counted repeats can be as slow to compile as a long file. */
function isHeavy({ stack, path, texts }: HeavyFile): boolean {
  const [{ kind }, text = ""] = [roleOf(path), texts.get(path)];
  if (kind === "other" && stack !== tenantStackName) return false;
  return text.length > lightCharactersMax || (kind === "rule" && text.includes("~") && /\{\d/.test(text));
}

/** By stack and path. */
async function compileHeavy(files: HeavyFile[], signal: AbortSignal): Promise<Map<string, Map<string, CompiledFile>>> {
  const ready = new Map<string, Map<string, CompiledFile>>();
  if (files.length === 0) return ready;
  let index = 0;
  for await (const read of fromThread<ReadFile>("runtime/compile-thread.js", files, signal)) {
    const { stack, path, texts } = files[index++] as HeavyFile;
    const clauses = "clauses" in read ? ((await inSlices(parsingJson(read.clauses), signal)) as unknown) : undefined;
    const compiled =
      "clauses" in read ? await inSlices(compilingFile(stack, path, texts, clauses as ClauseNode[]), signal) : read;
    ready.set(stack, (ready.get(stack) ?? new Map()).set(path, compiled));
  }
  return ready;
}

/** Compiles stacks while releases go on: in slices, with the heavy files parsed in a thread. It answers by name. */
export function compileStacks(
  tenant: Tenant,
  stacks: readonly StackSource[],
  signal: AbortSignal,
): Promise<Map<string, StackCompilation>> {
  return oneAtATime(tenant)(async () => {
    const [pace, known] = [pacing(signal), stacks.map(compiledAlready)];
    const heavy: HeavyFile[] = [];
    for (const { name: stack, files } of stacks.filter((_, index) => known[index] === undefined)) {
      await pace();
      const texts = acceptedFiles(stack, files);
      heavy.push(...[...texts.keys()].map((path) => ({ stack, path, texts })).filter(isHeavy));
    }
    const ready = await compileHeavy(heavy, signal);
    const compiled = new Map<string, StackCompilation>();
    for (const [index, source] of stacks.entries()) {
      const { name, files } = source;
      const stack = known[index] ?? (await inSlices(compilingStack(name, files, ready.get(name)), signal));
      compiled.set(name, keepCompiled(source, files, stack));
    }
    return compiled;
  });
}

/** Compiles the stacks in effect, which the next decision would otherwise do in one go. */
export async function compileDeployed(tenant: Tenant, signal: AbortSignal): Promise<void> {
  const sources: StackSource[] = [];
  for (const version of deploymentOf(tenant.ledger.state).stacks.filter((each) => !compiledAlready(each))) {
    const files = await inSlices(readingStackFiles(tenant.ledger.state, version.manifest), signal);
    sources.push({ ...version, files });
  }
  if (sources.length > 0) await compileStacks(tenant, sources, signal);
}
