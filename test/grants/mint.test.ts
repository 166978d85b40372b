import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { principal } from "../support/release.js";
import { anId, fails, newTenant, sandboxFiles, times, typesOf } from "../support/tenant.js";

const node = await startNode({ clock: manualClock("2026-03-02T10:00:00.250Z") });
const shared = await newTenant(node);
const lifeOf = ({ issued_at, expires_at }) => (Date.parse(expires_at) - Date.parse(issued_at)) / 1000;

describe("a mint", () => {
  test("answers the grant with its defaults, and no token or value", async () => {
    expect(await shared.mint({ run: "  deploy-1 ", allow: ["github", "db"] })).toEqual({
      id: anId("rgr"),
      principal,
      run: "deploy-1",
      generation: 1,
      node_class: "unreviewed",
      allow: ["secret:DB_DSN", "secret:GITHUB_PAT"],
      sandboxes: { github: ["GH_TOKEN"], db: ["DSN"] },
      budget: { calls: 50 },
      spent: { calls: 0 },
      depth: 0,
      minted_by: "release",
      issued_at: "2026-03-02T10:00:00Z",
      expires_at: "2026-03-02T10:10:00Z",
      live: true,
      exhausted: false,
    });
  });

  test("lists secrets and bare capabilities sorted and once, and each sandbox's variables sorted", async () => {
    const both = "env:\n  b: secret:DB_DSN\n  Z: secret:DB_DSN\n  A: secret:DB_DSN\ncapabilities: [zap, crm.lookup]\n";
    const { call, mint } = await newTenant(node, { files: { "SANDBOXES/both.yaml": both } });
    for (const name of ["zap", "crm.lookup"]) await call("grant/put", { principal, kind: "capability", name });
    expect(await mint({ allow: ["both", "db"] })).toMatchObject({
      allow: ["crm.lookup", "secret:DB_DSN", "zap"],
      sandboxes: { both: ["A", "Z", "b"] },
    });
  });

  test("takes allow as one string, and collapses duplicates", async () => {
    for (const allow of ["github", times(20, () => "github")]) {
      expect((await shared.mint({ allow })).sandboxes).toEqual({ github: ["GH_TOKEN"] });
    }
  });

  test("names a workspace that need not exist, by the hash of tenant, app stack and name", async () => {
    const params = { principal, run: "w", allow: "github", workspace: "ci/build-1" };
    expect(await shared.call("delegate/mint", params, "release/_mail")).toMatchObject({
      workspace: "ci/build-1",
      workspace_id: createHash("sha256").update(`${shared.name}\0release\0ci/build-1`).digest("hex"),
      minted_by: "release",
    });
  });

  test("from a canary slot uses the slot's own sandboxes", async () => {
    const stacks = { "release/canary": sandboxFiles({ trial: { DSN: "DB_DSN" } }) };
    const { call } = await newTenant(node, { stacks });
    const mint = (allow) => call("delegate/mint", { principal, run: "c", allow }, "release/canary");
    expect(await mint("trial")).toMatchObject({ minted_by: "release", allow: ["secret:DB_DSN"] });
    await fails(mint("github"), "txco_delegate_no_sandbox", "trial");
  });

  test.each([
    ["principal", undefined],
    ["principal", "Service:x"],
    ...[undefined, "", " ", "-x", "a b", "a".repeat(129), 7].map((run) => ["run", run]),
    ...[undefined, [], "GitHub", [7], times(17, (index) => `s${index}`)].map((allow) => ["allow", allow]),
    ...["Build", "a/b/c/d/e", ""].map((workspace) => ["workspace", workspace]),
    ["node_class", "trusted"],
    ...[3601, 0, -1, 1.5, "60", null].map((ttl) => ["ttl", ttl]),
    ...[1001, 0, -1, 1.5, "5", null].map((budget) => ["budget", budget]),
    ...[0, 1.5, "2", 2 ** 53].map((generation) => ["generation", generation]),
    ...[null, "", 7].map((parent) => ["parent", parent]),
    ["stack", "web"],
  ])("invalid_arg names %s when it is %j", async (param, value) => {
    await fails(shared.mint({ [param]: value }), "txco_delegate_invalid_arg", param);
  });

  test("accepts each ceiling itself", async () => {
    const run = "_a.b@c+d:e/f-".padEnd(128, "g");
    const grant = await shared.mint({ run, ttl: 3600, budget: 1000 });
    expect([grant.run, lifeOf(grant), grant.budget.calls]).toEqual([run, 3600, 1000]);
  });

  test("invalid_arg: the sandboxes name more than 64 secrets", async () => {
    const wide = (prefix) => Object.fromEntries(times(32, (index) => [`${prefix}${index}`, `${prefix}${index}`]));
    const { mint } = await newTenant(node, { sandboxes: { a: wide("A"), b: wide("B") } });
    await fails(mint({ allow: ["a", "b"] }), "txco_delegate_exceeds_standing");
    await fails(mint({ allow: ["a", "b", "db"] }), "txco_delegate_invalid_arg", "64");
  });

  test("no_sandbox names what the stack has", async () => {
    await fails(shared.mint({ allow: ["github", "aws"] }), "txco_delegate_no_sandbox", "db, github");
  });

  test("exceeds_standing names what is missing, and a name is exact", async () => {
    const files = { "SANDBOXES/crm.yaml": "env:\n  KEY: secret:CRM_KEY\ncapabilities: [crm.lookup, crm.update]\n" };
    const { call, mint } = await newTenant(node, { files });
    await call("grant/put", { principal, kind: "capability", name: "crm.lookup" });
    await fails(mint({ allow: "crm" }), "txco_delegate_exceeds_standing", "crm.update, secret:CRM_KEY;");
  });

  test("reports the first failure in order, records each, and changes no grant", async () => {
    const tenant = await newTenant(node, { sandboxes: { crm: { KEY: "CRM_KEY" } }, stacks: { web: webStack } });
    const { call, mint, get } = tenant;
    await call("principal/create", { principal: "service:off" });
    await call("principal/disable", { principal: "service:off" });
    const foreign = await mintAsWeb(call);
    await call("delegate/close", { id: foreign.id }, "web");
    const chain = await chainOf(mint, 5);
    const closed = (await chainOf(mint, 5)).at(-1);
    await call("delegate/close", { id: closed.id });
    const taken = await mint({ run: "taken", generation: 5 });
    const parent = await mint({ budget: 3 });

    let params = { run: "taken", allow: ["aws"], principal: "service:none", parent: "rgr_0", generation: 5, budget: 4 };
    const steps = [
      ["no_sandbox", {}],
      ["not_found", { allow: ["crm"] }],
      ["not_owner", { principal: "service:web" }],
      ["user_disabled", { principal: "service:off" }],
      ["exceeds_standing", { principal }],
      ["parent_not_live", { allow: ["db"] }],
      ["not_owner", { parent: foreign.id }],
      ["parent_not_live", { parent: closed.id }],
      ["depth", { parent: chain.at(-1).id }],
      ["exceeds_parent", { parent: parent.id }],
      ["stale_generation", { allow: ["github"] }],
      ["exceeds_parent", { generation: 6 }],
    ];
    await fails(mint({ ...params, ttl: 0 }), "txco_delegate_invalid_arg");
    const appended = await tenant.appendedBy(async () => {
      for (const [code, change] of steps) {
        params = { ...params, ...change };
        await fails(mint(params), `txco_delegate_${code}`);
      }
    });
    expect(appended.map(({ type, data }) => [type, data.code])).toEqual(steps.map(([code]) => ["MintRefused", code]));
    expect([await get(taken), await get(parent)]).toEqual([taken, parent]);
    expect((await mint({ ...params, budget: 3 })).generation).toBe(6);
  });
});

const webStack = sandboxFiles({ github: { GH_TOKEN: "GITHUB_PAT" } });

async function mintAsWeb(call, params) {
  await call("principal/create", { principal: "service:web" }, "web");
  await call("grant/put", { principal: "service:web", kind: "secret", name: "GITHUB_PAT" }, "web");
  return call("delegate/mint", { principal: "service:web", run: "w", allow: "github", ...params }, "web");
}

async function chainOf(mint, length) {
  const chain = [];
  while (chain.length < length) chain.push(await mint({ parent: chain.at(-1)?.id, budget: 10 - chain.length }));
  return chain;
}

describe("narrowing", () => {
  test("a child names only secrets that its parent names, whatever it calls its sandboxes", async () => {
    const { mint } = await newTenant(node, { sandboxes: { other: { TOKEN: "GITHUB_PAT" } } });
    const { id: parent } = await mint();
    expect(await mint({ parent, allow: "other", budget: 1 })).toMatchObject({ parent, depth: 1 });
    await fails(mint({ parent, allow: "db", budget: 1 }), "txco_delegate_exceeds_parent", "DB_DSN");
  });

  test("a child's whole budget comes out of the parent's at mint, and is never refunded", async () => {
    const parent = await shared.mint({ budget: 10 });
    const child = await shared.mint({ parent: parent.id, budget: 7 });
    await shared.call("delegate/close", { id: child.id });
    expect((await shared.get(parent)).spent).toEqual({ calls: 7 });
    await fails(shared.mint({ parent: parent.id, budget: 4 }), "txco_delegate_exceeds_parent", "3");
  });

  test("a child's budget defaults like any other, so it may be exceeds_parent", async () => {
    await fails(shared.mint({ parent: (await shared.mint({ budget: 49 })).id }), "txco_delegate_exceeds_parent");
  });

  test("a child given the whole budget works, and its parent is exhausted but live", async () => {
    const parent = await shared.mintToken({ budget: 2 });
    const child = await shared.mintToken({ parent: parent.grant.id, budget: 2 });
    expect(await shared.get(parent.grant)).toMatchObject({ live: true, exhausted: true });
    expect(await shared.refusal(parent.token)).toBe("budget");
    expect(await shared.open(child.token)).toHaveProperty("GH_TOKEN");
    expect((await shared.get(parent.grant)).spent).toEqual({ calls: 2 });
  });

  test("children minted at once never take more than the parent has", async () => {
    const parent = await shared.mint({ budget: 10 });
    const mints = await Promise.allSettled(times(20, () => shared.mint({ parent: parent.id, budget: 3 })));
    expect(mints.filter(({ status }) => status === "fulfilled")).toHaveLength(3);
    expect((await shared.get(parent)).spent).toEqual({ calls: 9 });
  });

  test("a longer ttl than the parent's is shortened, not refused", async () => {
    const { id: parent } = await shared.mint({ ttl: 60 });
    expect(lifeOf(await shared.mint({ parent, budget: 1, ttl: 3600 }))).toBe(60);
    expect(lifeOf(await shared.mint({ parent, budget: 1, ttl: 30 }))).toBe(30);
  });

  test("depth: a grant is narrowed at most 4 times", async () => {
    const chain = await chainOf(shared.mint, 5);
    expect(chain.map(({ depth }) => depth)).toEqual([0, 1, 2, 3, 4]);
    await fails(shared.mint({ parent: chain[4].id, budget: 1 }), "txco_delegate_depth");
  });

  test("the principal may differ, and class and workspace are the child's own", async () => {
    const { call, mint } = await newTenant(node);
    await call("principal/create", { principal: "service:step" });
    await call("grant/put", { principal: "service:step", kind: "secret", name: "GITHUB_PAT" });
    const parent = await mint({ node_class: "reviewed", workspace: "build" });
    const child = await mint({ parent: parent.id, principal: "service:step", budget: 1 });
    expect(child).toMatchObject({ principal: "service:step", node_class: "unreviewed" });
    expect(child).not.toHaveProperty("workspace");
  });

  test("invalid_arg: a child reuses any ancestor's run name", async () => {
    const chain = await chainOf(shared.mint, 3);
    for (const { run } of chain) {
      await fails(shared.mint({ parent: chain[2].id, run, budget: 1 }), "txco_delegate_invalid_arg", "run");
    }
    expect((await shared.get(chain[2])).live).toBe(true);
  });

  test.each(["close", "revoke"])("parent_not_live after a %s", async (verb) => {
    const { id } = await shared.mint();
    await shared.call(`delegate/${verb}`, { id });
    await fails(shared.mint({ parent: id, budget: 1 }), "txco_delegate_parent_not_live");
  });
});

describe("generations", () => {
  test("minting a run again supersedes its grant, whoever the principal is", async () => {
    const { call, mint, mintToken, get, refusal } = await newTenant(node);
    await call("principal/create", { principal: "service:next" });
    await call("grant/put", { principal: "service:next", kind: "secret", name: "GITHUB_PAT" });
    const old = await mintToken({ run: "job" });
    expect(await mint({ run: "job", principal: "service:next" })).toMatchObject({ generation: 2, live: true });
    expect(await get(old.grant)).toMatchObject({
      live: false,
      closed_at: "2026-03-02T10:00:00Z",
      close_reason: "superseded",
    });
    expect(await refusal(old.token)).toBe("superseded");
  });

  test("stale_generation: one's own counter must be later than any the run has had, ended or not", async () => {
    const { id } = await shared.mint({ run: "leased", generation: 7 });
    await shared.call("delegate/revoke", { id });
    for (const generation of [7, 6]) {
      await fails(shared.mint({ run: "leased", generation }), "txco_delegate_stale_generation");
    }
    expect((await shared.mint({ run: "leased" })).generation).toBe(8);
  });

  test("of mints that race for one run, each gets its own generation and only the newest is live", async () => {
    const grants = await Promise.all(times(10, () => shared.mint({ run: "raced" })));
    const now = (await Promise.all(grants.map(shared.get))).sort((a, b) => a.generation - b.generation);
    expect(now.map(({ generation, live }) => [generation, live])).toEqual(times(10, (n) => [n + 1, n === 9]));
  });

  test("another stack cannot supersede a run, and two runs on one workspace each keep their grant", async () => {
    const { call, mint, get } = await newTenant(node, { stacks: { web: webStack } });
    const first = await mint({ run: "job", workspace: "build" });
    await mint({ run: "other", workspace: "build" });
    expect((await mintAsWeb(call, { run: "job" })).generation).toBe(1);
    expect(await get(first)).toEqual(first);
  });
});

describe("an Idempotency-Key", () => {
  const params = { principal, run: "retried", allow: ["github"] };
  const mintWith = (client, idempotencyKey, change) =>
    client.call("delegate/mint", { ...params, ...change }, { stack: "release", idempotencyKey });

  test("makes retries answer the same grant instead of superseding it", async () => {
    const { client, appendedBy } = await newTenant(node);
    const appended = await appendedBy(async () => {
      const [first, ...retries] = await Promise.all(times(5, () => mintWith(client, "key-1")));
      expect(retries).toEqual(times(4, () => first));
    });
    expect(typesOf(appended)).toEqual(["RunGrantMinted"]);
  });

  test("does not revive a grant that was revoked since", async () => {
    const { id } = await mintWith(shared.client, "key-2");
    await shared.call("delegate/revoke", { id });
    expect(await mintWith(shared.client, "key-2")).toMatchObject({ id, live: false });
  });

  test("with other parameters is invalid_arg, as is one that is too long", async () => {
    await mintWith(shared.client, "key-3");
    await fails(mintWith(shared.client, "key-3", { budget: 2 }), "txco_delegate_invalid_arg", "Idempotency-Key");
    await fails(mintWith(shared.client, "k".repeat(129)), "txco_delegate_invalid_arg", "Idempotency-Key");
  });

  test("is scoped to its credential", async () => {
    const { client } = await shared.credential({ role: "stack", stack: "release" });
    expect((await mintWith(client, "key-4")).id).not.toBe((await mintWith(shared.client, "key-4")).id);
  });
});

test("--run-grant-ttl-default, -ttl-max, -budget-default and -budget-max set a mint's defaults and ceilings", async () => {
  const flags = { runGrantTtlDefault: 30, runGrantTtlMax: 86_400, runGrantBudgetDefault: 2, runGrantBudgetMax: 5 };
  const { mint } = await newTenant(await startNode(flags));
  const grant = await mint();
  expect([lifeOf(grant), grant.budget.calls]).toEqual([30, 2]);
  expect(lifeOf(await mint({ ttl: 86_400 }))).toBe(86_400);
  await fails(mint({ budget: 6 }), "txco_delegate_invalid_arg", "at most 5");
});
