import { test } from "vitest";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";
import { lacks } from "../support/scratch.js";

test.each(["docs/guides/stacks.md", "docs/guides/capabilities.md"])("the examples of %s run as shown", async (page) => {
  await runExamples(page, { env: { TXCO_DATA: (await startNode()).data } });
});

test.skipIf(lacks("curl"))("the example of docs/guides/web-requests.md runs as shown", async () => {
  const { data, webUrl } = await startNode({ webStack: "site" });
  await runExamples("docs/guides/web-requests.md", { env: { TXCO_DATA: data, WEB: webUrl, no_proxy: "127.0.0.1" } });
});
