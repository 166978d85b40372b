export type { Problem } from "../rules/index.js";
export type { Capability } from "./capability-file.js";
export { type CompiledStack, compileStack, type StackFiles } from "./compile-stack.js";
export { stackLimits } from "./limits.js";
export { lintStacks } from "./lint.js";
export { formatProblem, shownPath } from "./problems.js";
