import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startProcess } from "../support/chassis.js";
import { lacksPostgres, sql } from "../support/postgres.js";
import { patience, times } from "../support/tenant.js";
import { startDelayingProxy } from "./delaying-proxy.js";
import { connect, leasingTenant, roleOf, startDatabase } from "./leasing.js";

const recording = (type) => (run) => ["store", `\\b${type}\\b(?:(?!\\btype\\b).)*${run.grant.id}`];
const creation = (run) => ["database", `CREATE ROLE[^]*${run.grant.id}`];
const lockOut = (run) => ["database", `${roleOf(run.url)}" NOLOGIN`];
const drop = (run) => ["database", `DROP ROLE.*${roleOf(run.url)}`];
const committed = (statement) => (run) => [...statement(run), "COMMIT\0"];

/** Each step: whether its request is lost or carried out, that request, and the last event and role that a kill there leaves. */
const issuingSteps = {
  "before the intent": ["hold", recording("LeaseRequested"), "RunGrantMinted", "none"],
  "after the intent": ["mute", recording("LeaseRequested"), "LeaseRequested", "none"],
  "before CREATE ROLE": ["hold", creation, "LeaseRequested", "none"],
  "after CREATE ROLE": ["mute", creation, "LeaseRequested", "none"],
  "before its commit": ["hold", committed(creation), "LeaseRequested", "none"],
  "after its commit": ["mute", committed(creation), "LeaseRequested", "login"],
  "before LeaseIssued": ["hold", recording("LeaseIssued"), "LeaseRequested", "login"],
  "after LeaseIssued": ["mute", recording("LeaseIssued"), "LeaseIssued", "login"],
  "before the hand-over": ["hold", recording("SandboxOpened"), "LeaseIssued", "login"],
  "after the hand-over": ["mute", recording("SandboxOpened"), "SandboxOpened", "login"],
};
const revokingSteps = {
  "before NOLOGIN": ["hold", lockOut, "RunGrantRevoked", "login"],
  "after NOLOGIN": ["mute", committed(lockOut), "RunGrantRevoked", "nologin"],
  "before the drop": ["hold", drop, "RunGrantRevoked", "nologin"],
  "after the drop": ["mute", committed(drop), "RunGrantRevoked", "none"],
  "before LeaseRevoked": ["hold", recording("LeaseRevoked"), "RunGrantRevoked", "none"],
  "after LeaseRevoked": ["mute", recording("LeaseRevoked"), "LeaseRevoked", "none"],
};
const steps = { ...issuingSteps, ...revokingSteps };
const names = Object.keys(steps);
const kills = Number(process.env.TXCO_TEST_KILLS ?? names.length);
/** Each has a ledger of its own, and all make their roles in one database. */
const chassisCount = Number(process.env.TXCO_TEST_CHASSIS ?? 2);
const milestones = [
  "RunGrantMinted",
  "LeaseRequested",
  "LeaseIssued",
  "SandboxOpened",
  "RunGrantRevoked",
  "LeaseRevoked",
];

/** On a busy machine a call to either server can time out. A chassis that was killed gives no answer, and so no such status. */
function patiently(call, tries = 10) {
  return call().catch((error) =>
    error.status === 503 && tries > 1 ? sleep(1000).then(() => patiently(call, tries - 1)) : Promise.reject(error),
  );
}

/** A chassis whose store and whose leases' database are each behind a proxy, so that a kill can fall between any two calls. */
async function startChassis(stores, postgres, landed) {
  const store = await stores.newDatabase();
  const proxies = { store: await startDelayingProxy(stores.port), database: await startDelayingProxy(postgres.port) };
  const env = { TXCO_STORE: store.replace(`:${stores.port}/`, `:${proxies.store.port}/`) };
  let node = await startProcess({ env });
  let tenant = await leasingTenant(node, postgres, { port: proxies.database.port });
  const runs = [];
  const connections = [];

  async function newRun() {
    const run = await patiently(() => tenant.mint({ ttl: 3600 }));
    runs.push(run);
    return run;
  }
  async function revoke(run) {
    run.mayHaveEnded = true;
    await patiently(() => tenant.call("delegate/revoke", { id: run.grant.id }));
  }
  async function open(run) {
    const url = await patiently(() => tenant.open(run.token));
    expect(url).toBe(run.url ?? url);
    return Object.assign(run, { url });
  }
  async function kill(step) {
    expect(await node.stop("SIGKILL")).toMatchObject({ signal: "SIGKILL" });
    for (const proxy of Object.values(proxies)) proxy.cut();
    landed[step] = (landed[step] ?? 0) + 1;
  }
  async function restart() {
    node = await startProcess({ env, data: node.data });
    tenant = tenant.on(node);
  }

  /** Asks the store and the database themselves. */
  async function traceOf({ grant }) {
    const [last] = await sql(
      store,
      `SELECT body::json ->> 'type' AS type FROM events WHERE body::json #>> '{data,grant}' = '${grant.id}'
       AND body::json ->> 'type' = ANY('{${milestones}}') ORDER BY position DESC LIMIT 1`,
    );
    const [role] = await tenant.asSuperuser(
      `SELECT rolcanlogin FROM pg_roles WHERE shobj_description(oid, 'pg_authid') LIKE '%${grant.id}%'`,
    );
    return [last.type, role === undefined ? "none" : role.rolcanlogin ? "login" : "nologin"];
  }

  return {
    /** One other run is being opened meanwhile, and one revoked. Of the runs that a kill meets, some go on and some end. */
    async killAt(step, goesOn) {
      const [how, request, ...left] = steps[step];
      const revoking = step in revokingSteps;
      const [run, opening, ending] = await Promise.all([newRun(), newRun(), newRun().then(open)]);
      if (revoking) connections.push(await connect((await open(run)).url));
      const [proxy, ...patterns] = request(run);
      const reached = proxies[proxy][how](...patterns);
      const inFlight = Promise.allSettled([revoking ? revoke(run) : open(run), open(opening), revoke(ending)]);
      await reached;
      await kill(step);
      const [outcome] = await inFlight;
      if (!revoking) expect(outcome.status, step).toBe("rejected");
      expect(await traceOf(run), step).toEqual(left);
      await restart();
      if (!revoking && !goesOn) await revoke(run);
    },

    /** Answers what to do once the database is down: try an opening, end a run, and be killed while that waits. */
    async prepareOutage() {
      const [ending, opening] = await Promise.all([newRun().then(open), newRun(), newRun().then(open)]);
      return async () => {
        await expect(tenant.open(opening.token)).rejects.toMatchObject({ code: "unavailable" });
        await revoke(ending);
        const waiting = { state: "revoking", problem: expect.any(String) };
        await expect.poll(() => tenant.leases({ grant: ending.grant.id }), patience).toMatchObject([waiting]);
        await kill("while the database is down");
        await restart();
      };
    },

    async check() {
      const live = [];
      for (const run of runs) {
        const ended = run.mayHaveEnded && (await traceOf(run))[0].endsWith("Revoked");
        if (!ended) live.push(run);
      }
      expect(live.length).toBeGreaterThan(0);
      for (const run of live) await sql((await open(run)).url, "SELECT");
      const roles = live.map(({ url }) => roleOf(url)).sort();
      const unrevoked = async () => (await tenant.leases({ live: true })).map(({ name }) => name).sort();
      await expect.poll(unrevoked, patience).toEqual(roles);
      expect(await tenant.roles()).toEqual(roles);
      await Promise.all(connections.map(({ ended }) => ended));
      await Promise.all(live.map(revoke));
      await tenant.allRevoked();
      expect(await tenant.client.call("audit/replay", {})).toMatchObject({ mismatched: 0 });
    },
  };
}

test.skipIf(lacksPostgres())(
  "after a kill at each step and an outage, no ended grant has a role, and each live run has its own",
  { timeout: 60_000 + kills * 10_000 },
  async () => {
    const [stores, postgres] = await Promise.all([startDatabase(), startDatabase()]);
    const landed = {};
    onTestFinished(() => console.table(landed));
    const all = await Promise.all(times(chassisCount, () => startChassis(stores, postgres, landed)));
    let next = 0;
    const killUpTo = (end) =>
      Promise.all(
        all.map(async (chassis) => {
          while (next < end) {
            const [round, index] = [Math.floor(next / names.length), next++ % names.length];
            await chassis.killAt(names[index], (round + index) % 2 === 1);
          }
        }),
      );

    await killUpTo(kills / 2);
    const outages = await Promise.all(all.map((chassis) => chassis.prepareOutage()));
    await postgres.stop("crash");
    await Promise.all(outages.map((goThrough) => goThrough()));
    await postgres.start();
    await killUpTo(kills);
    await Promise.all(all.map((chassis) => chassis.check()));

    expect(Object.keys(landed)).toEqual(expect.arrayContaining(names));
  },
);
