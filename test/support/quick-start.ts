import { dirname, join } from "node:path";
import { freePorts } from "./chassis.js";
import { runExamples } from "./doc-examples.js";
import { start, txcoBin } from "./processes.js";
import { scratch } from "./scratch.js";

/** Follows the quick start in an empty folder, with the `txco` that is in `bin`. Answers the chassis's data folder. */
export async function followQuickStart(bin = dirname(txcoBin)) {
  const [cwd, state] = [scratch(), scratch()];
  const env = { XDG_STATE_HOME: state };
  await start(join(bin, "txco"), ["dev", ...freePorts], { cwd, env }).prints(/txco is ready/);
  await runExamples("README.md", { cwd, env, bin, edit: (text) => text.slice(text.indexOf("## Quick start")) });
  return join(state, "txco");
}
