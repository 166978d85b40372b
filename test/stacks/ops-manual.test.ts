import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { knownOps } from "../../src/server/rule-ops.js";
import { optionsOf } from "../../src/stacks/op-options.js";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";

test("the manual names every op and option that a rule has", () => {
  const page = readFileSync(new URL("../../docs/reference/ops.md", import.meta.url), "utf8");
  const names = [...knownOps].flatMap(([op, { params }]) => [op.replace("txco://", ""), ...optionsOf(params)]);
  expect(names.filter((name) => !page.replaceAll("txco://", "").includes(`\`${name}`))).toEqual([]);
});

test("the manual's examples run as shown", async () => {
  const node = await startNode({ allowLocalWorkspace: true });
  await runExamples("docs/reference/ops.md", { env: { TXCO_DATA: node.data } });
});
