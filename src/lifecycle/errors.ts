/** A failure that the user can act on. It is plain data too, since it may have to cross from process to process. */
export interface Failure {
  readonly code: string;
  readonly message: string;
  readonly exitCode: number;
  /** The approval that held the worker's grant back. */
  readonly approval?: string | undefined;
}

export class LifecycleError extends Error implements Failure {
  readonly code: string;
  readonly exitCode: number;
  readonly approval: string | undefined;

  constructor(code: string, message: string, exitCode: number = 1, approval?: string) {
    super(message);
    this.approval = approval;
    this.code = code;
    this.exitCode = exitCode;
  }
}

export function errnoOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}
