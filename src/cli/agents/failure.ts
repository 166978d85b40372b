import { ApiError } from "../../client/transport.js";
import { type Failure, LifecycleError } from "../../lifecycle/errors.js";
import { CliError, unreachableExit } from "../io/errors.js";

export function failureOf(error: unknown): Failure {
  if (error instanceof CliError || error instanceof LifecycleError) {
    return { code: error.code, message: error.message, exitCode: error.exitCode, approval: error.approval };
  }
  if (!(error instanceof ApiError)) return { code: "failed", message: (error as Error).message, exitCode: 1 };
  return { code: error.code, message: error.message, exitCode: error.status === 0 ? unreachableExit : 1 };
}

export function asCliError({ code, message, exitCode, approval }: Failure): CliError {
  return new CliError(code, message, exitCode, approval);
}
