import { beforeAll, expect, test } from "vitest";
import { copyOf } from "../proof/support.js";
import { startNode } from "../support/chassis.js";
import { examplesOf, runExamples } from "../support/doc-examples.js";
import { generateHistory } from "../support/history.js";

const timeout = 400_000;
let history;
beforeAll(async () => {
  history = await generateHistory();
}, timeout);

async function run(page) {
  const node = await startNode({ data: copyOf(history) });
  return runExamples(page, { env: { TXCO_DATA: node.data } }).finally(() => node.stop());
}

test.each(["docs/audit.md", "docs/quarterly-review.md"])("the commands of %s print what it shows", { timeout }, run);

test("the incident page's commands print what it shows, and its rule would stop previews alone", {
  timeout,
}, async () => {
  const page = "docs/incident.md";
  const printed = await run(page);
  const whoFlips = printed[examplesOf(page).findIndex(({ command }) => command.includes("sort -u"))];
  expect(whoFlips.match(/^\w+:\w+$/gm)).toEqual(["service:preview"]);
});
