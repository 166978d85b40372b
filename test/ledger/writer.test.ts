import { openSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { appending } from "../../src/commands/decision.js";
import { LedgerFault } from "../../src/ledger/errors.js";
import { StoreError } from "../../src/ledger/stores/store.js";
import { queuedCommandsMax } from "../../src/ledger/writer.js";
import { newId } from "../../src/system/ids.js";
import { startNode, startProcess } from "../support/chassis.js";
import { start } from "../support/processes.js";
import { mintToken, setSecret, setUpRelease } from "../support/release.js";
import { lacks, scratch } from "../support/scratch.js";
import { fails, newTenant, patience, times, typesOf, values } from "../support/tenant.js";

const node = await startNode();
const { store } = node.chassis.storage;
const release = ["RequestDecided", "BudgetCharged", "SandboxOpened"];
afterEach(() => vi.restoreAllMocks());

const failure = (outcome) => Promise.reject(new StoreError(outcome, "the test failed this call"));
const rejected = () => failure("rejected");
const lostOnTheWayThere = () => failure("unknown");
const lostOnTheWayBack = (real) => real().then(() => failure("unknown"));
const unharmed = (real) => real();

/** Sends a tenant's next calls of one store method through `steps`, one each. Later calls are real. */
function intercept(method, tenant, ...steps) {
  const real = store[method].bind(store);
  vi.spyOn(store, method).mockImplementation((name, ...rest) =>
    ((name === tenant.name && steps.shift()) || unharmed)(() => real(name, ...rest)),
  );
}

/** A tenant with a grant that pays for one release. */
async function oneUse() {
  const tenant = await newTenant(node);
  return { tenant, ...(await tenant.mintToken({ budget: 1 })) };
}

describe("an append", () => {
  test("holds the answer back until it is durable", async () => {
    const { tenant, token } = await oneUse();
    const order = [];
    intercept("append", tenant, async (real) => {
      await node.client.call("tenant/create", { name: "meanwhile" });
      return real().finally(() => order.push("durable"));
    });
    await tenant.open(token).then(() => order.push("answered"));
    expect(order).toEqual(["durable", "answered"]);
  });

  test("that is rejected is unavailable, releases nothing and charges nothing", async () => {
    const { tenant, token } = await oneUse();
    intercept("append", tenant, rejected);
    const appended = await tenant.appendedBy(async () => {
      expect((await fails(tenant.open(token), "unavailable")).status).toBe(503);
    });
    expect(appended).toEqual([]);
    expect(await tenant.open(token)).toEqual({ GH_TOKEN: values.GITHUB_PAT });
  });

  test("that is rejected gives an op the code store, and leaves no trace in state", async () => {
    const { tenant, grant } = await oneUse();
    intercept("append", tenant, rejected, rejected);
    await fails(tenant.mint({ run: grant.run }), "txco_delegate_store", "the test failed this call");
    await fails(setSecret(tenant.client, "GITHUB_PAT", "never stored"), "txco_secret_store");
    expect(await tenant.get(grant)).toEqual(grant);
    expect((await tenant.client.call("secret/show", { name: "GITHUB_PAT" })).version).toBe(1);
  });

  test.each([
    ["before", lostOnTheWayThere],
    ["after", lostOnTheWayBack],
  ])("whose outcome is lost %s it was written is resolved into one release", async (_when, step) => {
    const { tenant, grant, token } = await oneUse();
    intercept("append", tenant, step);
    expect(typesOf(await tenant.appendedBy(() => tenant.open(token)))).toEqual(release);
    expect((await tenant.get(grant)).spent).toEqual({ calls: 1 });
  });

  test.each([
    ["neither try arrives", [lostOnTheWayThere, lostOnTheWayThere], []],
    ["the resend is rejected", [lostOnTheWayBack, rejected], []],
    ["the resend's answer is lost too", [lostOnTheWayThere, lostOnTheWayBack], []],
    ["reading it back fails", [lostOnTheWayBack, (real) => real().then(() => "conflict")], [rejected]],
  ])("that stays unknown is unavailable, and is settled before the next decision: %s", async (_how, appends, reads) => {
    const { tenant, grant, token } = await oneUse();
    const [first, resend] = appends;
    intercept("append", tenant, first, (real) => {
      intercept("read", tenant, ...reads);
      return resend(real);
    });
    await fails(tenant.open(token), "unavailable");
    expect(await tenant.refusal(token)).toBe("budget");
    expect((await tenant.get(grant)).spent).toEqual({ calls: 1 });
    expect(await tenant.events("BudgetCharged")).toHaveLength(1);
  });

  test("that fails for a refusal is an outage, which the refusal window does not remember", async () => {
    const tenant = await newTenant(node, { pull: "none" });
    const { token } = await tenant.mintToken();
    intercept("append", tenant, rejected);
    await fails(tenant.open(token), "unavailable");
    await tenant.call("secret/policy", { name: "GITHUB_PAT", pull: "any" }, null);
    await tenant.open(token);
  });
});

describe("a conflict", async () => {
  const rival = await startNode({
    store: `sqlite:${join(node.data, "ledger.db")}`,
    secretMasterKey: join(node.data, "master.key"),
  });

  test.each([
    ["reported", unharmed],
    ["hidden by a lost answer", lostOnTheWayBack],
  ])("that is %s is decided again on what the other node wrote", async (_how, step) => {
    const { tenant, token } = await oneUse();
    intercept("append", tenant, (real) => rival.client.open(token, ["github"]).then(() => step(real)));
    expect(await tenant.refusal(token)).toBe("budget");
    expect(await tenant.events("SandboxOpened")).toHaveLength(1);
  });
});

describe("a read", () => {
  test("of the head that fails gives no answer from memory", async () => {
    const { tenant, grant } = await oneUse();
    intercept("head", tenant, ...times(100, () => rejected));
    await fails(tenant.get(grant), "txco_delegate_store");
  });

  test("of a value that fails, or finds it gone or altered, is never recorded as a release", async () => {
    const { tenant, token } = await oneUse();
    const altered = (real) => real().then((bytes) => bytes.map((byte, index) => (index === 20 ? byte ^ 1 : byte)));
    const appended = await tenant.appendedBy(async () => {
      for (const step of [rejected, async () => undefined, altered]) {
        vi.restoreAllMocks();
        intercept("get", tenant, step);
        await fails(tenant.open(token), "unavailable");
      }
    });
    expect(appended).toEqual([]);
  });
});

test("an erasure that fails is tried again until it is recorded as done", async () => {
  const { tenant, token } = await oneUse();
  intercept("erase", tenant, rejected, lostOnTheWayBack);
  await tenant.client.call("secret/revoke", { name: "GITHUB_PAT" });
  expect(await tenant.refusal(token)).toBe("exists");
  await expect.poll(() => tenant.events("SealedValuesErased"), patience).not.toEqual([]);
  const [{ data }] = await tenant.events("SealedValuesErased");
  expect(await store.get(tenant.name, "sealed", data.values[0])).toBeUndefined();
});

test("a full queue is unavailable at once, holds up no other tenant, and drains", async () => {
  const [{ tenant, token }, other] = [await oneUse(), await oneUse()];
  const { ledger } = await node.chassis.tenants.get(tenant.name);
  let resume;
  intercept("append", tenant, (real) => new Promise((resolve) => (resume = resolve)).then(real));
  const stalled = tenant.mint();
  await expect.poll(() => resume, patience).toBeDefined();
  const queued = Promise.allSettled(times(queuedCommandsMax, () => ledger.sync()));
  await fails(tenant.open(token), "unavailable");
  await fails(tenant.mint(), "txco_delegate_unavailable", "overloaded");
  await other.tenant.open(other.token);
  resume();
  await Promise.all([stalled, queued]);
  await tenant.open(token);
});

describe("storage loss", () => {
  test("a ledger file deleted under a running server is unavailable, and the node is not ready", async () => {
    const doomed = await startNode();
    await setUpRelease(doomed.client);
    const { token } = await mintToken(doomed.client);
    await doomed.client.open(token, ["github"]);
    rmSync(join(doomed.data, "ledger.db"));
    for (const _ of times(2, String)) await fails(doomed.client.open(token, ["github"]), "unavailable");
    await fails(mintToken(doomed.client), "txco_delegate_store", "was deleted");
    expect((await fetch(`${doomed.url}/readyz`)).status).toBe(503);
    await doomed.stop();
    await expect(startNode({ data: doomed.data })).rejects.toThrow(/put the right store back/);
  });

  // A limit on the server's file size stands in for a full disk: either way, every write fails, the log's too.
  test.skipIf(lacks("prlimit"))(
    "a disk that fills is unavailable, and releases resume when there is room",
    async () => {
      const server = await startProcess({ stderr: openSync(join(scratch(), "log"), "w") });
      await setUpRelease(server.client);
      const { grant, token } = await mintToken(server.client);
      const limit = (bytes) => start("prlimit", [`--pid=${server.process.child.pid}`, `--fsize=${bytes}:`]).ended;
      await server.client.open(token, ["github"]);
      expect((await limit(0)).code).toBe(0);
      await Promise.all(times(60, () => fails(server.client.open(token, ["github"]), "unavailable")));
      await limit("unlimited");
      await server.client.open(token, ["github"]);

      // An append of unknown outcome may have been settled since: charged, and not handed over.
      const { spent } = await server.client.call("delegate/get", { id: grant.id }, { stack: "release" });
      expect(spent.calls).toBeGreaterThanOrEqual(2);
      expect((await server.stop()).code).toBe(0);
    },
  );
});

describe("the activation of staged changes", () => {
  const principal = "service:staged";

  /** `activate` calls `decided` at the decision, and appends `following` in the same commit. */
  async function staged() {
    const tenant = await newTenant(node);
    const { ledger } = await node.chassis.tenants.get(tenant.name);
    const staging = newId("stg");
    await ledger.record(ledger.ownCaller(), {
      type: "PrincipalCreated",
      data: { principal, stack: "release", staged: staging },
    });
    const activation = { type: "StacksActivated", data: { stacks: [], removed: [], staging } };
    const activate = (decided, ...following) =>
      ledger.submit(ledger.ownCaller(), (state, context) => {
        decided();
        return appending(activation, ...following)(state, context);
      });
    return { tenant, ledger, activate };
  }

  test("lets other work in, though events follow it, and those are folded after it", async () => {
    const { tenant, ledger, activate } = await staged();
    const order = [];
    intercept("append", tenant, (real) => order.push("append") && real());
    await activate(() => setImmediate(() => order.push("other work")), {
      type: "PrincipalDisabled",
      data: { principal },
    });
    expect(order).toEqual(["other work", "append"]);
    expect(ledger.state.principals.get(principal).disabled).toBe(true);
  });

  test("is not appended if the ledger is stopped meanwhile", async () => {
    const { tenant, ledger, activate } = await staged();
    const head = await store.head(tenant.name);
    const halt = () => ledger.halt(new LedgerFault(0, "the test stopped it"));
    await fails(
      activate(() => setImmediate(halt)),
      "disabled",
    );
    await node.client.call("tenant/create", { name: "after-the-stop" });
    expect(await store.head(tenant.name)).toBe(head);
  });
});

test("a node whose SQLite thread crashes ends, and starts again with all that it had committed", async () => {
  const crash = 'process.once("worker", (thread) => process.on("SIGUSR2", () => thread.postMessage({})));';
  const [preload, data] = [join(scratch({ "crash.cjs": crash }), "crash.cjs"), join(scratch(), "data")];
  const doomed = await startProcess({ data, env: { NODE_OPTIONS: `--require ${preload}` } });
  await setUpRelease(doomed.client, { secrets: values });
  const { token } = await mintToken(doomed.client);
  doomed.process.child.kill("SIGUSR2");
  expect((await doomed.process.ended).code).toBe(1);

  const restarted = await startProcess({ data });
  expect(String((await restarted.client.open(token, ["github"])).get("GH_TOKEN"))).toBe(values.GITHUB_PAT);
});
