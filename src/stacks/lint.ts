import { appStack, owningStack } from "../events/names.js";
import { atOnce, type Problem, type Sliced } from "../rules/index.js";
import { accessProblems } from "./access/lint.js";
import { retentionProblems } from "./access/retention-lint.js";
import { type CompiledStack, compileStack, type StackFiles } from "./compile-stack.js";
import { declaredPaths, roleOf } from "./layout.js";
import { stackLimits } from "./limits.js";
import { lintRule } from "./lint-rule.js";
import { sourceProblems } from "./lint-sources.js";
import { namespaceProblems } from "./namespaces.js";
import type { KnownOps } from "./op-options.js";
import { byteOrder, errorIn, inReadingOrder, warningIn } from "./problems.js";
import { doubtAbout } from "./sandbox-values.js";
import type { SourceSchemas } from "./source-file.js";
import { problemAt } from "./yaml-file.js";

interface Linted {
  stack: CompiledStack;
  files: StackFiles;
  problems: Problem[];
}

export interface LintOptions {
  /** For a caller who has compiled them already. */
  readonly compile?: typeof compileStack;
  /** These are all of the tenant's stacks, so what they do not declare does not exist. */
  readonly whole?: boolean;
  /** Without these, what a source has under its kind is not checked. */
  readonly sourceKinds?: SourceSchemas;
}

/** Every problem of these stacks, alone and together. */
export function lintStacks(stacks: Record<string, StackFiles>, knownOps: KnownOps, options?: LintOptions): Problem[] {
  return atOnce(lintingStacks(stacks, knownOps, options));
}

/** As `lintStacks`, a file at a time once they are compiled. */
export function* lintingStacks(
  stacks: Record<string, StackFiles>,
  knownOps: KnownOps,
  { compile = compileStack, whole = false, sourceKinds }: LintOptions = {},
): Sliced<Problem[]> {
  const entries = Object.entries(stacks).sort(([a], [b]) => byteOrder(a, b));
  const tooMuch = sizeProblem(stacks);
  if (tooMuch) return [tooMuch];
  const all = entries.map(([name, files]): Linted => ({ files, ...compile(name, files) }));
  const ofEach: Problem[][] = [];
  for (const each of all) {
    for (const found of problemsOf(each, all, knownOps)) {
      ofEach.push(found);
      yield;
    }
  }
  const compiled = all.map(({ stack }) => stack);
  return inReadingOrder([
    ...ofEach.flat(),
    ...sharedCapabilities(all),
    ...accessProblems(compiled, stacks, whole),
    ...sourceProblems(compiled, stacks, sourceKinds),
    ...retentionProblems(compiled, stacks),
    ...namespaceProblems(compiled),
  ]);
}

/** Stacks that have this problem are not compiled at all. */
export function sizeProblem(stacks: Record<string, StackFiles>): Problem | undefined {
  const entries = Object.entries(stacks).sort(([a], [b]) => byteOrder(a, b));
  const { stacksMax, totalBytesMax } = stackLimits;
  let bytes = 0;
  for (const [index, [name, files]] of entries.entries()) {
    if (index === stacksMax) return errorIn(name, `this stack is past the limit of ${stacksMax} stacks; remove some`);
    for (const text of Object.values(files)) bytes += Buffer.byteLength(text);
    if (bytes > totalBytesMax) return errorIn(name, `the stacks are over the limit of ${totalBytesMax} bytes in all`);
  }
  return undefined;
}

/** One stack's own problems, a file's at a time. */
function* problemsOf(linted: Linted, all: Linted[], knownOps: KnownOps): Generator<Problem[]> {
  const { stack, files, problems } = linted;
  yield problems;
  const app = all.find((each) => each.stack.name === appStack(stack.name));
  const setting = {
    stack: stack.name,
    sandboxes: new Set(declaredPaths(app?.files ?? {}, "sandbox").keys()),
    knownOps,
  };
  for (const rule of stack.scopes.flatMap((scope) => scope.rules)) yield lintRule(rule, setting);
  yield entryProblems(linted, all);
  for (const [name, path] of declaredPaths(files, "sandbox")) yield doubtfulValues(linted, name, path);
}

function entryProblems({ stack, files }: Linted, all: Linted[]): Problem[] {
  if (stack.capabilities.size === 0) return [];
  // A scope that a stack lacks falls back to its parents'.
  const lineage = all.filter((each) => `${stack.name}/`.startsWith(`${each.stack.name}/`));
  if (!lineage.some((each) => each.stack.name === owningStack(stack.name))) return [];
  const roles = lineage.flatMap((each) => Object.keys(each.files)).map(roleOf);
  const lastScope = roles.reduce((last, role) => (role.kind === "rule" ? Math.max(last, role.scope) : last), -1);
  return [...declaredPaths(files, "capability")].flatMap(([name, path]) => {
    const entry = stack.capabilities.get(name)?.entry;
    if (entry === undefined || entry <= lastScope) return [];
    return [
      warningIn(`${stack.name}/${path}`, `no rule is in scope ${entry} or after it, so no call will be answered`),
    ];
  });
}

function doubtfulValues({ stack, files }: Linted, name: string, path: string): Problem[] {
  return (stack.sandboxes.get(name)?.values ?? [])
    .flatMap(({ variable, value }) => {
      const doubt = doubtAbout(value);
      return doubt === undefined ? [] : { variable, doubt };
    })
    .slice(0, stackLimits.problemsPerFileMax)
    .map(
      ({ variable, doubt }): Problem => ({
        ...problemAt(`${stack.name}/${path}`, files[path] ?? "", ["values", variable], `${variable} ${doubt}`),
        severity: "warning",
      }),
    );
}

function sharedCapabilities(all: Linted[]): Problem[] {
  const answeredBy = new Map<string, string>();
  const problems: Problem[] = [];
  for (const { stack, files } of all) {
    for (const [name, path] of declaredPaths(files, "capability")) {
      const first = answeredBy.get(name);
      const message = `the stack ${first} already answers ${name}; only one stack may declare a capability`;
      if (first === undefined) answeredBy.set(name, stack.name);
      else problems.push(errorIn(`${stack.name}/${path}`, message));
    }
  }
  return problems;
}
