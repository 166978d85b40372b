import { test } from "vitest";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";

test("the examples of the operations page work", async () => {
  await runExamples("docs/guides/operations.md", { env: { TXCO_DATA: (await startNode()).data } });
});
