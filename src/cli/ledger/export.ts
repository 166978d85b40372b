import { type Download, writeExport } from "../../audit/proof/export-writer.js";
import type { TxcoClient } from "../../client/client.js";
import { progress } from "../io/output.js";
import type { Session } from "../session.js";
import { headFields } from "./outcome.js";
import { saving } from "./saving.js";

async function download(client: TxcoClient): Promise<Download> {
  const response = await client.stream("/ledger/export", { body: "{}" });
  const checkpoint = Buffer.from(String(response.headers["txco-checkpoint"]), "base64").toString();
  return { checkpoint, key: String(response.headers["txco-key"]), body: response };
}

export async function exportLedger(session: Session, out: string): Promise<void> {
  const { client } = session;
  const meter = progress("exporting");
  const written = writeExport(out, () => download(client), meter.update).finally(meter.end);
  session.record({ out, ...headFields(await saving(client, out, written)) });
}
