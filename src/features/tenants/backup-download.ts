import { accept } from "../../commands/decision.js";
import type { BackupJob } from "../../ledger/maintenance/backup.js";
import { defineDownload } from "../../runtime/download.js";
import { adminOnly } from "../../runtime/op.js";
import { noParams } from "../../runtime/shapes.js";
import { fromThread } from "../../system/thread.js";

export const backupDownload = defineDownload({
  summary: "Stream every ledger, with its sealed values and wrapped keys, for `txco ledger backup` to write.",
  callers: adminOnly,
  ledger: "system",
  params: noParams,
  async run(_params, context) {
    const { storage, stopping } = context.chassis;
    await context.submit(() => accept([{ type: "BackupRequested", data: {} }], () => undefined));
    const job: BackupJob = { storeUrl: storage.storeUrl, master: storage.master, headsFolder: storage.folder.heads };
    // In a thread, so that releases keep flowing.
    return { lines: fromThread<string>("ledger/maintenance/backup-thread.js", job, stopping) };
  },
});
