import type { RefusalCode } from "../commands/decision.js";

/** A command was not carried out. Callers branch on `code`; the message holds no secret. */
export class Refused extends Error {
  readonly code: RefusalCode;
  /** For a repeat inside the refusal window: the request under which the trace has the refusal. */
  readonly rid: string | undefined;
  /** With `approval_required`: the approval to wait for. */
  readonly approval: string | undefined;

  constructor(code: RefusalCode, message: string, rid?: string, approval?: string) {
    super(message);
    this.approval = approval;
    this.code = code;
    this.rid = rid;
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
