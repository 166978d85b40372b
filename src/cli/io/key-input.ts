import { existsSync } from "node:fs";
import { readKeptFile } from "../../audit/proof/kept-file.js";
import { usageError } from "./errors.js";

/** Public keys, each given as itself or in a file with one on each line. `#` starts a line of comment there. */
export async function keysGiven<Key>(
  given: readonly string[],
  parse: (text: string) => Key | undefined,
  complaint: string,
): Promise<Key[]> {
  const keys: Key[] = [];
  for (const each of given) {
    const isFile = existsSync(each);
    const lines = (isFile ? await readKeptFile(each) : each).split("\n").map((line) => line.trim());
    const listed = lines.filter((line) => line !== "" && !line.startsWith("#"));
    if (listed.length === 0) throw usageError(`${complaint}; ${isFile ? `${each} has none` : "it is empty"}`);
    for (const line of listed) {
      const key = parse(line);
      if (key === undefined) throw usageError(isFile ? `${complaint}; ${each} has a line that is not` : complaint);
      keys.push(key);
    }
  }
  return keys;
}
