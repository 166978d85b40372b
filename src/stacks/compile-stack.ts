import { posix } from "node:path";
import type * as z from "zod";
import { capabilityName, sandboxName, sourceName, stackName, tenantStackName } from "../events/names.js";
import { atOnce, bootStack, type Problem, type Rule, type RuleStack, type Sliced } from "../rules/index.js";
import type { DeclaringStack } from "./access/declared-access.js";
import type { Capability } from "./capability-file.js";
import { type CompiledFile, compilingFile, type Texts } from "./compile-file.js";
import { accessPath, type DeclarationKind, notebooksPath, roleOf, sourceFolder, tenantPath } from "./layout.js";
import { fileTooLarge, stackLimits } from "./limits.js";
import type { ClosedNamespaces } from "./notebooks-file.js";
import { byteOrder, errorIn, formatProblem, inReadingOrder } from "./problems.js";
import type { DeclaredSandbox } from "./sandbox-file.js";
import type { Source } from "./source-file.js";

/** The text of each file, by its path inside one stack, such as `SANDBOXES/github.yaml`. */
export type StackFiles = Record<string, string>;

export interface CompiledStack extends RuleStack, Omit<DeclaringStack, "name"> {
  sandboxes: ReadonlyMap<string, DeclaredSandbox>;
  sources: ReadonlyMap<string, Source>;
  capabilities: ReadonlyMap<string, Capability>;
  closedNamespaces: ClosedNamespaces;
}

export interface StackCompilation {
  readonly stack: CompiledStack;
  readonly problems: Problem[];
}

type CompiledFiles = ReadonlyMap<string, CompiledFile>;

/** Compiles every file that it can. A stack with an error among its problems lacks parts, and must not be run. */
export function compileStack(name: string, files: StackFiles): StackCompilation {
  return atOnce(compilingStack(name, files));
}

/** As `compileStack`, a file at a time. `ready` has those that were compiled elsewhere. */
export function* compilingStack(name: string, files: StackFiles, ready?: CompiledFiles): Sliced<StackCompilation> {
  const found: Problem[] = [];
  const texts = acceptedFiles(name, files, found);
  const compiled = new Map<string, CompiledFile>();
  for (const path of texts.keys()) {
    yield;
    compiled.set(path, ready?.get(path) ?? (yield* compilingFile(name, path, texts)));
  }
  const stack = {
    name,
    scopes: scopesOf(compiled),
    sandboxes: declarationsOf<DeclaredSandbox>("sandbox", sandboxName, compiled, found),
    sources: declarationsOf<Source>("source", sourceName, compiled, found),
    capabilities: declarationsOf<Capability>("capability", capabilityName, compiled, found),
    closedNamespaces: (compiled.get(notebooksPath)?.value ?? {}) as ClosedNamespaces,
    access: compiled.get(accessPath)?.value as CompiledStack["access"],
    tenant: compiled.get(tenantPath)?.value as CompiledStack["tenant"],
  };
  for (const { problems } of compiled.values()) found.push(...problems);
  yield;
  const problems = found.map((problem) => ({ ...problem, file: problem.file ? `${name}/${problem.file}` : name }));
  const ordered = inReadingOrder(problems);
  // A stored stack may have had a folder of that name before it meant anything. Lint refuses a new one.
  const isSource = (file: string): boolean => file.startsWith(`${name}/${sourceFolder}/`) && /\.ya?ml$/i.test(file);
  const error = ordered.find(({ severity, file }) => severity === "error" && !isSource(file));
  return { stack: { ...stack, error: error && formatProblem(error) }, problems: ordered };
}

export function acceptedFiles(name: string, files: StackFiles, problems: Problem[] = []): Texts {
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

function scopesOf(compiled: CompiledFiles): RuleStack["scopes"] {
  const scopes = new Map<number, Rule[]>();
  // The sort is stable, so files of one name keep the order of their paths.
  const byFileName = [...compiled].sort(([a], [b]) => byteOrder(posix.basename(a), posix.basename(b)));
  for (const [path, { value }] of byFileName) {
    const role = roleOf(path);
    if (role.kind === "rule" && value) scopes.set(role.scope, [...(scopes.get(role.scope) ?? []), value as Rule]);
  }
  return [...scopes].map(([number, rules]) => ({ number, rules })).sort((a, b) => a.number - b.number);
}

function declarationsOf<Declared extends { name: string }>(
  kind: DeclarationKind,
  nameSchema: z.ZodString,
  compiled: CompiledFiles,
  problems: Problem[],
): Map<string, Declared> {
  const declared = new Map<string, Declared>();
  const firstPaths = new Map<string, string>();
  for (const [path, { value }] of compiled) {
    const role = roleOf(path);
    if (role.kind !== kind) continue;
    const issue = nameSchema.safeParse(role.name).error?.issues[0];
    const first = firstPaths.get(role.name);
    if (issue) problems.push(errorIn(path, `the file's name is the ${kind}'s, and ${issue.message}`));
    else if (first) problems.push(errorIn(path, `${first} already declares this ${kind}; keep one of the two`));
    else firstPaths.set(role.name, path);
    if (value && !issue && !first) declared.set(role.name, { name: role.name, ...value } as Declared);
  }
  return declared;
}
