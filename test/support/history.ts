import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { start } from "./processes.js";
import { scratch } from "./scratch.js";

const generator = fileURLToPath(new URL("../../scripts/history/generate.js", import.meta.url));

/** A new data folder with the generated 90-day history, for `startNode({ data })`. */
export async function generateHistory() {
  const data = join(scratch(), "data");
  const { code, stderr } = await start(process.execPath, [generator, data]).ended;
  if (code !== 0) throw new Error(`The history was not generated: ${stderr}`);
  return data;
}
