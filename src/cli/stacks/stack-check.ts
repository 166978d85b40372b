import { isAbsolute, join, relative } from "node:path";
import { sourceKinds } from "../../features/leases/kinds.js";
import type { OpResult } from "../../server/api.js";
import { knownOps } from "../../server/rule-ops.js";
import { formatProblem, lintStacks, type Problem, shownPath } from "../../stacks/index.js";
import { shownStack } from "../../stacks/layout.js";
import { readStackFolder, type StackFolder } from "../../system/stack-folder.js";
import { CliError } from "../io/errors.js";
import { note } from "../session.js";

const accessShownMax = 50;

export interface Report {
  readonly problems: Problem[];
  readonly errors: number;
}

/** Prints every problem of a folder's stacks, with paths that lead to the files from here. */
export function reportProblems({ root, stacks, problems: unread }: StackFolder): Report {
  const problems = [...unread, ...lintStacks(stacks, knownOps, { sourceKinds })].map((problem) => {
    const path = isAbsolute(problem.file) ? problem.file : join(root, shownPath(problem.file));
    const near = relative(".", path) || ".";
    return { ...problem, file: near.startsWith("..") ? path : near };
  });
  for (const problem of problems) note(formatProblem(problem));
  return { problems, errors: problems.filter(({ severity }) => severity === "error").length };
}

/** Reads and checks a folder that must hold at least one stack, and no error. */
export function checkedFolder(dir: string): StackFolder & Report {
  const folder = readStackFolder(dir);
  const report = reportProblems(folder);
  const first = report.problems.find(({ severity }) => severity === "error");
  if (first !== undefined) {
    const count = report.errors === 1 ? "1 error" : `${report.errors} errors, the first`;
    throw new CliError("invalid_stack", `${count} at ${first.file}:${first.line}:${first.column}: ${first.message}`);
  }
  requireStacks(folder);
  return { ...folder, ...report };
}

/** Call this after `reportProblems`, whose warnings say what was passed over. */
export function requireStacks({ root, stacks, problems }: StackFolder): void {
  if (Object.keys(stacks).length > 0) return;
  const expected = "a stack is a folder that holds SANDBOXES, CAPS or numbered scopes";
  const next = problems[0] ? `See ${problems[0].file}: ${problems[0].message}` : "Start one with: txco init";
  throw new CliError("no_stacks", `${root} holds no stack; ${expected}. ${next}`);
}

/** Of the chassis's warnings, those that are not lint's, which `reportProblems` has printed. */
export function notYetShown(warnings: readonly string[]): string[] {
  return warnings.filter((warning) => !/:\d+:\d+: warning: /.test(warning));
}

export function describeApplied({ stacks, removed, access, warnings }: OpResult<"stack/apply">): string[] {
  const more = access.length - accessShownMax;
  return [
    ...stacks.map(
      ({ name, version, changed }) => `${shownStack(name)}: version ${version}${changed ? " applied" : ", unchanged"}`,
    ),
    ...removed.map((name) => `${shownStack(name)}: removed`),
    ...access.slice(0, accessShownMax),
    ...(more > 0 ? [`and ${more} more changes of access`] : []),
    ...notYetShown(warnings).map((warning) => `warning: ${warning}`),
  ];
}
