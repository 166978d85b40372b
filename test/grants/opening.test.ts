import { describe, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { principal, setSecret } from "../support/release.js";
import { anId, fails, newTenant, patience, sandboxFiles, times, typesOf, values } from "../support/tenant.js";

const node = await startNode({ grantRefusalWindow: "0" });
const shared = await newTenant(node);
const standing = { principal, kind: "secret", name: "GITHUB_PAT" };
const passing = { exists: true, allowlist: true, standing: true, pull: true, budget: true };

async function post(token, body) {
  const answer = await node.client.present(token, "/v1/open", typeof body === "string" ? body : JSON.stringify(body));
  return { status: answer.status, body: JSON.parse(answer.body.toString()) };
}

describe("POST /v1/open", () => {
  test("a sandbox that only names capabilities opens to nothing, and leaves the ledger as it was", async () => {
    const tenant = await newTenant(node, { files: { "SANDBOXES/crm.yaml": "capabilities: [crm.lookup]\n" } });
    await tenant.call("grant/put", { principal, kind: "capability", name: "crm.lookup" });
    const { token } = await tenant.mintToken({ allow: ["crm"] });
    expect(await tenant.appendedBy(async () => expect(await tenant.open(token, "crm")).toEqual({}))).toEqual([]);
  });

  test("answers each variable in base64, and records the request, the charge and the release", async () => {
    const { grant, token } = await shared.mintToken();
    const appended = await shared.appendedBy(async () =>
      expect(await post(token, { sandboxes: ["github"] })).toEqual({
        status: 200,
        body: { ok: true, env: { GH_TOKEN: Buffer.from(values.GITHUB_PAT).toString("base64") } },
      }),
    );
    const holder = { grant: grant.id, principal, run: grant.run };
    const secret = { scope: "tenant", version: 1 };
    expect(typesOf(appended)).toEqual(["RequestDecided", "BudgetCharged", "SandboxOpened"]);
    expect(appended.map(({ data }) => data)).toEqual([
      {
        ...holder,
        ...standing,
        sandbox: "github",
        env: "GH_TOKEN",
        secret: { ...secret, pull: "any" },
        checks: passing,
        proposal: "allow",
        verdict: "allow",
        semantics: 2,
      },
      { grant: grant.id, spent: 1 },
      {
        ...holder,
        via: "http",
        token_id: anId("rtk"),
        sandboxes: ["github"],
        released: [{ sandbox: "github", name: "GITHUB_PAT", ...secret }],
      },
    ]);
    expect(new Set(appended.map(({ rid }) => rid)).size).toBe(1);
  });

  test("403 refused never says why", async () => {
    const { token } = await shared.mintToken();
    const refused = { status: 403, body: { ok: false, error: { code: "refused" } } };
    expect(await post(token, { sandboxes: ["db"] })).toEqual(refused);
    expect(await post("", { sandboxes: ["github"] })).toEqual(refused);
  });

  test.each([
    ["not JSON", "{"],
    ["no body", ""],
    ["null", "null"],
    ["no sandbox", { sandboxes: [] }],
    ["a bad name", { sandboxes: ["../github"] }],
    ["a secret by name", { sandboxes: ["github"], secrets: ["DB_DSN"] }],
    ["17 sandboxes", { sandboxes: times(17, (index) => `s${index}`) }],
    ["an oversized body", { sandboxes: times(5000, () => "github") }],
  ])("400 bad_request appends nothing: %s", async (_name, body) => {
    const { token } = await shared.mintToken();
    const appended = await shared.appendedBy(async () =>
      expect(await post(token, body)).toMatchObject({
        status: 400,
        body: { ok: false, error: { code: "bad_request" } },
      }),
    );
    expect(appended).toEqual([]);
  });
});

describe("hard checks", () => {
  test("the token is genuine: an id, a credential or an altered token belongs to no tenant and is only counted", async () => {
    const { grant, token } = await shared.mintToken();
    const forged = [
      grant.id,
      node.token,
      token.slice(0, -8),
      token.replace(/(?<=^.{40})./, (c) => (c === "A" ? "B" : "A")),
    ];
    const counted = async () => (await node.chassis.metrics.forgedTokens.get()).values[0].value;
    const before = await counted();
    const appended = await shared.appendedBy(() =>
      Promise.all(forged.map((bad) => fails(shared.open(bad), "refused"))),
    );
    expect([appended, await counted()]).toEqual([[], before + forged.length]);
  });

  test("the run grant names the sandbox", async () => {
    const { grant, token } = await shared.mintToken();
    expect(await shared.refusal(token, "db")).toBe("sandbox_not_named");
    expect((await shared.get(grant)).spent).toEqual({ calls: 0 });
  });

  test("the secret exists: the request is recorded, with no proposal", async () => {
    const { call, mintToken, refusal, events } = await newTenant(node);
    const { token } = await mintToken();
    await call("secret/revoke", { name: "GITHUB_PAT" }, null);
    expect(await refusal(token)).toBe("exists");
    const [{ data }] = await events("RequestDecided");
    expect([data.verdict, data.checks.exists, data.proposal]).toEqual(["refuse", false, undefined]);
  });

  test("the tenant is live: suspension stops mints, tokens and openings until it is resumed", async () => {
    const tenant = await newTenant(node);
    const { grant, token } = await tenant.mintToken();
    expect(await node.client.call("tenant/suspend", { name: tenant.name })).toMatchObject({ changed: true });
    expect(await tenant.refusal(token)).toBe("tenant_suspended");
    await fails(tenant.mint(), "txco_delegate_no_tenant", "suspended");
    await fails(tenant.client.handOver(grant.id, { stack: "release" }), "txco_delegate_no_tenant", "suspended");
    await shared.open((await shared.mintToken()).token);
    await node.client.call("tenant/resume", { name: tenant.name });
    expect(await tenant.open(token)).toEqual({ GH_TOKEN: values.GITHUB_PAT });
  });
});

describe("the proposal", () => {
  test("the principal holds a standing grant: revoking it bites on the next request", async () => {
    const { call, mintToken, open, refusal } = await newTenant(node);
    const { token } = await mintToken();
    await call("grant/revoke", standing);
    expect(await refusal(token)).toBe("standing");
    await call("grant/put", standing);
    await open(token);
  });

  test("a disabled user holds nothing, and enabling the user restores every grant", async () => {
    const { call, mintToken, open, refusal } = await newTenant(node);
    const user = await call("user/create", { email: "oncall@example.com" });
    await call("grant/put", { ...standing, principal: user.principal });
    const { token } = await mintToken({ principal: user.principal });
    await call("user/disable", { id: user.id });
    expect(await refusal(token)).toBe("standing");
    await fails(mintToken({ principal: user.principal }), "txco_delegate_user_disabled");
    await call("user/disable", { id: user.id, disabled: false });
    await open(token);
  });

  test.each([
    ["none", "unreviewed", "pull"],
    ["none", "reviewed", "pull"],
    ["reviewed", "unreviewed", "pull"],
    ["reviewed", "reviewed", "allow"],
    ["any", "unreviewed", "allow"],
    ["any", "reviewed", "allow"],
  ])("pull policy %s on a node that is %s proposes: %s", async (pull, node_class, proposal) => {
    const tenant = await newTenant(node, { pull });
    const { status } = await post((await tenant.mintToken({ node_class })).token, { sandboxes: ["github"] });
    const [{ data }] = await tenant.events("RequestDecided");
    expect([status, data.proposal]).toEqual([proposal === "allow" ? 200 : 403, proposal]);
  });

  test("budget remains: a spent grant is exhausted and refused, but live", async () => {
    const { grant, token } = await shared.mintToken({ budget: 2 });
    await Promise.all([shared.open(token), shared.open(token)]);
    expect(await shared.refusal(token)).toBe("budget");
    expect(await shared.get(grant)).toMatchObject({ spent: { calls: 2 }, exhausted: true, live: true });
  });

  test("the reason is the first to fail of standing, pull and budget", async () => {
    const { call, mintToken, open, refusal } = await newTenant(node);
    const { token } = await mintToken({ budget: 1 });
    await open(token);
    await call("secret/policy", { name: "GITHUB_PAT", pull: "none" }, null);
    expect(await refusal(token)).toBe("pull");
    await call("grant/revoke", standing);
    expect(await refusal(token)).toBe("standing");
  });

  test("use-count race: budget 1 and 50 openings at once make one release", async () => {
    const tenant = await newTenant(node);
    const { token } = await tenant.mintToken({ budget: 1 });
    const answers = await Promise.all(times(50, () => post(token, { sandboxes: ["github"] })));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, ...times(49, () => 403)]);
    expect([(await tenant.events("SandboxOpened")).length, (await tenant.events("BudgetCharged")).length]).toEqual([
      1, 1,
    ]);
  });
});

describe("an opening", () => {
  const pair = { b: "DB_DSN", Z: "GITHUB_PAT" };

  test("takes sandboxes as listed and once each, and variables in byte order", async () => {
    const { mintToken, open, events } = await newTenant(node, { sandboxes: { pair } });
    await open((await mintToken({ allow: ["db", "pair"] })).token, "pair", "db", "pair");
    expect((await events("RequestDecided")).map(({ data }) => data.env)).toEqual(["Z", "b", "DSN"]);
  });

  test("is whole or nothing: the first refusal stops it and costs nothing, and earlier charges stay", async () => {
    const tenant = await newTenant(node, { sandboxes: { pair } });
    const { grant, token } = await tenant.mintToken({ allow: ["pair", "github"] });
    await tenant.call("secret/policy", { name: "DB_DSN", pull: "none" }, null);
    const appended = await tenant.appendedBy(() =>
      fails(tenant.open(token, "pair", "github"), "refused", "pair: refused"),
    );
    expect(typesOf(appended)).toEqual(["RequestDecided", "BudgetCharged", "RequestDecided", "SandboxRefused"]);
    expect((await tenant.get(grant)).spent).toEqual({ calls: 1 });
  });

  test("sees its own earlier charges", async () => {
    const { grant, token } = await shared.mintToken({ allow: ["github", "db"], budget: 1 });
    expect(await shared.refusal(token, "github", "db")).toBe("budget");
    expect((await shared.get(grant)).spent).toEqual({ calls: 1 });
  });

  test("decides each variable that one secret fills, and charges the secret once", async () => {
    const tenant = await newTenant(node, { sandboxes: { twice: { A: "DB_DSN", B: "DB_DSN" } } });
    const { token } = await tenant.mintToken({ allow: "twice", budget: 1 });
    expect(await tenant.open(token, "twice")).toEqual({ A: values.DB_DSN, B: values.DB_DSN });
    expect([(await tenant.events("RequestDecided")).length, (await tenant.events("BudgetCharged")).length]).toEqual([
      2, 1,
    ]);
  });

  test("is refused before any charge if two sandboxes set one variable, or it sets more than 128", async () => {
    const wide = times(4, (n) => [`w${n}`, Object.fromEntries(times(32, (index) => [`V${n}_${index}`, "DB_DSN"]))]);
    const tenant = await newTenant(node, { sandboxes: { clash: { GH_TOKEN: "DB_DSN" }, ...Object.fromEntries(wide) } });
    const names = wide.map(([name]) => name);
    const { grant, token } = await tenant.mintToken({ allow: ["github", "clash", ...names] });
    await fails(tenant.open(token, "github", "clash"), "bad_request", "same variable");
    await fails(tenant.open(token, ...names, "github"), "bad_request", "128");
    expect((await tenant.get(grant)).spent).toEqual({ calls: 0 });
    expect(Object.keys(await tenant.open(token, ...names))).toHaveLength(128);
  });

  test("uses the sandboxes that were copied at mint: editing a file changes only new mints", async () => {
    const { call, mintToken, open } = await newTenant(node);
    const before = await mintToken();
    await call("stack/apply", { stacks: { release: sandboxFiles({ github: { OTHER: "DB_DSN" } }) } });
    expect(await open(before.token)).toEqual({ GH_TOKEN: values.GITHUB_PAT });
    expect(await open((await mintToken()).token)).toEqual({ OTHER: values.DB_DSN });
  });

  test("takes the app stack's own secret, with its pull policy, before the tenant's", async () => {
    const { client, call, mintToken, open, refusal } = await newTenant(node);
    const { token } = await mintToken();
    await setSecret(client, "GITHUB_PAT", "the canary's", { stack: "release/canary", pull: "any" });
    expect(await open(token)).toEqual({ GH_TOKEN: values.GITHUB_PAT });
    await setSecret(client, "GITHUB_PAT", "the stack's", { stack: "release" });
    expect(await refusal(token)).toBe("pull");
    await call("secret/policy", { name: "GITHUB_PAT", pull: "any" });
    expect(await open(token)).toEqual({ GH_TOKEN: "the stack's" });
    await call("secret/revoke", { name: "GITHUB_PAT", fall_back: true });
    expect(await open(token)).toEqual({ GH_TOKEN: values.GITHUB_PAT });
  });

  test("with --grant-refusal-window 0 records every refusal", async () => {
    const { token } = await shared.mintToken();
    const appended = await shared.appendedBy(() => Promise.all(times(3, () => shared.refusal(token, "db"))));
    expect(typesOf(appended)).toEqual(times(3, () => "SandboxRefused"));
  });
});

describe("the refusal window", async () => {
  const clock = manualClock();
  const windowed = await startNode({ clock });

  test("answers repeats from memory for 5 s, is not extended by them, and records them as one count", async () => {
    const tenant = await newTenant(windowed, { pull: "none" });
    const { token } = await tenant.mintToken();
    const refusals = await Promise.all(times(20, () => fails(tenant.open(token), "refused")));
    await tenant.call("secret/policy", { name: "GITHUB_PAT", pull: "any" }, null);
    clock.advance(4999);
    await fails(tenant.open(token), "refused");
    clock.advance(1);
    await tenant.open(token);

    const [first, ...more] = await tenant.events("SandboxRefused");
    expect([more, new Set(refusals.map(({ rid }) => rid))]).toEqual([[], new Set([first.rid])]);
    await expect
      .poll(() => tenant.events("RefusalsRepeated"), patience)
      .toMatchObject([{ data: { first_rid: first.rid, count: 20, reason: "pull", name: "GITHUB_PAT" } }]);
  });

  test("is keyed by grant, secret and sandbox", async () => {
    const tenant = await newTenant(windowed, { pull: "none", sandboxes: { other: { TOKEN: "GITHUB_PAT" } } });
    const [first, second] = [await tenant.mintToken({ allow: ["github", "other"] }), await tenant.mintToken()];
    await tenant.refusal(first.token);
    await tenant.call("secret/policy", { name: "GITHUB_PAT", pull: "any" }, null);
    await tenant.open(first.token, "other");
    await tenant.open(second.token);
    await fails(tenant.open(first.token), "refused");
  });

  test("is checked for the whole opening first, so a hit charges nothing", async () => {
    const tenant = await newTenant(windowed);
    const { grant, token } = await tenant.mintToken({ allow: ["github", "db"] });
    await tenant.call("secret/policy", { name: "DB_DSN", pull: "none" }, null);
    for (let round = 0; round < 3; round += 1) await tenant.refusal(token, "github", "db");
    expect((await tenant.get(grant)).spent).toEqual({ calls: 1 });
  });

  test("keeps invented sandbox names and an ended grant from filling the ledger", async () => {
    const tenant = await newTenant(windowed);
    const { grant, token } = await tenant.mintToken();
    const askMany = () => Promise.all(times(20, (index) => fails(tenant.open(token, `made-up-${index}`), "refused")));
    await askMany();
    await tenant.open(token);
    await tenant.call("delegate/revoke", { id: grant.id });
    await askMany();
    expect((await tenant.events("SandboxRefused")).map(({ data }) => data.reason)).toEqual([
      "sandbox_not_named",
      "revoked",
    ]);
  });
});
