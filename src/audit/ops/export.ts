import { defineDownload } from "../../runtime/download.js";
import { reviewers } from "../../runtime/op.js";
import { noParams } from "../../runtime/shapes.js";
import { headAfter, signHead } from "./heads.js";
import type { AuditNeeds } from "./needs.js";

export const exportDownload = defineDownload({
  callers: reviewers,
  ledger: "any",
  summary: "Stream every event's exact line. The headers Txco-Checkpoint (in base64) and Txco-Key vouch for them.",
  params: noParams,
  async run(_params, context, { scanner, witnesses }: AuditNeeds) {
    const { ledger } = context.tenant;
    const exported = await headAfter(context, { type: "LedgerExported", data: {} });
    const { head, lines, witnesses: report } = await witnesses.covering(context.tenant, exported);
    const { checkpoint, key } = signHead(ledger, head, lines);
    const headers = {
      "txco-checkpoint": Buffer.from(checkpoint).toString("base64"),
      "txco-key": key,
      ...(report && { "txco-witnesses": Buffer.from(JSON.stringify(report)).toString("base64") }),
    };
    return { headers, lines: scanner.lines(ledger, head) };
  },
});
