import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { startProcess } from "../support/chassis.js";
import { mintToken, setUpRelease, stack } from "../support/release.js";
import { times } from "../support/tenant.js";

/** How many releases each life of the server answers before it is killed. */
const lives = [1, 17, 150, 40, 400, 3];
const connections = 32;

/** Opens from many connections until the server is gone, and notes each release that arrives. */
async function load(server, work, received, releasesBeforeKill) {
  const killAt = received.length + releasesBeforeKill;
  const openUntilGone = async (connection) => {
    for (let turn = connection; ; turn += 1) {
      const { grant, token } = work[turn % work.length];
      const answer = await server.client.present(token, "/v1/open", '{"sandboxes":["github"]}').catch(() => undefined);
      if (answer === undefined) return;
      expect([200, 403]).toContain(answer.status);
      if (answer.status === 200) received.push({ grant: grant.id, rid: answer.headers["txco-rid"] });
      if (received.length >= killAt) server.stop("SIGKILL");
    }
  };
  await Promise.all(times(connections, openUntilGone));
  expect((await server.process.ended).signal).toBe("SIGKILL");
}

function storedEvents(data) {
  const db = new Database(join(data, "ledger.db"), { readonly: true });
  const bodies = db.prepare("SELECT body FROM events WHERE tenant = 'default' ORDER BY position").pluck().all();
  db.close();
  return bodies.map((body) => JSON.parse(body));
}

test("SIGKILL under load, repeatedly, loses no release that a client received and overspends no budget", async () => {
  const flags = ["--run-grant-budget-max", "100000"];
  let server = await startProcess({ flags });
  await setUpRelease(server.client);
  // The small budgets run out in different lives, some of them while a kill is under way.
  const work = await Promise.all([1, 5, 30, 60, 150, 100_000].map((budget) => mintToken(server.client, { budget })));
  const received = [];
  for (const releases of lives) {
    await load(server, work, received, releases);
    server = await startProcess({ data: server.data, flags });
  }

  const events = storedEvents(server.data);
  const recorded = new Set(
    events.flatMap(({ type, rid, data }) => (type === "SandboxOpened" ? `${rid} ${data.grant}` : [])),
  );
  expect(received.filter(({ rid, grant }) => !recorded.has(`${rid} ${grant}`))).toEqual([]);
  expect(new Set(received.map(({ rid }) => rid)).size).toBe(received.length);

  const exhausted = [];
  for (const { grant } of work) {
    const count = (wanted) => events.filter(({ type, data }) => type === wanted && data.grant === grant.id).length;
    const row = await server.client.call("delegate/get", { id: grant.id }, { stack });
    expect([count("BudgetCharged"), count("SandboxOpened")]).toEqual([row.spent.calls, row.spent.calls]);
    expect(row.spent.calls).toBeLessThanOrEqual(grant.budget.calls);
    exhausted.push(row.exhausted);
  }
  expect(exhausted.slice(0, 4)).toEqual([true, true, true, true]);
  expect(await server.cli(["ledger", "verify"])).toMatchObject({ code: 0 });
}, 180_000);
