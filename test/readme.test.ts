import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startNode } from "./support/chassis.js";
import { runExamples } from "./support/doc-examples.js";
import { startPlainOrigin } from "./support/origin.js";
import { followQuickStart } from "./support/quick-start.js";
import { setSecret } from "./support/release.js";
import { lacks, scratch } from "./support/scratch.js";

test.skipIf(lacks("curl"))("the README's first example prints what it shows, with a stand-in for GitHub", async () => {
  const key = "made-up-github-token";
  const { origin, seen } = await startPlainOrigin((_request, response) => response.end('{ "full_name": "acme/site" }'));
  const edit = (text) => text.slice(0, text.indexOf("## Quick start")).replaceAll("https://api.github.com", origin);
  const readme = edit(readFileSync(new URL("../README.md", import.meta.url), "utf8"));
  const [, path, sandbox] = /```yaml\n# (\S+)\n(.*?)```/s.exec(readme);
  const cwd = scratch({
    [path]: sandbox,
    "OPS/bot/ACCESS.yaml": 'principals: { "service:bot": { sandboxes: [github] } }',
  });

  const node = await startNode();
  await setSecret(node.client, "GITHUB_PAT", key);
  expect(await node.cli(["apply"], { cwd })).toMatchObject({ code: 0 });
  await runExamples("README.md", { cwd, env: { TXCO_DATA: node.data }, edit });
  expect(seen.map(({ method, headers }) => [method, headers.authorization])).toEqual([["GET", `Bearer ${key}`]]);
});

test("the README's quick start prints what it shows", () => followQuickStart());

test("the examples of the concepts print what they show", async () => {
  await runExamples("docs/start/concepts.md", { env: { TXCO_DATA: (await startNode()).data } });
});
