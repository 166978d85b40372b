import { LRUCache } from "lru-cache";
import { tenantStackName } from "../events/names.js";
import { type ClauseNode, compilingRule, type Problem, type Sliced } from "../rules/index.js";
import { accessFile } from "./access/access-file.js";
import { tenantFile } from "./access/tenant-file.js";
import { capabilityFile } from "./capability-file.js";
import { includePaths, roleOf, tenantPath } from "./layout.js";
import { notebooksFile } from "./notebooks-file.js";
import { firstProblems } from "./problems.js";
import { readSandbox } from "./sandbox-file.js";
import { readSource } from "./source-file.js";
import { readYaml } from "./yaml-file.js";

/** The accepted files of one stack, by path. */
export type Texts = ReadonlyMap<string, string>;

/** The file's role says what `value` is. It is plain data for every file but a rule. */
export interface CompiledFile {
  readonly value?: unknown;
  readonly problems: readonly Problem[];
}

const readers = {
  sandbox: readSandbox,
  source: readSource,
  capability: (path, text) => readYaml(path, text, capabilityFile),
  notebooks: (path, text) => readYaml(path, text, notebooksFile),
  access: (path, text) => readYaml(path, text, accessFile, "failsafe"),
} satisfies Record<string, (path: string, text: string) => CompiledFile>;

const cachedCharactersMax = 1024 * 1024;
/** Most of a stack's files are the same from one version to the next, and YAML is slow to parse. */
const readFiles = new LRUCache<string, CompiledFile>({ max: 4096, maxSize: cachedCharactersMax });

/** `clauses` are a rule's, if it has been parsed already. */
export function* compilingFile(
  stack: string,
  path: string,
  texts: Texts,
  clauses?: ClauseNode[],
): Sliced<CompiledFile> {
  const text = texts.get(path) ?? "";
  const isTenantFile = stack === tenantStackName && path === tenantPath;
  const { kind } = roleOf(path);
  if (kind === "rule") {
    const include = (name: string): string | undefined =>
      includePaths(path, name)
        .map((each) => texts.get(each))
        .find((each) => each !== undefined);
    const { rule, problems } = yield* compilingRule(path, clauses ?? text, include, stack);
    return { value: rule, problems: firstProblems(problems) };
  }
  if (isTenantFile) return remembered(`tenant\n${text}`, () => readYaml(path, text, tenantFile, "failsafe"));
  if (kind === "misplaced" || kind === "other") return { problems: [] };
  return remembered(JSON.stringify([path, text]), () => readers[kind](path, text));
}

function remembered(key: string, read: () => CompiledFile): CompiledFile {
  const compiled = readFiles.get(key) ?? read();
  readFiles.set(key, compiled, { size: key.length });
  return compiled;
}
