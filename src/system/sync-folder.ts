import { closeSync, fsyncSync, openSync } from "node:fs";

/** Makes a folder's new and renamed entries survive a power cut. */
export function syncFolder(folder: string): void {
  const descriptor = openSync(folder, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
