export type { Problem } from "../rules/index.js";
export type { Capability } from "./capability-file.js";
export {
  type CompiledStack,
  compileStack,
  compilingStack,
  type StackCompilation,
  type StackFiles,
} from "./compile-stack.js";
export { stackLimits } from "./limits.js";
export { lintingStacks, lintStacks, sizeProblem } from "./lint.js";
export { formatProblem, shownPath } from "./problems.js";
