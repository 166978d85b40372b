import { dirname } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { start, txcoBin } from "../support/processes.js";
import { mint, mintToken, principal, setSecret, stack } from "../support/release.js";
import { randomHistory } from "./random-history.js";
import { releaseTenant } from "./support.js";

const clock = manualClock();
let node;
beforeAll(async () => {
  node = await startNode({ clock });
});

const holding = { principal, kind: "secret", name: "GITHUB_PAT" };
const explain = async ({ client }, target) => (await client.call("audit/explain", target)).items[0];
const allChecks = ({ checks, requests }) => [...checks, ...requests.flatMap((request) => request.checks)];
const failures = (decision) => allChecks(decision).filter((check) => !check.passed);
const causes = (check) => check.causes.map(({ type }) => type);

async function runInShell(command) {
  const env = { PATH: `${dirname(txcoBin)}:${process.env.PATH}`, TXCO_DATA: node.data };
  const { code, stdout, stderr } = await start("sh", ["-c", command], { env }).ended;
  expect(code, stderr).toBe(0);
  return stdout;
}

test("on a random history, the checks that explain works out agree with every recorded decision", async () => {
  const tenant = await randomHistory(node, clock, 6, 250);
  const events = await tenant.events();
  const outcomes = events.filter(({ type }) =>
    /^(RunGrant(Minted|Narrowed)|\w+Refused|SandboxOpened|CapabilityCalled)$/.test(type),
  );
  expect(outcomes.length).toBeGreaterThan(100);
  for (const { position, type } of outcomes) {
    const decision = await explain(tenant, { position });
    const where = JSON.stringify(decision);
    expect(decision.verdict, where).toBe(type.endsWith("Refused") ? "refuse" : "allow");
    expect(where).not.toContain("audit replay");
    expect(decision.fixes.length > 0, where).toBe(decision.verdict === "refuse");
    const refusedOutright = decision.verdict === "refuse" && decision.requests.length === 0;
    expect(
      decision.checks.some((check) => !check.passed),
      where,
    ).toBe(refusedOutright);
    for (const { position: at, checks } of decision.requests) {
      const worked = Object.fromEntries(checks.map(({ name, passed }) => [name, passed]));
      expect(events[at].data.checks, where).toMatchObject(worked);
    }
    for (const cause of allChecks(decision).flatMap((check) => check.causes))
      expect(cause.position).toBeLessThan(position);
  }
}, 300_000);

test("a release names the event behind each check as it stood then, and its charge", async () => {
  const tenant = await releaseTenant(node);
  const rid = await tenant.open((await mintToken(tenant.client)).token);
  const before = await explain(tenant, { rid });
  expect(before.requests[0].checks.map((check) => [check.name, ...causes(check)])).toEqual([
    ["exists", "SecretVersionStored"],
    ["allowlist"],
    ["standing", "StandingGrantPut"],
    ["pull", "SecretPolicySet"],
    ["budget"],
  ]);
  expect(before).toMatchObject({
    verdict: "allow",
    requests: [{ proposal: "allow", charge: { spent: 1, budget: 50 } }],
  });

  await setSecret(tenant.client, "GITHUB_PAT", "another value", { pull: "none" });
  await tenant.client.call("grant/revoke", holding, { stack });
  expect(await explain(tenant, { position: before.requests[0].charge.position })).toEqual(before);
});

test.each([
  ["standing", "StandingGrantRevoked", (client) => client.call("grant/revoke", holding, { stack })],
  ["standing", "PrincipalDisabled", (client) => client.call("principal/disable", { principal }, { stack })],
  ["pull", "SecretPolicySet", (client) => client.call("secret/policy", { name: "GITHUB_PAT", pull: "reviewed" })],
  ["tenant", "TenantSuspended", (client) => node.client.call("tenant/suspend", { name: client.tenant })],
])("a %s check that %s failed comes with a command that lets the request through", async (name, cause, breakIt) => {
  const tenant = await releaseTenant(node);
  const { token } = await mintToken(tenant.client);
  await breakIt(tenant.client);
  const rid = await tenant.open(token);
  const refusal = await explain(tenant, { rid });
  expect(failures(refusal).map((check) => [check.name, ...causes(check)])).toEqual([[name, cause]]);

  await runInShell(refusal.fixes[0].command);
  clock.advance(5000);
  expect((await tenant.client.open(token, ["github"])).has("GH_TOKEN")).toBe(true);
  expect((await explain(tenant, { rid })).fixes).toEqual([{ text: expect.stringMatching(/since, so try again/) }]);
});

test("a grant that ended with its ancestor names the ancestor's event, and the mint that replaces it", async () => {
  const tenant = await releaseTenant(node);
  const parent = await mint(tenant.client);
  const { token } = await mintToken(tenant.client, { parent: parent.id, budget: 2 });
  await tenant.client.call("delegate/revoke", { id: parent.id }, { stack });
  const refusal = await explain(tenant, { rid: await tenant.open(token) });
  expect(refusal.summary).toContain(`had been revoked, along with its ancestor ${parent.id}`);
  expect(failures(refusal).map(causes)).toEqual([["RunGrantNarrowed", "RunGrantRevoked"]]);
  expect(await runInShell(refusal.fixes[0].command)).toMatch(/live +true/);
});

test("a refused mint shows every check that fails, not only the first", async () => {
  const tenant = await releaseTenant(node);
  const parent = await mint(tenant.client, { budget: 3 });
  await tenant.client.call("grant/revoke", holding, { stack });
  const { rid } = await mint(tenant.client, { parent: parent.id, allow: ["github", "gitlab"] }).catch((error) => error);
  const refusal = await explain(tenant, { rid });
  expect(refusal).toMatchObject({ kind: "mint", reason: "no_sandbox" });
  expect(failures(refusal).map(({ name }) => name)).toEqual(["sandbox", "standing", "budget"]);
});

test("a repeat inside the window is explained by the refusal that it repeats", async () => {
  const tenant = await releaseTenant(node, { pull: "none" });
  const { token } = await mintToken(tenant.client);
  const rid = await tenant.open(token);
  expect([await tenant.open(token), await tenant.open(token)]).toEqual([rid, rid]);
  clock.advance(5000);
  await expect.poll(() => tenant.events("RefusalsRepeated"), { timeout: 30_000 }).toHaveLength(1);
  const [{ position }] = await tenant.events("RefusalsRepeated");
  const refusal = await explain(tenant, { position });
  expect(refusal.outcome.at(-1)).toContain("2 more times");
  expect(refusal).toEqual(await explain(tenant, { rid }));
});

test("the command shows the rule as it stood and who applied it, and keeps its text as text", async () => {
  const text = '# \u001b[2Jfrozen\r\nEMIT @grant.res.allow = false, @grant.res.reason = "no\\nAllowed: yes"\r\n';
  const tenant = await releaseTenant(node, { rules: { "100/freeze.txcl": text } });
  const rid = await tenant.open((await mintToken(tenant.client)).token);
  await tenant.client.call("stack/apply", { stacks: { _grant: { "100/freeze.txcl": "EMIT .thawed = true" } } });
  const [applied] = await tenant.events("StacksActivated");
  const { token } = await tenant.client.call("token/create", { role: "auditor" });

  const { code, stdout } = await tenant.cli(["audit", "explain", rid], { env: { TXCO_TOKEN: token } });
  expect(code).toBe(0);
  expect(stdout).toMatch(/^Refused \(rule\): .* _grant\/100\/freeze.txcl refused it/);
  expect(stdout).toMatch(new RegExp(`@${applied.position} .*${applied.actor.id}`));
  expect(stdout).toContain("| # \\u001b[2Jfrozen\n");
  expect(stdout).not.toMatch(/^Allowed|thawed/m);
  expect((await tenant.events()).at(-1).data).toMatchObject({
    question: "explain",
    params: [{ name: "rid", value: rid }],
  });
});

test("an event that is no decision is told, and what is not there is refused with the next step", async () => {
  const { client } = await releaseTenant(node);
  expect(await client.call("audit/explain", { position: 0 })).toMatchObject({
    count: 0,
    events: [{ type: "LedgerCreated" }],
  });
  await expect(client.call("audit/explain", { position: 999 })).rejects.toThrow(/no event @999; the last is @\d+/);
  await expect(client.call("audit/explain", { rid: "rid_absent" })).rejects.toThrow(/no request rid_absent.*--tenant/);
  expect(await node.cli(["audit", "explain", "yesterday"])).toMatchObject({ code: 2 });
});
