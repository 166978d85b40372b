import { type LedgerFault, Refused } from "../ledger/errors.js";
import type { Ledger } from "../ledger/ledger.js";

/** Whichever reader finds that the store was altered stops the ledger. Answers what to tell the caller. */
export function stopFor(ledger: Ledger, fault: LedgerFault): Refused {
  if (ledger.fault === undefined) ledger.halt(fault);
  return new Refused("disabled", `the ledger ${ledger.tenant} is stopped, ${fault.message}`);
}
