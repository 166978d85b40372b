import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { atEnd } from "../support/clean-up.js";
import { runExamples } from "../support/doc-examples.js";

test("the page's lead spawns a worker with a secret, messages it and despawns it", async () => {
  const node = await startNode();
  atEnd(() => node.cli(["agent", "despawn", "crew", "builder", "--force"]));
  await runExamples("docs/guides/agents.md", { env: { TXCO_DATA: node.data } });
  const logs = join(node.data, "agents", "logs");
  expect(readFileSync(join(logs, readdirSync(logs)[0]), "utf8")).toContain("working with [REDACTED]");
});
