import { beforeAll, describe, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { mint, principal, setSecret } from "../support/release.js";
import { auditedTenant } from "./support.js";

const dayMs = 86_400_000;
const clock = manualClock();
const holding = { principal, kind: "secret", name: "GITHUB_PAT" };
const allowAll = { _grant: { "100/all.txcl": "EMIT @grant.res.allow = true" } };
let node;
beforeAll(async () => {
  node = await startNode({ clock });
});

describe("holders", () => {
  test("keeps apart who might be handed it, who could open it and who was handed it", async () => {
    const tenant = await auditedTenant(node, { stacks: allowAll });
    const run = await tenant.release();
    const before = await tenant.ask("holders", { secret: "GITHUB_PAT" });
    const live = [{ grant: run.id }];
    expect(before).toMatchObject({ items: [{ principal, live_run_grants: live, handed: { count: 1 } }], others: [] });

    await tenant.call("grant/revoke", holding);
    await run.open();
    const handed = { count: 2, without_standing: 1 };
    const after = await tenant.ask("holders", { secret: "GITHUB_PAT" });
    expect(after).toMatchObject({ count: 0, others: [{ principal, since: null, live_run_grants: live, handed }] });
    expect(await tenant.ask("holders", { secret: "GITHUB_PAT", at: `@${before.position}` })).toEqual(before);
    expect((await tenant.ask("releases")).items.map(({ overrode }) => overrode)).toEqual([undefined, ["standing"]]);
  });

  test("records an expiry before it answers that a grant is not live", async () => {
    const tenant = await auditedTenant(node);
    await mint(tenant.client, { ttl: 10 });
    clock.advance(11_000);
    const { items, position } = await tenant.ask("holders", { principal });
    expect(items[0].live_run_grants).toEqual([]);
    expect((await tenant.events("RunGrantExpired"))[0].position).toBeLessThanOrEqual(position);
    expect((await tenant.ask("holders", { principal, at: "5s" })).items[0].live_run_grant_count).toBe(1);
  });

  test("shows a grant's reason as text in a spreadsheet and on a terminal", async () => {
    const tenant = await auditedTenant(node);
    await tenant.call("grant/revoke", holding);
    await tenant.call("grant/put", { ...holding, reason: "=1+1\n\u001b[2J" });
    const print = (format) => tenant.cli(["audit", "holders", "--principal", principal, "--format", format]);
    const [csv, table] = await Promise.all([print("csv"), print("table")]);
    expect(csv.stdout).toContain(`,"'=1+1\n`);
    expect(table.stdout).toContain("=1+1\\n\\u001b[2J");
  });

  test("prints its position, and flags a clock that went backwards", async () => {
    const tenant = await auditedTenant(node);
    clock.advance(10_000);
    await tenant.release();
    expect(await tenant.ask("holders", { principal, at: "5s" })).toMatchObject({ clock_went_backwards: false });
    clock.advance(-8000);
    await tenant.call("grant/revoke", holding);
    clock.advance(8000);
    const { stdout, stderr } = await tenant.cli(["audit", "holders", "--secret", "GITHUB_PAT", "--at", "5s"]);
    const [{ position }] = await tenant.events("StandingGrantPut");
    expect(stdout).toMatch(/service:release +secret +GITHUB_PAT +2026/);
    expect(stderr).toMatch(new RegExp(`As of position ${position}\\.\nA clock went backwards`));
  });
});

describe("exposure", () => {
  test("the rotation list clears as secrets are rotated, and warns when a suspect received the replacement", async () => {
    const tenant = await auditedTenant(node);
    const run = await tenant.release({ run: "suspect" });
    const asked = { run: "suspect", to: new Date(clock()).toISOString() };
    expect((await tenant.cli(["audit", "exposure", "--run", "suspect"])).stdout).toMatch(
      new RegExp(
        `Must be rotated:\n.*\nGITHUB_PAT +tenant +1 +txco secrets rotate GITHUB_PAT --tenant ${tenant.name}\n`,
      ),
    );
    clock.advance(1000);
    await setSecret(tenant.client, "GITHUB_PAT", "the-second-value");
    const cleared = { items: [{ version: 1, rotate: false }], rotate: [] };
    expect(await tenant.ask("exposure", asked)).toMatchObject({ ...cleared, warnings: [] });
    await run.open();
    const warnings = [{ kind: "received_replacement", secret: "GITHUB_PAT", version: 2 }];
    expect(await tenant.ask("exposure", asked)).toMatchObject({ ...cleared, warnings });
  });

  test("storing the same value again does not clear the list", async () => {
    const tenant = await auditedTenant(node, { secrets: { GITHUB_PAT: "the-same-value" } });
    await tenant.release();
    await setSecret(tenant.client, "GITHUB_PAT", "the-same-value");
    const answer = await tenant.ask("exposure", { principal });
    expect(answer).toMatchObject({ rotate: [{ version: 2 }], warnings: [{ kind: "same_value" }] });
  });
});

describe("findings", () => {
  const kinds = async (tenant, params) => (await tenant.ask("findings", params)).items.map(({ kind }) => kind);

  test("an orderly history has none, until its standing grant goes unused", async () => {
    const tenant = await auditedTenant(node, { pull: "reviewed" });
    clock.advance(20 * dayMs);
    await tenant.release({ node_class: "reviewed" });
    clock.advance(29 * dayMs);
    expect(await kinds(tenant)).toEqual([]);
    expect(await kinds(tenant, { unused_days: 29 })).toEqual(["unused_grant"]);
    clock.advance(dayMs);
    expect((await tenant.cli(["audit", "findings"])).stdout).toMatch(/unused_grant .* 30 days since its last use/);
  });

  test("overrides, overspending, late tokens, pull any and reviewed children are each found once", async () => {
    const tenant = await auditedTenant(node, { stacks: allowAll });
    const parent = await mint(tenant.client, { budget: 5 });
    const child = await tenant.release({ parent: parent.id, budget: 1, node_class: "reviewed" });
    await child.open();
    await child.open();
    await tenant.call("delegate/close", { id: parent.id });
    await child.open();
    const incidents = ["token_after_end", "rule_override", "over_budget", "reviewed_child"];
    const { items, position } = await tenant.ask("findings");
    expect(items).toMatchObject([...incidents.map((kind) => ({ kind, grant: child.id })), { kind: "pull_any" }]);
    expect(await kinds(tenant, { from: `@${position + 1}` })).toEqual(["pull_any"]);

    const first = await tenant.ask("findings", { limit: 3 });
    await tenant.client.call("secret/policy", { name: "GITHUB_PAT", pull: "none" });
    expect([...first.items, ...(await tenant.ask("findings", { cursor: first.next })).items]).toEqual(items);
    expect(await kinds(tenant)).toEqual(incidents);
  });

  test.each([
    ["lost its standing grant", (tenant) => tenant.call("grant/revoke", holding)],
    ["was disabled", (tenant) => tenant.call("principal/disable", { principal })],
    ["its run grant was revoked", (tenant, { id }) => tenant.call("delegate/revoke", { id })],
  ])("a secret is reported until it is rotated, once its holder %s", async (how, lose) => {
    const tenant = await auditedTenant(node);
    await lose(tenant, await tenant.release());
    const found = [{ principal, name: "GITHUB_PAT", message: expect.stringContaining(how) }];
    expect((await tenant.ask("findings", { kind: "not_rotated" })).items).toMatchObject(found);
    await setSecret(tenant.client, "GITHUB_PAT", "a-new-value");
    expect(await kinds(tenant, { kind: "not_rotated" })).toEqual([]);
  });
});

describe("identify", () => {
  const leaks = new LeakScanner();
  const [old, current, revoked] = ["old", "current", "revoked"].map((label) => leaks.plant(label));
  const pem = "-----BEGIN KEY-----\nabc\n-----END KEY-----\n";
  let tenant;
  beforeAll(async () => {
    tenant = await auditedTenant(node, { secrets: { GITHUB_PAT: old, GONE: revoked, PEM: pem, PIN: "p@ss/w rd" } });
    await setSecret(tenant.client, "GITHUB_PAT", current);
    await tenant.client.call("secret/revoke", { name: "GONE" });
  });
  const identify = async (value) =>
    (await tenant.ask("identify", { value_base64: Buffer.from(value).toString("base64") })).items.map(
      ({ secret, version, status }) => `${secret} ${version} ${status}`,
    );

  test("names the secret and version, retired ones included, and keeps the string nowhere", async () => {
    const { stdout } = await tenant.cli(["audit", "identify", "--json"], { input: `${old}\n` });
    expect(JSON.parse(stdout)).toMatchObject({ count: 1, items: [{ secret: "GITHUB_PAT", version: 1 }] });
    expect(await identify(current)).toEqual(["GITHUB_PAT 2 current"]);
    expect(await identify(revoked)).toEqual(["GONE 1 revoked"]);
    expect(await identify(leaks.plant("no secret at all"))).toEqual([]);
    expect(await leaks.findInFolder(node.data, { except: ["client.json"] })).toEqual([]);
    expect(leaks.findIn("events", await tenant.events())).toEqual([]);
  });

  test.each([
    ["with a BOM and CRLF", `\ufeff${pem.replaceAll("\n", "\r\n")}`, "PEM"],
    ["in UTF-16", Buffer.from(`\ufeff${pem}`, "utf16le"), "PEM"],
    ["without its last newline", pem.trim(), "PEM"],
    ["in quotes and spaces", ' "p@ss/w rd" \n', "PIN"],
    ["in base64", Buffer.from("p@ss/w rd\n").toString("base64"), "PIN"],
    ["URL-encoded", "p%40ss%2Fw%20rd", "PIN"],
  ])("knows a value %s", async (_how, value, secret) => {
    expect(await identify(value)).toEqual([`${secret} 1 current`]);
  });
});

describe("every question", () => {
  const asked = {
    releases: { secret: "GITHUB_PAT" },
    holders: { principal },
    exposure: { principal, from: "2h" },
    findings: { unused_days: 7 },
  };
  let tenant;
  beforeAll(async () => {
    tenant = await auditedTenant(node);
  });
  const clientOf = async (terms) => {
    const { id, token } = await tenant.client.call("token/create", terms);
    return { id, client: node.clientFor({ tenant: tenant.name, token }), token };
  };

  test("is open to an auditor, and is an event that names who asked what", async () => {
    const { id, client } = await clientOf({ role: "auditor" });
    for (const [question, params] of Object.entries(asked)) {
      const { position } = await client.call(`audit/${question}`, params);
      const recorded = Object.entries(params).map(([name, value]) => ({ name, value: `${value}` }));
      expect((await tenant.events()).at(-1)).toMatchObject({
        type: "AuditQueried",
        actor: { kind: "auditor", id },
        data: { question, params: recorded, head: position },
      });
    }
    await expect(client.call("audit/identify", { value_base64: "YQ==" })).rejects.toMatchObject({ status: 403 });
  });

  test("is closed to a stack credential and to another tenant's auditor", async () => {
    const { client } = await clientOf({ role: "stack", stack: "release" });
    const stranger = node.clientFor({ token: (await clientOf({ role: "auditor" })).token });
    for (const [question, params] of Object.entries({ ...asked, trace: {} })) {
      await expect(client.call(`audit/${question}`, params)).rejects.toMatchObject({ status: 403 });
      await expect(stranger.call(`audit/${question}`, params)).rejects.toMatchObject({ status: 401 });
    }
  });

  test.each(["trace", "releases", "holders", "exposure"])(
    "%s says so of an unknown secret or principal, and records nothing",
    async (question) => {
      const before = await tenant.events();
      await expect(tenant.ask(question, { secret: "NOPE" })).rejects.toThrow("unknown secret NOPE");
      await expect(tenant.ask(question, { principal: "service:x" })).rejects.toThrow("unknown principal service:x");
      expect(await tenant.events()).toEqual(before);
    },
  );

  test.each(["trace", "releases", "exposure"])("%s says so of a reversed period or a bad time", async (question) => {
    for (const period of [
      { from: "1h", to: "2h" },
      { from: "2020-01-02", to: "2020-01-01" },
      { from: "@3", to: "@2" },
    ]) {
      await expect(tenant.ask(question, period)).rejects.toThrow("the period is reversed");
    }
    await expect(tenant.ask(question, { from: "2026-03-02T10:00" })).rejects.toThrow("from: must be a time");
    expect((await tenant.ask(question, { from: "2020-01-01", to: "2020-01-01" })).count).toBe(0);
  });

  test("on the command line, a bad name is a message and no table", async () => {
    const { code, stdout, stderr } = await tenant.cli(["audit", "releases", "--secret", "NOPE"]);
    expect({ code, stdout, stderr }).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("unknown secret"),
    });
  });
});
