import { appending } from "../../commands/decision.js";
import type { BackupJob } from "../../ledger/maintenance/backup.js";
import type { Storage } from "../../ledger/storage.js";
import { defineDownload } from "../../runtime/download.js";
import { adminOnly } from "../../runtime/op.js";
import { noParams } from "../../runtime/shapes.js";
import { fromThread } from "../../system/thread.js";

export const backupDownload = defineDownload({
  summary: "Stream every ledger, with its sealed values and wrapped keys, for `txco ledger backup` to write.",
  callers: adminOnly,
  ledger: "system",
  params: noParams,
  async run(_params, context, { storage, stopping }: { storage: Storage; stopping: AbortSignal }) {
    await context.submit(appending({ type: "BackupRequested", data: {} }));
    const job: BackupJob = { storeUrl: storage.storeUrl, master: storage.master, headsFolder: storage.folder.heads };
    // In a thread, so that releases keep flowing.
    return { lines: fromThread<string>("ledger/maintenance/backup-thread.js", job, stopping) };
  },
});
