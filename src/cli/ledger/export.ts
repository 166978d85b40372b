import { type Download, writeExport } from "../../audit/proof/export-writer.js";
import type { TxcoClient } from "../../client/client.js";
import { CliError } from "../io/errors.js";
import { progress } from "../io/output.js";
import type { Session } from "../session.js";
import { headFields } from "./outcome.js";

async function download(client: TxcoClient): Promise<Download> {
  const response = await client.stream("/ledger/export", { body: "{}" });
  const checkpoint = Buffer.from(String(response.headers["txco-checkpoint"]), "base64").toString();
  return { checkpoint, key: String(response.headers["txco-key"]), body: response };
}

export async function exportLedger(session: Session, out: string): Promise<void> {
  const { client } = session;
  const meter = progress("exporting");
  try {
    session.record({ out, ...headFields(await writeExport(out, () => download(client), meter.update)) });
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (syscall !== undefined) throw new CliError("output_failed", `${out} cannot be written (${code}); check --out`);
    if (code !== "ECONNRESET") throw error;
    // A stream cannot say why it broke. If a fault stopped the ledger, this call's refusal names the place.
    await client.call("ledger/status", {});
    throw new CliError("unavailable", "the export was cut short, and nothing was written; try again");
  } finally {
    meter.end();
  }
}
