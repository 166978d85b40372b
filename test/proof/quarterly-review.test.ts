import { test } from "vitest";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";
import { generateHistory } from "../support/history.js";

test("the quarterly review in the docs runs as written", { timeout: 240_000 }, async () => {
  const node = await startNode({ data: await generateHistory() });
  await runExamples("docs/quarterly-review.md", { env: { TXCO_DATA: node.data } });
});
