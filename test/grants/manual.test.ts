import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { settingFields } from "../../src/runtime/settings.js";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";
import { setUpRelease } from "../support/release.js";
import { lacks } from "../support/scratch.js";

test("the examples of docs/reference/grants.md print what they show", async () => {
  await runExamples("docs/reference/grants.md", { env: { TXCO_DATA: (await startNode()).data } });
});

test("the example of docs/reference/masking.md prints what it shows", async () => {
  const { client, data } = await startNode();
  await setUpRelease(client);
  await runExamples("docs/reference/masking.md", { env: { TXCO_DATA: data } });
});

test.skipIf(lacks("curl"))("the examples of docs/reference/api.md print what they show", async () => {
  const { client, url, token } = await startNode();
  await setUpRelease(client);
  await runExamples("docs/reference/api.md", { env: { URL: url, TOKEN: token, no_proxy: "127.0.0.1" } });
});

test("docs/reference/api.md lists every flag of serve", () => {
  const page = readFileSync(new URL("../../docs/reference/api.md", import.meta.url), "utf8");
  const flags = Object.keys(settingFields).map((field) => `\`--${field.replace(/[A-Z]/g, "-$&").toLowerCase()}\``);
  expect(flags.filter((flag) => !page.includes(flag))).toEqual([]);
});
