import type { BackupJob } from "../chassis/maintenance/backup.js";
import { adminOnly } from "../chassis/op.js";
import { noParams } from "../chassis/ops/shapes.js";
import { accept } from "../commands/decision.js";
import { fromThread } from "../system/thread.js";
import { defineDownload } from "./download.js";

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
    return { lines: fromThread<string>("chassis/maintenance/backup-thread.js", job, stopping) };
  },
});
