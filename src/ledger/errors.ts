import type { RefusalCode } from "../commands/decision.js";

/** A command was not carried out. Callers branch on `code`; the message holds no secret. */
export class Refused extends Error {
  readonly code: RefusalCode;

  constructor(code: RefusalCode, message: string) {
    super(message);
    this.code = code;
  }
}

/** The store's history is not the one that was written. `position` is the first place where that shows. */
export class LedgerFault extends Error {
  readonly position: number;
  readonly problem: string;

  constructor(position: number, problem: string) {
    super(`at position ${position}: ${problem}`);
    this.position = position;
    this.problem = problem;
  }
}
