import { mkdir, mkdtemp, readdir, rename, rm, rmdir } from "node:fs/promises";
import { join } from "node:path";

/** Lets `fill` write files out of sight, and moves them into `folder` only if it succeeds. */
export async function throughDraft<Result>(folder: string, fill: (draft: string) => Promise<Result>): Promise<Result> {
  const made = await mkdir(folder, { recursive: true, mode: 0o700 });
  const draft = await mkdtemp(join(folder, ".unfinished-"));
  try {
    const result = await fill(draft);
    for (const name of await readdir(draft)) await rename(join(draft, name), join(folder, name));
    return result;
  } finally {
    await rm(draft, { recursive: true });
    if (made !== undefined && (await readdir(folder)).length === 0) await rmdir(folder);
  }
}
