import { test } from "vitest";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";

test.each(["docs/guides/stacks.md", "docs/guides/capabilities.md"])("the examples of %s run as shown", async (page) => {
  await runExamples(page, { env: { TXCO_DATA: (await startNode()).data } });
});
