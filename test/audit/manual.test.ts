import { test } from "vitest";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";
import { generateHistory } from "../support/history.js";

test("the examples of docs/audit.md print what they show", async () => {
  const node = await startNode({ data: await generateHistory() });
  await runExamples("docs/audit.md", { env: { TXCO_DATA: node.data } });
});
