import { posix } from "node:path";
import type { z } from "zod";
import { capabilityName, sandboxName, sourceName, stackName, tenantStackName } from "../events/names.js";
import { bootStack, compileRule, type Problem, type Rule, type RuleStack } from "../rules/index.js";
import { accessFile } from "./access/access-file.js";
import type { DeclaringStack } from "./access/declared-access.js";
import { tenantFile } from "./access/tenant-file.js";
import { type Capability, capabilityFile } from "./capability-file.js";
import {
  accessPath,
  type DeclarationKind,
  includePaths,
  notebooksPath,
  roleOf,
  sourceFolder,
  tenantPath,
} from "./layout.js";
import { fileTooLarge, stackLimits } from "./limits.js";
import { type ClosedNamespaces, notebooksFile } from "./notebooks-file.js";
import { byteOrder, errorIn, firstProblems, formatProblem, inReadingOrder } from "./problems.js";
import { type DeclaredSandbox, readSandbox } from "./sandbox-file.js";
import { readSource, type Source } from "./source-file.js";
import { readYaml } from "./yaml-file.js";

/** The text of each file, by its path inside one stack, such as `SANDBOXES/github.yaml`. */
export type StackFiles = Record<string, string>;

export interface CompiledStack extends RuleStack, Omit<DeclaringStack, "name"> {
  sandboxes: ReadonlyMap<string, DeclaredSandbox>;
  sources: ReadonlyMap<string, Source>;
  capabilities: ReadonlyMap<string, Capability>;
  closedNamespaces: ClosedNamespaces;
}

type Texts = ReadonlyMap<string, string>;

/** Compiles every file that it can. A stack with an error among its problems lacks parts, and must not be run. */
export function compileStack(name: string, files: StackFiles): { stack: CompiledStack; problems: Problem[] } {
  const found: Problem[] = [];
  const texts = acceptedFiles(name, files, found);
  const stack = {
    name,
    scopes: compileScopes(name, texts, found),
    sandboxes: compileDeclarations("sandbox", sandboxName, readSandbox, texts, found),
    sources: compileDeclarations("source", sourceName, readSource, texts, found),
    capabilities: compileDeclarations(
      "capability",
      capabilityName,
      (path, text) => readYaml(path, text, capabilityFile),
      texts,
      found,
    ),
    closedNamespaces: compileFile(notebooksPath, notebooksFile, texts, found) ?? {},
    access: compileFile(accessPath, accessFile, texts, found),
    tenant: name === tenantStackName ? compileFile(tenantPath, tenantFile, texts, found) : undefined,
  };
  const problems = found.map((problem) => ({ ...problem, file: problem.file ? `${name}/${problem.file}` : name }));
  const ordered = inReadingOrder(problems);
  // A stored stack may have had a folder of that name before it meant anything. Lint refuses a new one.
  const isSource = (file: string): boolean => file.startsWith(`${name}/${sourceFolder}/`) && /\.ya?ml$/i.test(file);
  const error = ordered.find(({ severity, file }) => severity === "error" && !isSource(file));
  return { stack: { ...stack, error: error && formatProblem(error) }, problems: ordered };
}

function acceptedFiles(name: string, files: StackFiles, problems: Problem[]): Texts {
  const entries = Object.entries(files);
  const texts = new Map<string, string>();
  const refusal = stackFault(name, Object.keys(files));
  if (refusal) problems.push(errorIn("", refusal));
  for (const [path, text] of refusal ? [] : entries.sort(([a], [b]) => byteOrder(a, b))) {
    const fault = fileFault(path, text);
    if (fault) problems.push(errorIn(path.slice(0, stackLimits.pathBytesMax), fault));
    else texts.set(path, text);
  }
  return texts;
}

function stackFault(name: string, paths: readonly string[]): string | undefined {
  const { filesPerStackMax } = stackLimits;
  const issue = stackName.safeParse(name).error?.issues[0];
  if (issue) return `a stack's name ${issue.message}; rename the folder`;
  if (name === tenantStackName) return paths.join() === tenantPath ? undefined : `this stack holds ${tenantPath} alone`;
  if (name.split("/")[0] === "_sys" && name !== bootStack) return "the only stack under _sys is _sys/boot; rename it";
  if (paths.length > filesPerStackMax) return `the stack is over the limit of ${filesPerStackMax} files; split it`;
  return undefined;
}

function fileFault(path: string, text: string): string | undefined {
  const { pathBytesMax, fileBytesMax } = stackLimits;
  if (Buffer.byteLength(path) > pathBytesMax) return `the path is over the limit of ${pathBytesMax} bytes; shorten it`;
  if (/[\p{Cc}\\]/u.test(path) || path.split("/").some((part) => ["", ".", ".."].includes(part))) {
    return "a path is plain names joined by /, with no backslash or control character; rename the file";
  }
  return Buffer.byteLength(text) > fileBytesMax ? fileTooLarge : undefined;
}

function compileScopes(stack: string, texts: Texts, problems: Problem[]): RuleStack["scopes"] {
  const scopes = new Map<number, Rule[]>();
  // The sort is stable, so files of one name keep the order of their paths.
  const byFileName = [...texts].sort(([a], [b]) => byteOrder(posix.basename(a), posix.basename(b)));
  for (const [path, text] of byFileName) {
    const role = roleOf(path);
    if (role.kind !== "rule") continue;
    const include = (name: string): string | undefined =>
      includePaths(path, name)
        .map((each) => texts.get(each))
        .find((each) => each !== undefined);
    const compiled = compileRule(path, text, include, stack);
    problems.push(...firstProblems(compiled.problems));
    if (compiled.rule) scopes.set(role.scope, [...(scopes.get(role.scope) ?? []), compiled.rule]);
  }
  return [...scopes].map(([number, rules]) => ({ number, rules })).sort((a, b) => a.number - b.number);
}

function compileFile<T>(path: string, schema: z.ZodType<T>, texts: Texts, problems: Problem[]): T | undefined {
  const text = texts.get(path);
  if (text === undefined) return undefined;
  const read = readYaml(path, text, schema, path === notebooksPath ? "core" : "failsafe");
  problems.push(...read.problems);
  return read.value;
}

function compileDeclarations<T extends object>(
  kind: DeclarationKind,
  nameSchema: z.ZodString,
  readFile: (path: string, text: string) => { value?: T; problems: Problem[] },
  texts: Texts,
  problems: Problem[],
): Map<string, T & { name: string }> {
  const declared = new Map<string, T & { name: string }>();
  const firstPaths = new Map<string, string>();
  for (const [path, text] of texts) {
    const role = roleOf(path);
    if (role.kind !== kind) continue;
    const issue = nameSchema.safeParse(role.name).error?.issues[0];
    const first = firstPaths.get(role.name);
    if (issue) problems.push(errorIn(path, `the file's name is the ${kind}'s, and ${issue.message}`));
    else if (first) problems.push(errorIn(path, `${first} already declares this ${kind}; keep one of the two`));
    else firstPaths.set(role.name, path);
    const read = readFile(path, text);
    problems.push(...read.problems);
    if (read.value && !issue && !first) declared.set(role.name, { name: role.name, ...read.value });
  }
  return declared;
}
