import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { Backtest } from "../../src/audit/replay/backtest.js";
import { backtestChange } from "../../src/audit/replay/shapes.js";
import { walk } from "../../src/audit/replay/walk.js";
import { manualClock, startNode } from "../support/chassis.js";
import { mintToken, principal, stack } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { startService } from "../support/stack-runs.js";
import { randomHistory } from "./random-history.js";
import { crm, historyOf, releaseTenant } from "./support.js";

const clock = manualClock();
let node;
beforeAll(async () => {
  node = await startNode({ clock });
});

/** As the op does it, without the cost of a thread. */
async function backtest({ ledger }, change) {
  const visitor = new Backtest(backtestChange.parse(change));
  for await (const _ of walk(historyOf(ledger), visitor));
  return visitor.report();
}

const withRules = (tenant, rules) => backtest(tenant, { stacks: { _grant: rules } });
const reviewedOnly = 'WHEN @grant.node.class != "reviewed" EMIT @grant.res.allow = false';

async function openOnce(tenant, params) {
  await tenant.open((await mintToken(tenant.client, params)).token);
}

test("with nothing changed, nothing flips and everything can be told", async () => {
  const tenant = await randomHistory(node, clock, 5, 200);
  const requests = await tenant.events("RequestDecided");
  expect(await backtest(tenant, {})).toMatchObject({ items: [], unknowns: [], decisions: requests.length });
});

test("the command lists what a new rule would refuse, in its period, and applies nothing", async () => {
  const tenant = await releaseTenant(node);
  await openOnce(tenant);
  clock.advance(7_200_000);
  await openOnce(tenant, { node_class: "reviewed" });
  await openOnce(tenant);
  const dir = scratch();
  mkdirSync(join(dir, "_grant/100"), { recursive: true });
  writeFileSync(join(dir, "_grant/100/reviewed.txcl"), reviewedOnly);

  const [first, , last] = await tenant.events("RequestDecided");
  const flip = { name: "GITHUB_PAT", was: "allow", would: "refuse", rule: "_grant/100/reviewed.txcl" };
  const { code, stdout } = await tenant.cli(["audit", "backtest", dir, "--json"]);
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    count: 2,
    items: [first, last].map(({ position }) => ({ position, ...flip })),
  });

  const lately = await tenant.cli(["audit", "backtest", dir, "--from", last.at]);
  expect(lately.stdout.trim().split("\n")).toHaveLength(2);
  expect(lately.stderr).toContain("Of 2 past decisions, 1 would flip and 0 cannot be told.");
  expect(await tenant.events("StacksActivated")).toHaveLength(1);
});

test("taking the rules away shows what they refused", async () => {
  const tenant = await releaseTenant(node, { rules: { "100/reviewed.txcl": reviewedOnly } });
  await openOnce(tenant);
  expect((await backtest(tenant, { prune: true })).items).toMatchObject([
    { was: "refuse", was_reason: "rule", would: "allow" },
  ]);
});

test("a recorded answer is lent to the same call under any rule name, and to no other call", async () => {
  const service = await startService({ answer: () => ({ risk: 5 }) });
  const ask = (path) => `EXEC "${service.url}/${path}" WITH into = "_score"`;
  const tenant = await releaseTenant(node, { rules: { "100/ask.txcl": ask("risk") } });
  await openOnce(tenant);
  const stricter = { "200/risky.txcl": "WHEN ._score.risk > 3 EMIT @grant.res.allow = false" };

  expect(await withRules(tenant, { "150/renamed.txcl": ask("risk"), ...stricter })).toMatchObject({
    flipped: 1,
    unknown: 0,
  });
  expect(await withRules(tenant, { "100/ask.txcl": ask("other"), ...stricter })).toMatchObject({
    flipped: 0,
    unknowns: [{ name: "GITHUB_PAT", needs: `the answer of ${service.url}/other to _grant/100/ask.txcl` }],
  });
  expect(service.calls).toHaveLength(1);
});

test("a call whose input was not kept can be told unless a rule looks into the input", async () => {
  const tenant = await releaseTenant(node, crm);
  await tenant.client.call("grant/put", { principal, kind: "capability", name: "crm.lookup" }, { stack });
  const { token } = await mintToken(tenant.client, { allow: ["crm"] });
  await tenant.call(token, "crm.lookup", { all: true });
  const byInput = { "100/all.txcl": "WHEN @grant.input.all == true EMIT @grant.res.allow = false" };

  expect(await withRules(tenant, { "100/reviewed.txcl": reviewedOnly })).toMatchObject({ flipped: 1, unknown: 0 });
  expect(await withRules(tenant, byInput)).toMatchObject({ flipped: 0, unknowns: [{ needs: "the call's input" }] });

  for (const read of ["@grant.input.other", "@grant.input.all", "@grant.input"]) {
    await tenant.client.call("stack/apply", { stacks: { _grant: { "100/idle.txcl": `EMIT .seen = ${read}` } } });
    await tenant.call(token, "crm.lookup", { all: true });
  }
  expect(await withRules(tenant, byInput)).toMatchObject({ flipped: 2, unknown: 2 });
});

test("without a standing grant, the mints that rested on it flip with their requests, and no later ones", async () => {
  const tenant = await releaseTenant(node);
  const holding = { principal, kind: "secret", name: "GITHUB_PAT" };
  await openOnce(tenant, { run: "before" });
  const { id } = await tenant.client.call("grant/revoke", holding, { stack });
  await tenant.client.call("grant/put", holding, { stack });
  await openOnce(tenant, { run: "after" });

  const { stdout } = await tenant.cli(["audit", "backtest", "--without-grant", id, "--json"]);
  expect(JSON.parse(stdout).items).toMatchObject([
    { run: "before", kind: "mint", would: "refuse", would_reason: "exceeds_standing" },
    { run: "before", kind: "secret", would: "refuse", would_reason: "not_minted" },
  ]);
});

test.each([
  [{ without: ["grt_absent"] }, /no standing grant grt_absent/],
  [{ stacks: { _grant: { "100/bad.txcl": "WHEN ((" } } }, /_grant\/100\/bad.txcl:1:/],
  [{ from: "1h", to: "2h" }, /from/],
])("%j is refused with its cause", async (params, message) => {
  await expect(node.client.call("audit/backtest", params)).rejects.toThrow(message);
});
