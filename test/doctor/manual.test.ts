import { test } from "vitest";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";

test("the guide's examples print what it shows", async () => {
  await runExamples("docs/guides/doctor.md", { env: { TXCO_DATA: (await startNode()).data } });
});
