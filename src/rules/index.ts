export { compileRule } from "./compile.js";
export { isObject, type Json, type JsonObject } from "./json.js";
export { ruleFileBytesMax } from "./limits.js";
export { readPath } from "./paths.js";
export { bootStack, withoutReservedFields } from "./reserved.js";
export type { Problem, Rule } from "./rule.js";
export { runStack } from "./run.js";
export type { OpAnswer, OpCall, RuleRef, RuleStack, RunOptions, RunResult } from "./run-types.js";
