/** A failure that the user can act on. It is plain data too, since it may have to cross from process to process. */
export interface Failure {
  readonly code: string;
  readonly message: string;
  readonly exitCode: number;
}

export class LifecycleError extends Error implements Failure {
  readonly code: string;
  readonly exitCode: number;

  constructor(code: string, message: string, exitCode: number = 1) {
    super(message);
    this.code = code;
    this.exitCode = exitCode;
  }
}

export function errnoOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}
