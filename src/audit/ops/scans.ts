import { z } from "zod";
import type { Head } from "../../ledger/commit-tag.js";
import { LedgerFault } from "../../ledger/errors.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { Chassis } from "../../runtime/chassis.js";
import { Scanner } from "../proof/scanner.js";

export const fault = z.object({ ok: z.literal(false), ledger: z.string(), position: z.int(), problem: z.string() });

const scanners = new WeakMap<Chassis, Scanner>();

export function scannerOf(chassis: Chassis): Scanner {
  const scanner = scanners.get(chassis) ?? new Scanner(chassis.storage, chassis.stopping);
  scanners.set(chassis, scanner);
  return scanner;
}

export async function faultIn(
  chassis: Chassis,
  ledger: Ledger,
  head: Head,
): Promise<z.infer<typeof fault> | undefined> {
  try {
    await scannerOf(chassis).verify(ledger, head);
    return undefined;
  } catch (error) {
    if (!(error instanceof LedgerFault)) throw error;
    return { ok: false, ledger: ledger.tenant, position: error.position, problem: error.problem };
  }
}
