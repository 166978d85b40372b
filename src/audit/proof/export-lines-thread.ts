import { yieldToParent } from "../../system/thread.js";
import { type Export, exportedLines } from "./export-folder.js";

/** One string crosses between threads for far less than its lines would. */
await yieldToParent(async function* (source: Export): AsyncGenerator<string> {
  for await (const lines of exportedLines(source)) yield lines.join("\n");
});
