import { grantStackName, owningStack, tenantStackName } from "../../events/names.js";
import type { Problem } from "../../rules/index.js";
import type { CompiledStack, StackFiles } from "../compile-stack.js";
import { tenantPath } from "../layout.js";
import { warningIn } from "../problems.js";
import { placed } from "./lint.js";
import { isBrief, retentionInWords } from "./retention.js";

/** Retentions that look like a slip, and `_grant` rules that would come to refuse everything once entries are erased. */
export function retentionProblems(
  compiled: readonly CompiledStack[],
  stacks: Readonly<Record<string, StackFiles>>,
): Problem[] {
  const retention = compiled.find(({ name }) => name === tenantStackName)?.tenant?.retention ?? {};
  const brief = Object.entries(retention).flatMap(([kind, seconds]) => {
    if (seconds === undefined || !isBrief(seconds)) return [];
    const message = `this erases ${kind} after only ${retentionInWords(seconds)}; for months or years, write days, such as 180d`;
    return { stack: tenantStackName, file: tenantPath, path: ["retention", kind], message };
  });
  return [
    ...placed(brief, stacks).map((problem): Problem => ({ ...problem, severity: "warning" })),
    ...compiled.flatMap((stack) => (retention.notebooks ? unboundedReads(stack, retention.notebooks) : [])),
  ];
}

function unboundedReads({ name, scopes }: CompiledStack, retention: number): Problem[] {
  if (owningStack(name) !== grantStackName) return [];
  const message =
    `notebook entries are erased after ${retentionInWords(retention)}, and this rule refuses each request once it ` +
    "reads one that is; give it a since that is shorter than that";
  return scopes
    .flatMap(({ rules }) => rules)
    .filter(({ exec, params }) => exec?.target === "txco://notebook/read" && !params.some(({ key }) => key === "since"))
    .map(({ file, exec }) => warningIn(`${name}/${file}`, message, exec));
}
