import { ApiError } from "../../client/transport.js";
import { IsolationError } from "../../isolation/errors.js";
import { type Failure, LifecycleError } from "../../lifecycle/errors.js";
import { CliError, unreachableExit } from "./errors.js";

/** What the user is told of an error, and the exit status that goes with it. */
export function failureOf(error: unknown): Failure {
  if (error instanceof CliError || error instanceof LifecycleError) {
    return { code: error.code, message: error.message, exitCode: error.exitCode, approval: error.approval };
  }
  if (error instanceof IsolationError) return { code: error.code, message: error.message, exitCode: error.exitCode };
  if (error instanceof ApiError) {
    return { code: error.code, message: error.message, exitCode: error.status === 0 ? unreachableExit : 1 };
  }
  return { code: "failed", message: error instanceof Error ? error.message : String(error), exitCode: 1 };
}
