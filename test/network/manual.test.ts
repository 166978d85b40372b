import { test } from "vitest";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";
import { startPlainOrigin } from "../support/origin.js";
import { lacks, scratch } from "../support/scratch.js";
import { key } from "./support.js";

test.skipIf(lacks("curl"))("the guide runs, with a stand-in for GitHub", async () => {
  const { origin } = await startPlainOrigin(({ headers }, response) =>
    response.end(headers.authorization === `Bearer ${key}` ? '{"full_name": "acme/site"}' : "{}"),
  );
  const { data } = await startNode();
  await runExamples("docs/guides/network.md", {
    cwd: scratch({ token: `${key}\n` }),
    env: { TXCO_DATA: data, API: origin },
  });
});
