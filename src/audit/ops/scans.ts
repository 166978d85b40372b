import * as z from "zod";
import type { Head } from "../../ledger/commit-tag.js";
import { LedgerFault } from "../../ledger/errors.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { Scanner } from "../proof/scanner.js";

export const fault = z.object({ ok: z.literal(false), ledger: z.string(), position: z.int(), problem: z.string() });

export async function faultIn(
  scanner: Scanner,
  ledger: Ledger,
  head: Head,
): Promise<z.infer<typeof fault> | undefined> {
  try {
    await scanner.verify(ledger, head);
    return undefined;
  } catch (error) {
    if (!(error instanceof LedgerFault)) throw error;
    return { ok: false, ledger: ledger.tenant, position: error.position, problem: error.problem };
  }
}
