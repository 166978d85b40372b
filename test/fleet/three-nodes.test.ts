import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { startProcess } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { mint, mintToken, setUpRelease, stack } from "../support/release.js";
import { clusters } from "./clusters.js";
import {
  eventually,
  keepDoing,
  metric,
  newPath,
  open,
  readiness,
  secretValue,
  storedEvents,
  times,
} from "./support.js";

const pauseMs = 100;

for (const { name, skip, start } of clusters) {
  // Each fault waits for three processes to recover, which is slow on a busy machine.
  describe.skipIf(skip)(`three server processes on ${name}`, { timeout: 180_000 }, () => {
    let cluster;
    let nodes;
    let launch;
    const launched = [];

    beforeAll(async () => {
      cluster = await start();
      const env = { TXCO_STORE: cluster.url, TXCO_SECRET_MASTER_KEY: newPath("master.key") };
      launch = async (data) => {
        const node = await startProcess({ data, env, flags: ["--run-grant-budget-max", "1000000"] });
        launched.push(node);
        return node;
      };
      nodes = await times(3, () => launch());
    });

    /** A tenant that one node makes, with a client for it on each. */
    async function newTenant(tenant) {
      await nodes[0].client.call("tenant/create", { name: tenant });
      const clients = nodes.map((node) => node.clientFor({ tenant }));
      await setUpRelease(clients[1]);
      return clients;
    }

    /** Tries again after `unavailable`, as a client would: on a starved machine, a store can miss its 3 s. */
    async function openUntilAnswered(node, token, unanswered = []) {
      for (;;) {
        const answer = await open(node, token);
        if (answer.status !== 503) return answer;
        unanswered.push(answer.rid);
        await sleep(pauseMs);
      }
    }

    const ofType = async (tenant, type) =>
      (await eventually(() => storedEvents(cluster.url, tenant))).filter((e) => e.type === type);

    test("a simultaneous first start makes one master key, one ledger and one default tenant", async () => {
      expect(await ofType("_system", "LedgerCreated")).toHaveLength(1);
      expect(await ofType("_system", "TenantCreated")).toHaveLength(1);
      expect(await ofType("_system", "NodeStarted")).toHaveLength(3);
      const asFirstAdmin = nodes.map((node) => node.clientFor({ token: nodes[0].token }).call("tenant/list", {}));
      for (const { items } of await Promise.all(asFirstAdmin)) expect(items).toMatchObject([{ status: "active" }]);
    });

    test("300 racing openings of a budget of 100 release exactly 100", async () => {
      const clients = await newTenant("budget");
      const { grant, token } = await mintToken(clients[2], { budget: 100 });
      const unanswered = [];
      const answers = await times(300, (index) => openUntilAnswered(nodes[index % 3], token, unanswered));

      const recorded = (await ofType("budget", "SandboxOpened")).map(({ rid }) => rid);
      expect(recorded).toHaveLength(100);
      const released = answers.filter(({ status }) => status !== 403);
      expect(new Set(released.map(({ value }) => value))).toEqual(new Set([secretValue]));
      expect(released.map(({ rid }) => rid).sort()).toEqual(recorded.filter((rid) => !unanswered.includes(rid)).sort());
      expect((await clients[0].call("delegate/get", { id: grant.id }, { stack })).spent).toEqual({ calls: 100 });
    });

    test("once a revoke has returned on one node, no later request succeeds on any", async () => {
      const clients = await newTenant("revoke");
      for (const revoker of clients) {
        const { grant, token } = await mintToken(clients[0], { budget: 100_000 });
        const [before, after] = [new Set(), [[], [], []]];
        let revoked = false;
        const load = keepDoing(6, async (loop) => {
          const late = revoked;
          const { status } = await openUntilAnswered(nodes[loop % 3], token);
          if (late) after[loop % 3].push(status);
          else if (status === 200) before.add(loop % 3);
        });
        await eventually(() => expect(before.size).toBe(3));
        await revoker.call("delegate/revoke", { id: grant.id }, { stack });
        revoked = true;
        await eventually(() => expect(after.every(({ length }) => length >= 5)).toBe(true));
        await load.stop();
        expect(new Set(after.flat())).toEqual(new Set([403]));
      }
    });

    test("racing mints of one run leave one live generation", async () => {
      const clients = await newTenant("mints");
      const grants = await times(30, (index) => mint(clients[index % 3], { run: "deploy" }));

      expect(new Set(grants.map(({ generation }) => generation)).size).toBe(30);
      for (const client of clients) {
        const { items } = await client.call("delegate/list", { live: true }, { stack });
        expect(items).toMatchObject([{ run: "deploy", generation: 30 }]);
      }
    });

    test("a node that never rests starves neither the writers nor the readers of the others", async () => {
      const clients = await newTenant("fair");
      const { grant, token } = await mintToken(clients[0], { budget: 1_000_000 });
      const statuses = new Set();
      const opening = async (node) => statuses.add((await open(node, token)).status);
      const load = keepDoing(6, () => opening(nodes[0]));
      const repeat = async (step) => {
        for (let done = 0; done < 5; done += 1) await step();
      };
      await Promise.all([
        repeat(() => opening(nodes[1])),
        times(4, () => repeat(() => clients[2].call("delegate/get", { id: grant.id }, { stack }))),
      ]);
      await load.stop();

      expect(statuses).toEqual(new Set([200]));
      const conflicts = await Promise.all(nodes.map((node) => metric(node, "txco_append_conflicts_total")));
      expect(Math.max(...conflicts)).toBeGreaterThan(0);
    });

    test("through kills, restarts and lost replies, each release received is in the ledger exactly once", async () => {
      const clients = await newTenant("faults");
      const { grant, token } = await mintToken(clients[0], { budget: 1_000_000 });
      const received = [];
      const statuses = new Set();
      const crash = (index) => async () => {
        await nodes[index].stop("SIGKILL");
        nodes[index] = await launch(nodes[index].data);
      };
      const { cutAfterCommit, upsets } = cluster;
      for (const fault of [cutAfterCommit, crash(0), ...upsets, cutAfterCommit, crash(1), cutAfterCommit]) {
        const counts = [0, 0, 0];
        const load = keepDoing(6, async (loop) => {
          const { status, rid } = await open(nodes[loop % 3], token);
          statuses.add(status);
          if (status === 200) received.push(rid);
          // Flat out as the fault strikes. After that, the history would grow with the time that recovery takes.
          if (status !== 200 || ++counts[loop % 3] > 8) await sleep(pauseMs);
        });
        const eachReleasesAgain = () => {
          const before = [...counts];
          return eventually(() => expect(counts.every((count, node) => count > before[node] + 2)).toBe(true));
        };
        await eachReleasesAgain();
        await fault();
        await eachReleasesAgain();
        await load.stop();
      }

      expect([...statuses].filter((status) => ![0, 200, 503].includes(status))).toEqual([]);
      // A node settles a commit whose outcome is unknown before it answers, so after this the ledger stands still.
      const survivors = nodes.map((node) => node.clientFor({ tenant: "faults" }));
      const spentOn = async (client) => (await client.call("delegate/get", { id: grant.id }, { stack })).spent.calls;
      for (const client of survivors) await eventually(() => spentOn(client));
      const recorded = (await ofType("faults", "SandboxOpened")).map(({ rid }) => rid);
      const once = new Set(recorded);
      expect(once.size).toBe(recorded.length);
      expect(received.filter((rid) => !once.has(rid))).toEqual([]);
      for (const client of survivors) expect(await spentOn(client)).toBe(recorded.length);
      expect(await survivors[0].call("ledger/verify", {})).toMatchObject({ ok: true });
      const replayed = await survivors[1].call("audit/replay", {});
      expect(replayed).toMatchObject({ matched: replayed.decisions, mismatched: 0, unverifiable: 0 });
      expect(replayed.decisions).toBeGreaterThanOrEqual(recorded.length);
    });

    test.each(["stopped", "silent"])(
      "while the store is %s requests get unavailable, then nodes recover",
      async (how) => {
        const clients = await newTenant(how);
        const { token } = await mintToken(clients[0], { budget: 1000 });
        for (const node of nodes) expect(await openUntilAnswered(node, token)).toMatchObject({ status: 200 });

        await cluster.outages[how].begin();
        // That they are answered at all shows the bound, since the outage lasts until they are.
        const [openings, minting, ready] = await Promise.all([
          times(9, (index) => open(nodes[index % 3], token)),
          mint(clients[1]).catch((error) => error),
          readiness(nodes[2]),
        ]);
        await cluster.outages[how].end();

        for (const opening of openings) expect(opening).toMatchObject({ status: 503, code: "unavailable" });
        expect(minting).toMatchObject({ status: 503 });
        expect(minting.message).not.toContain(cluster.password);
        expect(ready).toBe(503);
        await times(3, (index) =>
          eventually(async () => {
            expect(await open(nodes[index], token)).toMatchObject({ status: 200, value: secretValue });
            expect(await readiness(nodes[index])).toBe(200);
          }),
        );
      },
    );

    test("the store's password is in no log, file or argument list", async () => {
      const leaks = new LeakScanner();
      leaks.watch("the store's password", cluster.password);
      expect(leaks.findInArguments()).toEqual([]);
      await Promise.all(nodes.map((node) => node.stop()));
      const logs = launched.map(({ process }) => process.printed.stdout + process.printed.stderr).join("\n");

      expect(logs).toContain("storage failed");
      expect(logs).not.toContain("cannot be trusted");
      expect(leaks.findIn("the logs", logs)).toEqual([]);
      expect(nodes.flatMap(({ data }) => leaks.findInFolder(data))).toEqual([]);
    });
  });
}
