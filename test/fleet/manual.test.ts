import { test } from "vitest";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";

test.each(["docs/guides/backups.md", "docs/guides/keys.md"])("the examples of %s work", async (page) => {
  await runExamples(page, { env: { TXCO_DATA: (await startNode()).data } });
});
