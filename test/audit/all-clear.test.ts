import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { mint, principal, setSecret, stack } from "../support/release.js";
import { execRule, withAll } from "../support/rule-ops.js";
import { scratch } from "../support/scratch.js";
import { startService } from "../support/stack-runs.js";
import { auditedTenant } from "./support.js";

const clock = manualClock();
let node;
beforeAll(async () => {
  node = await startNode({ clock, allowLocalWorkspace: true });
});

async function credentialIn(tenant, terms = {}) {
  const { id, token } = await tenant.client.call("token/create", { role: "stack", stack, ...terms });
  return { id, client: node.clientFor({ tenant: tenant.name, token }) };
}

/** Takes a report of all history, checks it against an export, and answers a reader of its files. */
async function reportOf(tenant) {
  const [report, exported] = [join(scratch(), "report"), join(scratch(), "export")];
  await tenant.cli(["audit", "report", "--from", "@0", "--to", "now", "--out", report]);
  await tenant.cli(["ledger", "export", "--out", exported]);
  const key = (await tenant.cli(["ledger", "key"])).stdout.trim();
  expect((await tenant.cli(["ledger", "verify", report, exported, "--key", key])).stdout).toContain("recomputed");
  return (file) => readFileSync(join(report, file), "utf8");
}

async function expectShownUnder(tenant, subject, type, name = "GITHUB_PAT") {
  const about = JSON.stringify(subject);
  expect((await tenant.ask("exposure", subject)).rotate, about).toMatchObject([{ secret: name }]);
  expect((await tenant.ask("releases", { ...subject, secret: name })).count, about).toBe(1);
  expect((await tenant.ask("trace", { ...subject, type })).count, about).toBe(1);
}

describe("a value that left shows under everyone who had a hand in it", () => {
  const useSecret = execRule('command = "true", secrets.env.T.secret = "GITHUB_PAT"');

  test("the credential that minted, and the one that fetched the token, but no other", async () => {
    const tenant = await auditedTenant(node);
    const [minter, fetcher, idle] = await Promise.all([1, 2, 3].map(() => credentialIn(tenant)));
    const grant = await mint(minter.client);
    const before = await tenant.ask("exposure", { credential: fetcher.id });
    await idle.client.handOver(grant.id, { stack });
    await tenant.client.open(await fetcher.client.handOver(grant.id, { stack }), ["github"]);

    const live = { live_run_grants: [{ grant: grant.id }] };
    for (const { id: credential } of [fetcher, minter]) {
      await expectShownUnder(tenant, { credential }, "SandboxOpened");
      expect((await tenant.ask("trace", { credential, type: "RequestDecided" })).count).toBe(1);
      expect(await tenant.ask("exposure", { credential })).toMatchObject(live);
      expect((await tenant.ask("holders", { credential })).items).toMatchObject([{ ...live, handed: { count: 1 } }]);
    }
    const unused = { ...live, items: [], reachable: [{ name: "GITHUB_PAT" }] };
    expect(await tenant.ask("exposure", { credential: idle.id })).toMatchObject(unused);
    expect(await tenant.ask("exposure", { credential: fetcher.id, at: `@${before.position}` })).toEqual(before);
    expect((await tenant.cli(["audit", "releases", "--credential", fetcher.id])).stdout).toContain(fetcher.id);
    expect((await reportOf(tenant))("releases.csv")).toContain([minter.id, fetcher.id].sort().join(" "));
  });

  test("the credential whose dispatch ran the rule that minted, opened or used it, and that rule", async () => {
    const tenant = await auditedTenant(node);
    const grant = (await mint(tenant.client, { workspace: "build" })).id;
    const cases = {
      _mint: `EXEC "txco://delegate/mint" WITH ${withAll({ principal, run: "by-rule", allow: ["github"] })}`,
      _open: execRule(withAll({ command: "true", grant, sandbox: "github" })),
      _use: useSecret,
    };
    for (const [channel, text] of Object.entries(cases)) {
      const { id: credential, client } = await credentialIn(tenant);
      await tenant.apply({ [`release/${channel}`]: { "1/a.txcl": text } });
      await client.call("stack/dispatch", { stack: `release/${channel}` }, { stack });
      if (channel === "_mint") {
        const [{ grant: minted }] = (await tenant.ask("runs", { run: "by-rule" })).items;
        await tenant.client.open(await tenant.client.handOver(minted, { stack }), ["github"]);
      }
      for (const subject of [{ credential }, { rule: `release/${channel}/1/a.txcl` }]) {
        await expectShownUnder(tenant, subject, channel === "_use" ? "SecretUsed" : "SandboxOpened");
      }
    }
    const { rule_uses } = await tenant.ask("holders", { secret: "GITHUB_PAT" });
    expect(rule_uses).toMatchObject([{ rule: "release/_use/1/a.txcl", handed: { count: 1 } }]);
  });

  test("the caller of a capability whose stack used it", async () => {
    const files = { "SANDBOXES/crm.yaml": "capabilities: [crm.lookup]\n" };
    const crm = { "CAPS/crm.lookup.yaml": "description: look up\n", "100/use.txcl": useSecret };
    const tenant = await auditedTenant(node, { files, stacks: { crm } });
    const caller = "service:caller";
    await tenant.call("principal/create", { principal: caller });
    await tenant.call("grant/put", { principal: caller, kind: "capability", name: "crm.lookup" });
    const fetcher = await credentialIn(tenant);
    const { id: grant, run } = await mint(tenant.client, { principal: caller, allow: ["crm"] });
    await tenant.client.present(await fetcher.client.handOver(grant, { stack }), "/v1/cap/crm.lookup", '{"input":{}}');

    for (const subject of [{ principal: caller }, { run }, { grant }, { credential: fetcher.id }]) {
      await expectShownUnder(tenant, subject, "SecretUsed");
    }
    const { others } = await tenant.ask("holders", { secret: "GITHUB_PAT" });
    expect(others).toMatchObject([{ principal: caller, handed: null, caused: { count: 1 } }]);
    expect((await reportOf(tenant))("releases.csv")).toMatch(/rule_use,GITHUB_PAT.*crm\/100\/use.txcl,service:caller/);
  });

  async function judgedWithASecret(verdict) {
    const service = await startService();
    const ask = `EXEC "${service.url}" WITH secrets.headers.Authorization.secret = "APPROVALS_KEY"`;
    const _grant = { "1/ask.txcl": ask, "2/say.txcl": `EMIT @grant.res.allow = ${verdict}` };
    const tenant = await auditedTenant(node, { stacks: { _grant } });
    await setSecret(tenant.client, "APPROVALS_KEY", "the-approvals-key");
    const [fetcher, idle] = [await credentialIn(tenant), await credentialIn(tenant)];
    const { id: grant, run } = await mint(tenant.client);
    await idle.client.handOver(grant, { stack });
    await tenant.client.open(await fetcher.client.handOver(grant, { stack }), ["github"]).catch(() => {});
    return { tenant, idle, subjects: [{ principal }, { run }, { grant }, { credential: fetcher.id }] };
  }

  test.each([true, false])("the work whose request a _grant rule used it for, with the verdict %s", async (verdict) => {
    const { tenant, idle, subjects } = await judgedWithASecret(verdict);
    for (const subject of subjects) {
      const { rotate, warnings } = await tenant.ask("exposure", subject);
      expect([rotate[0].secret, warnings]).toEqual(["APPROVALS_KEY", []]);
      expect((await tenant.ask("releases", { ...subject, secret: "APPROVALS_KEY" })).count).toBe(1);
      expect((await tenant.ask("trace", { ...subject, type: "SecretUsed" })).count).toBe(1);
    }
    expect((await tenant.ask("exposure", { credential: idle.id })).items).toEqual([]);
    expect((await reportOf(tenant))("releases.csv")).toMatch(
      new RegExp(`rule_use,APPROVALS_KEY.*ask.txcl,${principal}`),
    );
  });

  test("or, where an older event does not name that work, the answer says so", async () => {
    const { tenant } = await judgedWithASecret(false);
    const { ledger } = await node.chassis.tenants.get(tenant.name);
    const [{ actor, data }] = (await tenant.ask("trace", { type: "SecretUsed" })).items;
    await ledger.record({ actor: { ...actor, judging: undefined }, rid: "rid_older" }, { type: "SecretUsed", data });
    const { warnings } = await tenant.ask("exposure", { principal });
    expect(warnings).toMatchObject([{ kind: "unattributed", secret: "APPROVALS_KEY" }]);
  });
});

describe("a credential that has ended", () => {
  test.each([
    ["was revoked", (tenant, id) => tenant.client.call("token/revoke", { id }), ["not_rotated", "token_after_end"]],
    ["has expired", () => clock.advance(31_000), ["token_after_end"]],
  ])("holds no live grant once it %s, and its refusals are on the record", async (_how, end, kinds) => {
    const tenant = await auditedTenant(node);
    const { id: credential, client } = await credentialIn(tenant, { ttl: 30 });
    const grant = await mint(tenant.client, { ttl: 3600 });
    const token = await client.handOver(grant.id, { stack });
    await tenant.client.open(token, ["github"]);
    expect(await tenant.ask("exposure", { credential })).toMatchObject({ live_run_grant_count: 1 });

    await end(tenant, credential);
    await expect(tenant.client.open(token, ["github"])).rejects.toThrow();
    for (let tries = 0; tries < 3; tries++) await expect(mint(client)).rejects.toThrow();
    clock.advance(120_000);
    const refusals = async () =>
      (await tenant.ask("trace", { credential, verdict: "refuse" })).items.map(({ type }) => type);
    await expect
      .poll(refusals, { timeout: 30_000 })
      .toEqual(["SandboxRefused", "CredentialRefused", "OpRefusalsRepeated"]);
    expect(await tenant.ask("exposure", { credential })).toMatchObject({ count: 1, live_run_grant_count: 0 });
    expect((await tenant.ask("findings")).items.map(({ kind }) => kind)).toEqual([...kinds, "pull_any"]);
    expect((await reportOf(tenant))("refusals.csv")).toMatch(
      new RegExp(`OpRefusalsRepeated,.*,2,rid_\\w+,stack ${credential}`),
    );
  });
});

describe("a renewed run", () => {
  const openWith = async (tenant, { id }) =>
    tenant.client.open(await tenant.client.handOver(id, { stack }), ["github"]);

  test("counts under its first grant, with its later descendants", async () => {
    const tenant = await auditedTenant(node);
    const first = await mint(tenant.client, { run: "long", budget: 50 });
    const second = await tenant.call("delegate/renew", { id: first.id });
    const third = await tenant.call("delegate/renew", { id: second.id });
    const child = await mint(tenant.client, { parent: third.id, budget: 5 });
    await openWith(tenant, child);
    await expectShownUnder(tenant, { grant: first.id }, "SandboxOpened");
    const { live_run_grants } = await tenant.ask("exposure", { grant: first.id });
    expect(live_run_grants).toMatchObject([{ grant: child.id }, { grant: third.id }]);

    await tenant.call("delegate/close", { id: third.id });
    await tenant.release({ run: "long" });
    expect(await tenant.ask("exposure", { grant: first.id })).toMatchObject({
      items: [{ count: 1 }],
      live_run_grants: [],
    });
  });

  test("that is revoked leaves what its earlier generations were handed to be rotated", async () => {
    const tenant = await auditedTenant(node);
    const { id } = await tenant.call("delegate/renew", { id: (await tenant.release()).id });
    await tenant.call("delegate/revoke", { id });
    expect((await tenant.ask("findings", { kind: "not_rotated" })).items).toMatchObject([{ grant: id }]);
  });
});

describe("rotation is judged by value", () => {
  const [a, b] = ["the-first-value", "the-second-value"];
  const set =
    (value, name = "GITHUB_PAT", scope = {}) =>
    (tenant) =>
      setSecret(tenant.client, name, value, scope);
  const revoke = (tenant) => tenant.client.call("secret/revoke", { name: "GITHUB_PAT" });
  const newKeys = async (tenant) => expect((await tenant.cli(["ledger", "rotate-keys"])).code).toBe(0);

  async function offboarded(steps) {
    const tenant = await auditedTenant(node, { secrets: { GITHUB_PAT: a } });
    await tenant.release();
    await tenant.call("principal/disable", { principal });
    for (const step of steps) await step(tenant);
    return tenant;
  }

  async function expectToRotate(tenant, expected) {
    const { rotate, items } = await tenant.ask("exposure", { principal });
    const found = (await tenant.ask("findings", { kind: "not_rotated" })).items;
    expect(found.map(({ name }) => name)).toEqual(expected.map(({ secret }) => secret));
    expect(rotate).toMatchObject(expected);
    const first = { version: 1, rotate: expected.length > 0 };
    expect(items).toMatchObject([first]);
    expect((await tenant.ask("holders", { principal })).items[0].handed.versions).toMatchObject([first]);
    expect((await tenant.ask("timeline", { secret: "GITHUB_PAT" })).versions[0]).toMatchObject(first);
  }

  test.each([
    ["the same value again", [set(a)], { version: 2 }],
    ["another value, and then the first", [set(b), set(a)], { version: 3 }],
    ["a revoke, and then the same value", [revoke, set(a)], { version: 2 }],
    ["the value under another name", [set(b), set(a, "COPY")], { secret: "COPY" }],
    ["the value in a stack's scope", [revoke, set(a, "GITHUB_PAT", { stack })], { scope: "stack:release" }],
    ["new keys, and then the same value", [newKeys, set(a)], { version: 2 }],
    ["an erased value under new keys, twice", [set(b), revoke, newKeys, set(a), newKeys, set(a)], { version: 4 }],
  ])("%s clears nothing, and a new value does", async (_what, steps, current) => {
    const tenant = await offboarded(steps);
    const { secret = "GITHUB_PAT", scope } = current;
    await expectToRotate(tenant, [{ secret, ...current }]);
    await set("a-value-never-seen", secret, scope && { stack })(tenant);
    await expectToRotate(tenant, []);
  });

  test("in the signed review too", async () => {
    const read = await reportOf(await offboarded([newKeys, set(a)]));
    expect(read("findings.csv")).toMatch(/^not_rotated,.*GITHUB_PAT v2 has the value of GITHUB_PAT v1/m);
  });

  test("a secret's exposure names the other secrets that have had its value", async () => {
    const tenant = await offboarded([set(a, "COPY")]);
    const { warnings } = await tenant.ask("exposure", { secret: "COPY" });
    expect(warnings).toMatchObject([{ kind: "same_value", secret: "GITHUB_PAT" }]);
  });
});

describe("identify finds values inside a paste", () => {
  const body = Buffer.from("a key of some length, ".repeat(6)).toString("base64").replace(/.{64}/g, "$&\n");
  const pem = `-----BEGIN KEY-----\n${body}\n-----END KEY-----\n`;
  const values = { TOKEN: "ghp_0123456789abcdefXYZ", DSN: 'p@ss/w rd&"é=1', PEM: pem, PIN: "4711" };
  const base64 = (text) => Buffer.from(text).toString("base64");
  const tenants = {};
  beforeAll(async () => {
    for (const kind of ["stored", "erased"]) tenants[kind] = await auditedTenant(node, { secrets: values });
    for (const name of Object.keys(values)) await tenants.erased.client.call("secret/revoke", { name });
  });
  const identify = async (tenant, paste) =>
    (await tenant.ask("identify", { value_base64: base64(paste) })).items.map(({ secret }) => secret);
  const env = `# mine\r\nexport TOKEN="${values.TOKEN}"\r\nDSN=${values.DSN}\r\nPEM='${pem}'\r\nPIN=4711 # door\r\n`;
  const all = Object.keys(values);

  test.each([
    ["NAME=value", `GITHUB_TOKEN=${values.TOKEN}\n`, ["TOKEN"]],
    ["a log line", `12:00:01 \u001b[31mERROR\u001b[0m 401 for Bearer \u001b[1m${values.TOKEN}\u001b[0m.`, ["TOKEN"]],
    ["a .env", `\ufeff${env}`, all],
    ["a .env in UTF-16", Buffer.from(`\ufeff${env}`, "utf16le"), all],
    ["JSON", JSON.stringify(values).replace("é", "\\u00e9"), all],
    ["YAML", `key: |\n${pem.replace(/^/gm, "    ")}`, ["PEM"]],
    [
      "a URL",
      `https://me:${values.TOKEN}@example.com/?${new URLSearchParams({ a: values.DSN, b: 1 })}`,
      ["TOKEN", "DSN"],
    ],
    ["basic authentication", `Authorization: Basic ${base64(`me:${values.TOKEN}`)}`, ["TOKEN"]],
    ["wrapped base64", base64(env).replace(/.{76}/g, "$&\n"), all],
    ["base64 in base64", `config: ${base64(JSON.stringify({ auth: base64(`me:${values.TOKEN}`) }))}`, ["TOKEN"]],
    ["hex", `sent 0x${Buffer.from(values.TOKEN).toString("hex")}`, ["TOKEN"]],
  ])("in %s, even once they are erased", async (_what, paste, found) => {
    expect(await identify(tenants.stored, paste)).toEqual(found);
    expect(await identify(tenants.erased, paste)).toEqual(found);
  });

  test("a miss says what was not searched", async () => {
    const input = `x${values.TOKEN}x 147110`;
    expect(await identify(tenants.stored, input)).toEqual(["TOKEN"]);
    const { stdout, stderr } = await tenants.erased.cli(["audit", "identify"], { input });
    expect(stdout + stderr).not.toContain("TOKEN");
    expect(stderr).toContain("Not searched: Erased values (4 versions) inside other text");
  });

  test("up to 2 MiB", async () => {
    const log = "GET /health 200\n".repeat(131_000);
    const run = (input) => tenants.stored.cli(["audit", "identify"], { input });
    expect((await run(`${log}token ${values.TOKEN}\n`)).stdout).toContain("TOKEN");
    expect((await run(log + log)).stderr).toContain("over the limit of 2097152 bytes");
  });
});

describe("a time as an end covers its whole last unit", () => {
  let tenant;
  let at;
  beforeAll(async () => {
    tenant = await auditedTenant(node);
    clock.advance(77_793);
    at = new Date(clock()).toISOString();
    await tenant.release();
    await tenant.call("notebook/append", { notebook: "log", type: "note" });
    clock.advance(60_000);
    await tenant.release();
  });

  test.each([
    ["a minute", 16],
    ["a second", 19],
    ["a tenth of a second", 21],
  ])("%s", async (_unit, length) => {
    const time = `${at.slice(0, length)}Z`;
    const period = { from: time, to: time };
    expect((await tenant.ask("releases", period)).items).toMatchObject([{ at }]);
    expect((await tenant.ask("trace", { ...period, type: "SandboxOpened" })).items).toMatchObject([{ at }]);
    expect((await tenant.ask("exposure", period)).items).toMatchObject([{ count: 1 }]);
    expect((await tenant.ask("holders", { principal, at: time })).items).toMatchObject([{ handed: { count: 1 } }]);
    expect((await tenant.call("notebook/read", { notebook: "log", until: time })).entries).toHaveLength(1);
  });
});
