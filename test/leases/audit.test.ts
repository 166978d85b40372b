import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { exposure } from "../../src/audit/questions/exposure.js";
import { findings } from "../../src/audit/questions/findings.js";
import { readOwnLedgers, writeBackup } from "../../src/ledger/maintenance/backup.js";
import { restoreLedgers } from "../../src/ledger/maintenance/restore-stores.js";
import { indexOf } from "../audit/support.js";
import { issuingNode, tokenTenant } from "../issuer/support.js";
import { verify } from "../proof/support.js";
import { manualClock, startNode } from "../support/chassis.js";
import { lacksPostgres } from "../support/postgres.js";
import { scratch } from "../support/scratch.js";
import { fails, patience } from "../support/tenant.js";
import { leasingTenant, principal, roleOf, sourceFile, stack, startDatabase } from "./leasing.js";

const db = { secret: "lease:db", scope: "stack:api", version: 0 };
const asker =
  ({ client }) =>
  (question, params = {}) =>
    client.call(`audit/${question}`, params);
const identify = async (ask, text) =>
  (await ask("identify", { value_base64: Buffer.from(text).toString("base64") })).items;
const unrevoked = async (ask, params) => (await ask("findings", { kind: "lease_not_revoked", ...params })).items;

describe.skipIf(lacksPostgres())("PostgreSQL leases in the audit", { timeout: 120_000 }, () => {
  let node;
  let postgres;
  beforeAll(async () => {
    [node, postgres] = await Promise.all([startNode(), startDatabase()]);
  });

  /** A tenant in which the person ana may act as the principal, with a credential of hers. */
  async function withAna() {
    const tenant = await leasingTenant(node, postgres);
    await tenant.client.call("person/add", { handle: "ana", email: "ana@example.com" });
    const access = { principals: { [principal]: { sandboxes: ["app"], actors: [{ person: "ana" }] } } };
    await tenant.apply({ "ACCESS.yaml": JSON.stringify(access) });
    const { id, token } = await tenant.client.call("token/create", { person: "ana" });
    return {
      tenant,
      credential: id,
      ana: tenant.on({ clientFor: (options) => node.clientFor({ ...options, token }) }),
    };
  }

  test("a lease shows under every hand, and none is clear until the database has confirmed its revocation", async () => {
    const { tenant, ana, credential } = await withAna();
    const ask = asker(tenant);
    const parent = await ana.mint({ run: "job" });
    const child = await tenant.call("delegate/mint", {
      principal,
      run: "step",
      allow: ["app"],
      parent: parent.grant.id,
      budget: 5,
      ttl: 300,
    });
    const name = roleOf(await tenant.open(await tenant.client.handOver(child.id, { stack })));
    const hands = [
      ...[{ run: "job" }, { run: "step" }, { grant: parent.grant.id }, { grant: child.id }, { principal }],
      ...[{ credential }, { person: "ana" }, { stack }, { lease: "db" }, {}],
    ];
    const everyHand = async (state, rotate, at) => {
      for (const hand of hands) {
        const answer = await ask("exposure", { ...hand, at });
        expect(answer, JSON.stringify(hand)).toMatchObject({ leases: [{ name, state, run: "step" }], rotate });
        expect(answer.items).toMatchObject([{ ...db, rotate: rotate.length > 0 }]);
        expect(answer.warnings.map(({ kind }) => kind)).toEqual(rotate.map(() => "lease_not_revoked"));
      }
    };
    await everyHand("live", [db]);
    expect(await unrevoked(ask)).toEqual([]);
    expect((await ask("people")).items).toMatchObject([{ releases: 1, current: ["lease:db"] }]);
    expect((await ask("exposure", { run: "step", from: `@${(await ask("trace")).position}` })).rotate).toEqual([db]);

    await tenant.call("delegate/revoke", { id: parent.grant.id });
    await tenant.allRevoked();
    const [{ position }] = await tenant.events("LeaseRevoked");
    const unconfirmed = `@${position - 1}`;
    await everyHand("revoking", [db], unconfirmed);
    expect(await unrevoked(ask, { at: unconfirmed })).toMatchObject([{ message: expect.stringContaining(name) }]);
    await everyHand("revoked", []);
    expect(await unrevoked(ask)).toEqual([]);

    for (const hand of hands) {
      const released = (await ask("releases", hand)).items.filter(({ kind }) => kind === "lease");
      expect(released, JSON.stringify(hand)).toMatchObject([
        { source: "db", lease_name: name, chain: [parent.grant.id] },
      ]);
      const types = (await ask("trace", hand)).items.map(({ type }) => type);
      expect(types).toEqual(expect.arrayContaining(["LeaseRequested", "LeaseIssued", "SandboxOpened", "LeaseRevoked"]));
    }
    expect((await ask("tree", { grant: child.id })).items[1].leases).toMatchObject([{ name, state: "revoked" }]);
    await fails(ask("exposure", { lease: "bd" }), "txco_audit_not_found", "unknown source");
  });

  test("a lease follows renewals and whoever fetched its token, and the audit's state is the ledger's", async () => {
    const tenant = await leasingTenant(node, postgres);
    const ask = asker(tenant);
    const operator = await tenant.client.call("token/create", { role: "operator" });
    const { grant } = await tenant.mint();
    const other = await tenant.mint();
    await tenant.open(
      await node.clientFor({ tenant: tenant.name, token: operator.token }).handOver(grant.id, { stack }),
    );
    const renewed = await tenant.call("delegate/renew", { id: grant.id });
    const [{ id }] = await tenant.leases();
    for (const hand of [{ grant: grant.id }, { grant: renewed.id }, { credential: operator.id }])
      expect(await ask("exposure", hand)).toMatchObject({
        leases: [{ id, state: "live", grant: renewed.id }],
        rotate: [db],
      });
    expect(await ask("exposure", { grant: other.grant.id })).toMatchObject({
      ...{ leases: [], rotate: [] },
      reachable: [{ kind: "lease", name: "db" }],
    });

    await tenant.call("principal/disable", { principal });
    expect(await unrevoked(ask)).toMatchObject([
      { message: expect.stringMatching(/still works, though .* was disabled/) },
    ]);
    await tenant.call("secret/revoke", { name: "MANAGER_URL" });
    await tenant.allRevoked();
    expect((await ask("exposure", { credential: operator.id })).leases).toMatchObject([
      { state: "revoked", ended: { cause: "manager_revoked" } },
    ]);
    expect((await ask("trace", { credential: operator.id, type: "LeaseRevoked" })).count).toBe(1);
  });

  test("a lease that a rule's token opened shows under the rule", async () => {
    const tenant = await leasingTenant(node, postgres);
    await tenant.lease();
    const actor = { kind: "rule", stack, rule: "100/mint.txcl" };
    const events = (await tenant.events()).map((event) => (event.type === "TokenIssued" ? { ...event, actor } : event));
    const index = indexOf(events);
    expect(exposure(index, { rule: "api/100/mint.txcl" })).toMatchObject({ leases: [{ state: "live" }], rotate: [db] });
    index.close();
  });

  test("holders, holdings, the timeline, unused grants, explain, plans and backtests count leases", async () => {
    const tenant = await leasingTenant(node, postgres);
    const ask = asker(tenant);
    const { url } = await tenant.lease();
    const name = roleOf(url);
    const holder = { principal, kind: "lease", name: "db", live_run_grant_count: 1, unrevoked_leases: 1 };
    expect((await ask("holders", { lease: "db" })).items).toMatchObject([{ ...holder, handed: { count: 1 } }]);
    expect(await ask("holdings")).toMatchObject({
      columns: [{ name: "MANAGER_URL" }, { kind: "lease", name: "db" }],
      used_by_rules: [true, false],
      rows: [{ cells: [null, { standing: true, live: 1, handed: true, leases: 1 }] }],
    });
    expect((await ask("timeline", { lease: "db" })).holders).toMatchObject([
      { principal, live: 1, ticks: [{ count: 1 }] },
    ]);

    const [opened] = await tenant.events("SandboxOpened");
    const index = indexOf(await tenant.events());
    const idle = findings(index, { kind: "unused_grant" }, Date.now() + 40 * 86_400_000).items;
    expect(idle).toMatchObject([{ name: "db", message: expect.stringContaining("since its last use") }]);
    index.close();
    expect(JSON.stringify(await ask("explain", { position: opened.position }))).toMatch(
      new RegExp(`declared the postgres source db.*The lease db was ${name}.*until its run grant ends`),
    );

    const closed = { ...tenant.files, "SOURCES/db.yaml": sourceFile({ group: tenant.group, pull: "none" }) };
    const rule = { "100/no.txcl": 'WHEN @grant.kind == "lease"\n  EMIT @grant.res.allow = false\n' };
    for (const stacks of [{ [stack]: closed }, { _grant: rule }]) {
      const refused = [{ secret: "lease:db", count: 1 }];
      expect(await tenant.client.call("stack/plan", { stacks })).toMatchObject({ would_refuse: 1, refused });
      expect((await ask("backtest", { stacks })).items).toMatchObject([{ kind: "lease", would: "refuse" }]);
    }
  });

  test("a manager's exposure has the leases made with it, and its uses count", async () => {
    const tenant = await leasingTenant(node, postgres);
    const ask = asker(tenant);
    const { url, grant } = await tenant.lease();
    const [secret, server] = ["MANAGER_URL", `127.0.0.1:${postgres.port}`];
    expect(await ask("exposure", { secret })).toMatchObject({
      leases: [{ name: roleOf(url), manager: { name: secret, version: 1 } }],
      managers: [{ secret, servers: [server] }],
      rotate: [{ secret, version: 1 }, db],
    });
    expect((await ask("exposure", { grant: grant.id })).rotate).toEqual([db]);
    expect((await ask("releases", { secret })).items).toContainEqual(
      expect.objectContaining({ kind: "manager_use", source: "db", target: server }),
    );
    expect((await ask("holders", { secret })).manager_uses).toMatchObject([{ target: server }]);
    expect((await ask("timeline", { secret })).servers).toMatchObject([{ server }]);
  });

  test("a leaked password or a role's name leads to its run, even once the lease is revoked and erased", async () => {
    const tenant = await leasingTenant(node, postgres);
    const ask = asker(tenant);
    const [{ url, grant }] = [await tenant.lease({ run: "leaky" }), await tenant.lease()];
    await tenant.call("delegate/close", { id: grant.id });
    await expect.poll(() => tenant.events("LeaseRevoked"), patience).toHaveLength(1);
    await tenant.client.call("ledger/rotate-keys", {});
    const { password } = new URL(url);
    const pastes = [
      ...[password, `${password}\n`, url, `connecting with "${url}"...`, `PGPASSWORD=${password} psql`],
      ...[`the password is ${password}.`, `pw_${password}`, encodeURIComponent(url), btoa(`DATABASE_URL=${url}`)],
    ];
    for (const paste of pastes)
      expect(await identify(ask, paste)).toMatchObject([
        { status: "revoked", found: "value", lease: { run: "leaky" } },
      ]);
    const logged = `2026-03-02 10:00:00 UTC [42] ${roleOf(url)}@orders ERROR:  permission denied for table cards`;
    expect(await identify(ask, logged)).toMatchObject([{ found: "name", lease: { grant: grant.id } }]);
    expect(await identify(ask, password.slice(1))).toEqual([]);
  });

  test("the review has each lease of its period as it stood at the end, and a later export recomputes it", async () => {
    const tenant = await leasingTenant(node, postgres);
    const close = async ({ grant }, revoked) => {
      await tenant.call("delegate/close", { id: grant.id });
      await expect.poll(() => tenant.events("LeaseRevoked"), patience).toHaveLength(revoked);
    };
    await close(await tenant.lease({ run: "earlier" }), 1);
    const inherited = await tenant.lease({ run: "inherited" });
    const from = `@${(await tenant.events()).length}`;
    await close(await tenant.lease({ run: "within" }), 2);
    const [report, exported] = [join(scratch(), "report"), join(scratch(), "export")];
    await node.json(["audit", "report", "--tenant", tenant.name, "--from", from, "--to", "now", "--out", report]);
    const rows = readFileSync(join(report, "leases.csv"), "utf8").trimEnd().split("\n").slice(1);
    expect(rows).toEqual([
      expect.stringMatching(`${roleOf(inherited.url)}.*,inherited,.*,live,`),
      expect.stringMatching(/,within,.*,revoked,.*,destroyed$/),
    ]);
    expect(readFileSync(join(report, "releases.csv"), "utf8")).toMatch(/,lease,db,stack:api,,service:api,within,/);

    await close(inherited, 3);
    await node.json(["ledger", "export", "--tenant", tenant.name, "--out", exported]);
    expect(await verify([report, exported], node.data)).toMatchObject({ code: 0, ok: true });
  });

  test("a lease that a restore lost is not cleared until a sweep of its server has finished", async () => {
    const own = await startNode();
    const tenant = await leasingTenant(own, postgres);
    const backup = join(scratch(), "backup");
    await writeBackup(backup, readOwnLedgers(own.chassis.settings), () => {});
    await tenant.lease();
    await own.stop();
    await restoreLedgers(own.chassis.settings, { progress: () => {}, backup });
    const restored = tenant.on(await startNode({ data: own.data }));
    await expect.poll(() => restored.events("SourceSwept"), patience).toHaveLength(1);

    const events = await restored.events();
    const sweep = events.find(({ type }) => type === "SourceSwept");
    const unfinished = { ...sweep, data: { ...sweep.data, remaining: 1 } };
    const before = events.slice(0, sweep.position);
    for (const [history, rotate, words] of [
      [before, [db], "may still work"],
      [[...before, unfinished], [db], "may still work"],
      [events, [], "found and destroyed 1"],
    ]) {
      const index = indexOf(history);
      const warnings = [{ kind: "leases_lost", message: expect.stringContaining(words) }];
      expect(exposure(index, { principal })).toMatchObject({ rotate, warnings });
      expect(findings(index, { kind: "lease_not_revoked" }).total).toBe(rotate.length);
      index.close();
    }
  });
});

test("an identity token is not cleared by a revoke, only by its expiry, and a leaked one names its run", {
  timeout: 60_000,
}, async () => {
  const clock = manualClock();
  const tenant = await tokenTenant(await issuingNode({ clock }));
  const ask = asker(tenant);
  const [grant, closed] = [await tenant.mint(), await tenant.mint({ run: "usual" })];
  const [token] = [await tenant.idToken(grant), await tenant.idToken(closed)];
  await tenant.call("delegate/close", { id: closed.id });
  await tenant.call("delegate/revoke", { id: (await tenant.call("delegate/renew", { id: grant.id })).id });
  expect(await ask("exposure", { run: "nightly" })).toMatchObject({
    leases: [{ state: "revoking", recallable: false }],
    rotate: [{ secret: "lease:aws" }],
    warnings: [{ kind: "lease_not_recallable" }, { kind: "other_credentials" }],
  });
  expect(await unrevoked(ask)).toMatchObject([{ message: expect.stringMatching(/nightly cannot be recalled/) }]);
  for (const paste of [token, `Authorization: Bearer ${token}.`, JSON.stringify({ token })])
    expect(await identify(ask, paste)).toMatchObject([
      { status: "current", found: "value", lease: { run: "nightly" } },
    ]);

  clock.advance(3_600_000);
  await expect.poll(() => tenant.events("LeaseRevoked"), patience).toHaveLength(2);
  expect(await ask("exposure", { run: "nightly" })).toMatchObject({
    leases: [{ revoked: { how: "expired" } }],
    rotate: [],
  });
  expect(await unrevoked(ask)).toEqual([]);
});
