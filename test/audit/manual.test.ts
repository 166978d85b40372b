import { beforeAll, expect, test } from "vitest";
import { startDatabase } from "../leases/leasing.js";
import { copyOf } from "../proof/support.js";
import { startNode } from "../support/chassis.js";
import { examplesOf, runExamples } from "../support/doc-examples.js";
import { generateHistory } from "../support/history.js";
import { lacksPostgres } from "../support/postgres.js";

const timeout = 400_000;
let history;
beforeAll(async () => {
  history = await generateHistory();
}, timeout);

async function run(page, env = {}) {
  const node = await startNode({ data: copyOf(history) });
  return runExamples(page, { env: { TXCO_DATA: node.data, ...env } }).finally(() => node.stop());
}

test.each(["docs/reference/audit.md", "docs/guides/quarterly-review.md"])(
  "the commands of %s print what it shows",
  { timeout },
  (page) => run(page),
);

test.skipIf(lacksPostgres())(
  "the incident page cuts a run off from its database, and its rule would stop previews alone",
  {
    timeout,
  },
  async () => {
    const page = "docs/guides/incident.md";
    const { hostname, port, username, password } = new URL((await startDatabase()).url("postgres"));
    const printed = await run(page, { PGHOST: hostname, PGPORT: port, PGUSER: username, PGPASSWORD: password });
    const whoFlips = printed[examplesOf(page).findIndex(({ command }) => command.includes("sort -u"))];
    expect(whoFlips.match(/^\w+:\w+$/gm)).toEqual(["service:preview"]);
  },
);
