import { readFileSync } from "node:fs";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";

const clientFile = z.object({ url: z.string(), web_url: z.string(), token: z.string() });

/** How a command on the chassis's own machine finds it, as an admin. */
export type ClientFile = z.infer<typeof clientFile>;

/** Undefined if no chassis has written one that this user can read. */
export function readClientFile(path: string): ClientFile | undefined {
  try {
    return clientFile.parse(JSON.parse(readFileSync(path, "utf8")));
  } catch {
    return undefined;
  }
}

export function writeClientFile(path: string, content: ClientFile): Promise<void> {
  return writeFileAtomic(path, `${JSON.stringify(content)}\n`, { mode: 0o600 });
}
