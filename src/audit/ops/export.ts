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
  async run(_params, context, { scanner }: AuditNeeds) {
    const { ledger } = context.tenant;
    const head = await headAfter(context, { type: "LedgerExported", data: {} });
    const { checkpoint, key } = signHead(ledger, head);
    const headers = { "txco-checkpoint": Buffer.from(checkpoint).toString("base64"), "txco-key": key };
    return { headers, lines: scanner.lines(ledger, head) };
  },
});
