import { appStack, grantStackName, owningStack } from "../events/names.js";
import type { Problem, Rule } from "../rules/index.js";
import type { CompiledStack } from "./compile-stack.js";
import { notebooksPath } from "./layout.js";
import { errorIn, warningIn } from "./problems.js";

/** A notebook namespace that only some stacks append to. */
export interface ClosedNamespace {
  readonly closedBy: string;
  /** App stacks, so a slot such as `web/canary` is not one unless it is named. */
  readonly writers: readonly string[];
}

export function closedNamespacesOf(stacks: readonly CompiledStack[]): Map<string, ClosedNamespace> {
  const closed = new Map<string, ClosedNamespace>();
  for (const { name, closedNamespaces } of stacks) {
    for (const [namespace, others] of Object.entries(closedNamespaces)) {
      if (!closed.has(namespace)) closed.set(namespace, { closedBy: name, writers: [name, ...others].map(appStack) });
    }
  }
  return closed;
}

/** Why `stack` may not append to a namespace, if it may not. */
export function whyClosed(namespace: string, closed: ClosedNamespace | undefined, stack: string): string | undefined {
  if (closed === undefined || closed.writers.includes(appStack(stack))) return undefined;
  return `the namespace ${namespace} is closed to ${appStack(stack)}; ${closed.closedBy}/${notebooksPath} lists who may append`;
}

/** Namespaces that two stacks close, appends that would be refused, and `_grant` rules that trust an open one. */
export function namespaceProblems(stacks: readonly CompiledStack[]): Problem[] {
  const closed = closedNamespacesOf(stacks);
  return stacks.flatMap(({ name, closedNamespaces, scopes }) => [
    ...Object.keys(closedNamespaces).flatMap((namespace) => {
      const first = closed.get(namespace)?.closedBy;
      const message = `the stack ${first} already closes ${namespace}; list every writer there`;
      return first === name ? [] : errorIn(`${name}/${notebooksPath}`, message);
    }),
    ...scopes.flatMap(({ rules }) => rules).flatMap((rule) => ruleProblems(name, rule, closed)),
  ]);
}

function ruleProblems(
  stack: string,
  { file, exec, params }: Rule,
  closed: ReadonlyMap<string, ClosedNamespace>,
): Problem[] {
  const given = params.findLast(({ key }) => key === "namespace");
  const namespace = given === undefined ? appStack(stack) : given.literal;
  const warn = (message: string): Problem[] => [warningIn(`${stack}/${file}`, message, given ?? exec)];

  if (exec?.target === "txco://notebook/append" && typeof namespace === "string") {
    const why = whyClosed(namespace, closed.get(namespace), stack);
    return why === undefined ? [] : warn(`${why}; the rule will fail when it runs`);
  }
  if (exec?.target !== "txco://notebook/read" || owningStack(stack) !== grantStackName) return [];
  if (typeof namespace !== "string") {
    return warn(
      "this rule decides on a notebook whose namespace may be open to any stack; name a closed one in quotes",
    );
  }
  const cure = `close it in ${grantStackName}/${notebooksPath}, with: closed: { ${JSON.stringify(namespace)}: [] }`;
  return closed.has(namespace) ? [] : warn(`any stack can append to the notebook that this rule decides on; ${cure}`);
}
