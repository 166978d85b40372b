import { constants } from "node:os";

export const unreachableExit = 69;
export const refusedExit = 77;

/** A failure that the user can act on. The message names the cause and the next step, and never holds a secret. */
export class CliError extends Error {
  readonly code: string;
  readonly exitCode: number;
  /** The approval that held the request back. */
  readonly approval: string | undefined;

  constructor(code: string, message: string, exitCode: number = 1, approval?: string) {
    super(message);
    this.approval = approval;
    this.name = "CliError";
    this.code = code;
    this.exitCode = exitCode;
  }
}

/** Once this is reported, the command ends by the signal. */
export class Interrupted extends CliError {
  readonly signal: NodeJS.Signals;

  constructor(signal: NodeJS.Signals, message: string, code: string = "interrupted") {
    super(code, message, 128 + constants.signals[signal]);
    this.signal = signal;
  }
}

export function usageError(message: string): CliError {
  return new CliError("usage", message, 2);
}
