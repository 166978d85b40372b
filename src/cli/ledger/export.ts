import { type Download, writeExport } from "../../audit/proof/export-writer.js";
import { type WitnessReport, witnessReport } from "../../audit/proof/witness-report.js";
import { progress } from "../io/output.js";
import type { Session } from "../session.js";
import { cosignedBy, warnOfMissing } from "../witnesses/missing.js";
import { headFields } from "./outcome.js";
import { saving } from "./saving.js";

export async function exportLedger(session: Session, out: string): Promise<void> {
  const { client } = session;
  let witnesses: WitnessReport | undefined;
  const download = async (): Promise<Download> => {
    const response = await client.stream("/ledger/export", { body: "{}" });
    const decoded = (name: string): string => Buffer.from(String(response.headers[name]), "base64").toString();
    if ("txco-witnesses" in response.headers) witnesses = witnessReport.parse(JSON.parse(decoded("txco-witnesses")));
    return { checkpoint: decoded("txco-checkpoint"), key: String(response.headers["txco-key"]), body: response };
  };
  const meter = progress("exporting");
  const head = await saving(client, out, writeExport(out, download, meter.update).finally(meter.end));
  warnOfMissing("export", witnesses);
  session.record({ out, ...headFields(head), ...cosignedBy(witnesses) });
}
