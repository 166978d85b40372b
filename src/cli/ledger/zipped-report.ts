import { mkdtemp, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type UnzipFileInfo, unzipSync } from "fflate";
import { ProofFailure } from "../../audit/proof/failure.js";
import { reportFiles } from "../../audit/report/sections.js";

/** Of the zip, and of the report in it. Both are held in memory. */
const bytesMax = 1024 ** 3;

/** A folder that was zipped again has its name in front of each file's. */
function fileOf(entry: string): string {
  return (entry.split(/[\\/]/).at(-1) as string).toLowerCase();
}

function tooLarge(zip: string): ProofFailure {
  return new ProofFailure(`${zip} holds over 1 GiB; unzip it, and name the folder`);
}

async function reportIn(zip: string): Promise<[file: string, bytes: Uint8Array][]> {
  if ((await stat(zip)).size > bytesMax) throw tooLarge(zip);
  const seen = new Set<string>();
  let bytes = 0;
  const filter = ({ name, originalSize }: UnzipFileInfo): boolean => {
    const file = fileOf(name);
    if (!reportFiles.includes(file)) return false;
    // A reader might open the one that was not checked.
    if (seen.has(file)) throw new ProofFailure(`${zip} holds more than one ${file}; verify one report at a time`);
    seen.add(file);
    bytes += originalSize;
    if (bytes > bytesMax) throw tooLarge(zip);
    return true;
  };
  try {
    const entries = Object.entries(unzipSync(await readFile(zip), { filter }));
    if (entries.length > 0) return entries.map(([name, content]) => [fileOf(name), content]);
  } catch (error) {
    if (error instanceof ProofFailure) throw error;
    throw new ProofFailure(`${zip} cannot be unzipped (${(error as Error).message}); download it again`);
  }
  throw new ProofFailure(`${zip} holds no access review; for an export, unzip it and name the folder`);
}

/** Gives `check` the report's files in a temporary folder. Nothing else in the zip is unpacked. */
export async function withUnzipped<Result>(zip: string, check: (folder: string) => Promise<Result>): Promise<Result> {
  const files = await reportIn(zip);
  const folder = await mkdtemp(join(tmpdir(), "txco-report-"));
  try {
    for (const [file, bytes] of files) await writeFile(join(folder, file), bytes);
    return await check(folder);
  } catch (error) {
    if (error instanceof ProofFailure) error.message = error.message.replaceAll(folder, () => zip);
    throw error;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
