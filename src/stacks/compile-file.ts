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

/** `clauses` are a rule's, if it has been parsed already. */
export function* compilingFile(
  stack: string,
  path: string,
  texts: Texts,
  clauses?: ClauseNode[],
): Sliced<CompiledFile> {
  const text = texts.get(path) ?? "";
  if (stack === tenantStackName && path === tenantPath) return readYaml(path, text, tenantFile, "failsafe");
  switch (roleOf(path).kind) {
    case "rule": {
      const include = (name: string): string | undefined =>
        includePaths(path, name)
          .map((each) => texts.get(each))
          .find((each) => each !== undefined);
      const { rule, problems } = yield* compilingRule(path, clauses ?? text, include, stack);
      return { value: rule, problems: firstProblems(problems) };
    }
    case "sandbox":
      return readSandbox(path, text);
    case "source":
      return readSource(path, text);
    case "capability":
      return readYaml(path, text, capabilityFile);
    case "notebooks":
      return readYaml(path, text, notebooksFile);
    case "access":
      return readYaml(path, text, accessFile, "failsafe");
    case "misplaced":
    case "other":
      return { problems: [] };
  }
}
