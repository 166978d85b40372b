import { expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { examplesOf, runExamples } from "../support/doc-examples.js";
import { generateHistory } from "../support/history.js";

const page = "docs/incident.md";

test("the incident page's commands print what it shows, and its rule would stop previews alone", async () => {
  const node = await startNode({ data: await generateHistory() });
  const printed = await runExamples(page, { env: { TXCO_DATA: node.data } });
  const whoFlips = printed[examplesOf(page).findIndex(({ command }) => command.includes("sort -u"))];
  expect(whoFlips.match(/^\w+:\w+$/gm)).toEqual(["service:preview"]);
}, 400_000);
