import { yieldToParent } from "../../system/thread.js";
import { type BackupItem, type BackupJob, readLedgers } from "./backup.js";

function line(item: BackupItem): string {
  return `${JSON.stringify(item)}\n`;
}

await yieldToParent(async function* (job: BackupJob): AsyncGenerator<string> {
  try {
    for await (const item of readLedgers(job)) yield line(item);
  } catch (error) {
    yield line({ kind: "failure", message: (error as Error).message });
  }
});
