import type { TxcoClient } from "../../client/client.js";
import { CliError } from "../io/errors.js";

/** Explains the ways in which saving a download to the folder `out` can fail. */
export async function saving<Result>(client: TxcoClient, out: string, work: Promise<Result>): Promise<Result> {
  try {
    return await work;
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code === "ECONNRESET") {
      // A stream cannot say why it broke. If a fault stopped the ledger, this call's refusal names the place.
      await client.call("ledger/status", {});
      throw new CliError("unavailable", "the download was cut short, and nothing was written; try again");
    }
    throw syscall === undefined
      ? error
      : new CliError("output_failed", `${out} cannot be written (${code}); check --out`);
  }
}
