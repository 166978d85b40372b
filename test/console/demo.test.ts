import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { TxcoClient } from "../../src/client/index.js";
import { atEnd } from "../support/clean-up.js";
import { start } from "../support/processes.js";
import { scratch } from "../support/scratch.js";

test("the demo leaves the console running on the history until it is interrupted, then leaves nothing", async () => {
  const temp = scratch();
  const main = fileURLToPath(new URL("../../scripts/demo/main.js", import.meta.url));
  const demo = start(process.execPath, [main, "--console"], { env: { TMPDIR: temp } });
  // Killing it outright would leave its server running.
  atEnd(() => demo.stop());
  const [, token, url] = await demo.prints(/(txco_auditor_\w+).*(http:\S+)\/console\/default\/#code=.*is running/s);

  expect((await fetch(`${url}/console`)).status).toBe(200);
  const auditor = new TxcoClient({ url, token });
  expect((await auditor.call("agent/teams", {})).items).toMatchObject([{ team: "triage" }]);
  expect((await auditor.call("ledger/status", {})).last_verified.size).toBeGreaterThan(4000);

  await demo.stop("SIGINT");
  expect(readdirSync(temp)).toEqual([]);
  await expect(fetch(url)).rejects.toThrow();
}, 180_000);
