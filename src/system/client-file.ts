import { readFileSync } from "node:fs";
import * as z from "zod/mini";
import type { DataFolder } from "./data-folder.js";

const clientFile = z.object({ url: z.string(), web_url: z.string(), token: z.string() });

/** How a command on the chassis's own machine finds it, as an admin. */
export type ClientFile = z.infer<typeof clientFile>;

/** Undefined if no chassis has written one that this user can read. */
export function readClientFile(path: string): ClientFile | undefined {
  try {
    return clientFile.parse(JSON.parse(readFileSync(path, "utf8")), { jitless: true });
  } catch {
    return undefined;
  }
}

/** Where the folder's chassis last listened, or undefined if none has that this user can know of. */
export function readAdminUrl({ urlFile }: DataFolder): string | undefined {
  try {
    return z.url().parse(readFileSync(urlFile, "utf8").trim());
  } catch {
    return undefined;
  }
}

/** `client.json` comes last, since it is the sign that the chassis is ready. */
export async function writeClientFiles(folder: DataFolder, content: ClientFile): Promise<void> {
  // Every command reads this file, and few write it.
  const { default: writeFileAtomic } = await import("write-file-atomic");
  await writeFileAtomic(folder.urlFile, `${content.url}\n`, { mode: 0o600, fsync: false });
  await writeFileAtomic(folder.clientFile, `${JSON.stringify(content)}\n`, { mode: 0o600 });
}
