import { tenantStackName } from "../events/names.js";
import type { Problem } from "../rules/index.js";
import { tenantPath } from "./layout.js";
import { stackLimits } from "./limits.js";

export type Place = Pick<Problem, "line" | "column">;

const fileStart: Place = { line: 1, column: 1 };

export function errorIn(file: string, message: string, place: Place = fileStart): Problem {
  return { file, line: place.line, column: place.column, severity: "error", message };
}

export function warningIn(file: string, message: string, place: Place = fileStart): Problem {
  return { ...errorIn(file, message, place), severity: "warning" };
}

export function byteOrder(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

export function inReadingOrder(problems: Problem[]): Problem[] {
  return problems.toSorted((a, b) => byteOrder(a.file, b.file) || a.line - b.line || a.column - b.column);
}

/** Where a stack's file is in the folder of stacks. */
export function shownPath(file: string): string {
  return file === `${tenantStackName}/${tenantPath}` ? tenantPath : file;
}

/** The form that editors and CI logs turn into links. Pass it through `terminalText` to print it. */
export function formatProblem(problem: Problem): string {
  return `${shownPath(problem.file)}:${problem.line}:${problem.column}: ${problem.severity}: ${problem.message}`;
}

/** As many of one file's problems as are worth showing, errors first so that warnings never crowd one out. */
export function firstProblems(problems: Problem[]): Problem[] {
  const rank = (problem: Problem): number => (problem.severity === "error" ? 0 : 1);
  return problems.toSorted((a, b) => rank(a) - rank(b)).slice(0, stackLimits.problemsPerFileMax);
}
