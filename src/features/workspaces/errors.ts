import { IsolationError } from "../../isolation/errors.js";
import { asRefused } from "../../runtime/op.js";
import { VariableError } from "../../system/exact-spawn.js";
import { FileError } from "../../system/memory-file.js";

export type WorkspaceErrorCode =
  | "bad_request"
  | "disabled"
  | "grant_refused"
  | "grant_unavailable"
  | "secret_not_found"
  | "start_failed"
  | "timeout"
  | "unavailable";

/** Becomes `workspace.error` in the envelope. */
export class WorkspaceError extends Error {
  readonly code: WorkspaceErrorCode;
  /** The approval that holds the command's opening back. */
  readonly approval: string | undefined;

  constructor(code: WorkspaceErrorCode, message: string, approval?: string) {
    super(message);
    this.approval = approval;
    this.code = code;
  }
}

/** Undefined for an error that nothing foresaw, which is a bug. */
export function asWorkspaceError(error: unknown): WorkspaceError | undefined {
  if (error instanceof WorkspaceError) return error;
  if (error instanceof VariableError || error instanceof FileError || error instanceof IsolationError)
    return new WorkspaceError("start_failed", error.message);
  const refused = asRefused(error);
  if (refused === undefined) return undefined;
  if (refused.code === "invalid_arg") return new WorkspaceError("bad_request", refused.message);
  return new WorkspaceError(refused.code === "not_found" ? "secret_not_found" : "unavailable", refused.message);
}
