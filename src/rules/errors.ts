// Messages end up in the ledger, so they never quote a value from the envelope.

/** Stops one rule. */
export class RuleError extends Error {}

/** Stops the whole run. */
export class RunError extends Error {
  readonly kind: "error" | "loop" | "too_costly";
  constructor(kind: RunError["kind"], message: string) {
    super(message);
    this.kind = kind;
  }
}
