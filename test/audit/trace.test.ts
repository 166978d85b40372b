import { beforeAll, describe, expect, test, vi } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { mint, mintToken, principal } from "../support/release.js";
import { auditedTenant } from "./support.js";

const clock = manualClock();
const secrets = { GITHUB_PAT: "ghp_first_value", DB_DSN: "postgres-first-value" };
const files = { "SANDBOXES/db.yaml": "env:\n  DSN: secret:DB_DSN\n" };
let node;
beforeAll(async () => {
  node = await startNode({ clock, grant: true, allowLocalWorkspace: true });
});

const types = ({ items }) => items.map(({ type }) => type);
const lines = (text) => text.trimEnd().split("\n");

describe("filters", () => {
  let tenant;
  let refused;
  beforeAll(async () => {
    tenant = await auditedTenant(node, { secrets, files });
    await tenant.release({ run: "early" });
    await tenant.client.call("secret/policy", { name: "DB_DSN", pull: "none" });
    clock.advance(60_000);
    refused = await tenant.release({ run: "late", allow: ["db"] });
  });

  test("with none, the trace is every event, in pages that join up", async () => {
    const traced = [];
    let cursor;
    do {
      const page = await tenant.ask("trace", { limit: 4, cursor });
      traced.push(...page.items.map(({ story, ...event }) => event));
      cursor = page.next;
    } while (cursor !== undefined);
    expect(traced).toEqual(await tenant.events());
  });

  test("each filter keeps what it names, and filters combine", async () => {
    const refusal = ["RequestDecided", "SandboxRefused"];
    const job = ["RunGrantMinted", "TokenIssued"];
    const trace = async (params) => types(await tenant.ask("trace", params));
    expect(await trace({ run: "early" })).toEqual([...job, "RequestDecided", "BudgetCharged", "SandboxOpened"]);
    expect(await trace({ grant: refused.id })).toEqual([...job, ...refusal]);
    expect(await trace({ rid: refused.opened.rid })).toEqual(refusal);
    expect(await trace({ verdict: "refuse" })).toEqual(refusal);
    expect(await trace({ verdict: "allow", principal })).toEqual(["RequestDecided", "SandboxOpened"]);
    expect(await trace({ secret: "DB_DSN", from: "30s" })).toEqual(["RunGrantMinted", ...refusal]);
    expect(await trace({ secret: "DB_DSN", to: "30s", last: 2 })).toEqual(["StandingGrantPut", "SecretPolicySet"]);
    expect(await trace({ type: "TokenIssued" })).toEqual(["TokenIssued", "TokenIssued"]);
    expect(await trace({ secret: "GITHUB_PAT", verdict: "refuse" })).toEqual([]);
  });

  test("the story says who asked for what through which sandbox, the proposal, the verdict and why", async () => {
    const { stdout } = await tenant.cli(["trace", refused.opened.rid]);
    expect(lines(stdout)[1]).toContain(
      "service:release (run late) asked for DB_DSN v1 through db as DSN; proposal refuse (pull); " +
        "verdict refuse (pull: its pull policy does not admit this node)",
    );
  });

  test("events are found by request id and by position", async () => {
    const { ledger } = await node.chassis.tenants.get(tenant.name);
    const events = await tenant.events();
    const audit = node.features.audit;
    expect(await audit.eventsOfRequest(ledger, refused.opened.rid)).toEqual(events.slice(-2));
    const bodies = await audit.ask(ledger, "bodies", [0, 3, 15]);
    expect(bodies.map((body) => JSON.parse(body))).toEqual([events[0], events[3], events[15]]);
    await expect(audit.ask(ledger, "bodies", [999])).rejects.toThrow("no event at position 999");
  });
});

test("a cascade shows each descendant and its cause, and is found by any of them", async () => {
  const tenant = await auditedTenant(node);
  const root = await mint(tenant.client, { run: "root", budget: 9 });
  const child = await mint(tenant.client, { run: "child", parent: root.id, budget: 3 });
  const leaf = await mint(tenant.client, { run: "leaf", parent: child.id, budget: 1 });
  await tenant.call("delegate/revoke", { id: root.id });
  const told = lines((await tenant.cli(["trace", "--grant", leaf.id])).stdout).slice(-3);
  const [top, middle, bottom] = [root, child, leaf].map(({ id }) => `rgr_…${id.slice(-6)}`);
  expect(told[0]).toContain(`revoked ${root.id}`);
  expect(told[1]).toContain(`${middle} of ${principal} (run child) ended too: revoked, through ${top}`);
  expect(told[2]).toContain(`${bottom} of ${principal} (run leaf) ended too: revoked, through ${top}`);
});

test("a run's trace includes what its command opened with the token that the run issued", async () => {
  const tenant = await auditedTenant(node);
  const grant = await tenant.mint();
  await tenant.exec({ grant, command: '"$TXCO_BIN" sandbox github -- true' });
  await tenant.client.open(await tenant.client.handOver(grant, { stack: "release" }), ["github"]);
  const [{ rid }] = await tenant.events("CommandStarted");
  const { items } = await tenant.ask("trace", { rid });
  const linked = items.filter((event) => event.rid !== rid);
  expect(linked.map(({ type }) => type)).toEqual(["RequestDecided", "BudgetCharged", "SandboxOpened"]);
  expect(linked.at(-1).data.via).toBe("launcher");
  expect(items.at(-1).type).toBe("StackRunEnded");
});

describe("following", () => {
  const follow = (tenant, ...args) =>
    node.startCli(["--tenant", tenant.name, "trace", "--follow", "--format", "jsonl", ...args]);
  const positions = (text) => (text.match(/.*\n/g) ?? []).map((line) => JSON.parse(line).position);

  test("resumes from a position with no gap or repeat, while events keep coming", async () => {
    const tenant = await auditedTenant(node);
    const { token } = await mintToken(tenant.client, { budget: 1000 });
    const load = (count) => Promise.all(Array.from({ length: count }, () => tenant.client.open(token, ["github"])));
    const first = follow(tenant);
    await first.prints(/TokenIssued/);
    await Promise.all([load(100), first.prints(/SandboxOpened.*\n/)]);
    const before = positions((await first.stop("SIGKILL")).stdout);
    await load(200);
    const second = follow(tenant, "--after", `${before.at(-1)}`);
    await load(50);
    const all = (await tenant.events()).map(({ position }) => position);
    await second.prints(new RegExp(`"position":${all.at(-1)},.*\n`));
    expect([...before, ...positions((await second.stop()).stdout)]).toEqual(all);
  });

  test("waits for a run that is not minted yet, and ends when its credential is revoked", async () => {
    const tenant = await auditedTenant(node);
    const { ledger } = await node.chassis.tenants.get(tenant.name);
    const idle = ledger.listenerCount("commit");
    const auditor = await tenant.client.call("token/create", { role: "auditor" });
    const args = ["--tenant", tenant.name, "trace", "--follow", "--run", "soon"];
    const follower = node.startCli(args, { env: { TXCO_TOKEN: auditor.token } });
    await vi.waitUntil(() => ledger.listenerCount("commit") > idle, { timeout: 30_000 });
    await mint(tenant.client, { run: "soon" });
    await follower.prints(/minted .* \(run soon\)/);
    await tenant.client.call("token/revoke", { id: auditor.id });
    expect(await follower.ended).toMatchObject({ code: 1, stderr: expect.stringMatching(/--after \d+\n.*revoked/) });
  });

  test("refuses a position that the ledger has not reached", async () => {
    const { code, stderr } = await node.cli(["trace", "--follow", "--after", "5000"]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("last event is at position")]);
  });
});

test("a user's text cannot forge a row of a table or become a formula, and JSON keeps it exactly", async () => {
  const tenant = await auditedTenant(node);
  const reason = "=1+1\n99  forged \u001b[2J\u202e<script>";
  await tenant.call("delegate/close", { id: (await mint(tenant.client)).id, reason });
  const print = async (format) => (await tenant.cli(["trace", "--last", "1", "--format", format])).stdout;
  const [table, csv, json] = await Promise.all(["table", "csv", "json"].map(print));
  expect(lines(table)).toHaveLength(2);
  expect([table.includes("\u001b"), table.includes("\u202e")]).toEqual([false, false]);
  expect(lines(csv)).toHaveLength(2);
  expect(csv).not.toMatch(/(^|,)"?=/m);
  expect(JSON.parse(json).items[0].data.reason).toBe(reason);
});
