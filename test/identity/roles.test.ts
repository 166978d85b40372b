import { describe, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { mint, mintToken, principal } from "../support/release.js";
import { anId, fails, newTenant, values } from "../support/tenant.js";

const clock = manualClock();
const node = await startNode({ clock });
const shared = await newTenant(node);
const stackTerms = { role: "stack", stack: "release" };
const runnerTerms = { role: "runner", stack: "release", principal, allow: ["github"] };
const coreFamilies = /^(grant|delegate|principal|user|credential|secret|stack|tenant|token)\//;

/** The ops that a credential is not forbidden. No op takes this param, so none of them does anything. */
async function permittedOps(terms) {
  const { client } = await shared.credential(terms);
  const names = Object.keys(node.features.ops).filter((name) => coreFamilies.test(name));
  const statuses = await Promise.all(
    names.map((name) => client.call(name, { unheard: 1 }).catch(({ status }) => status)),
  );
  return names.filter((_, index) => statuses[index] !== 403).sort();
}

describe("every route under /v1/tenants", () => {
  test("needs a credential, and a run token or an altered one is none", async () => {
    const altered = node.token.replace(/.$/, (last) => (last === "0" ? "1" : "0"));
    for (const token of ["", "nonsense", altered, (await shared.mintToken()).token]) {
      const client = node.clientFor({ tenant: shared.name, token });
      expect((await fails(client.call("secret/list", {}), "txco_secret_unauthorized")).status).toBe(401);
      await fails(client.handOver("rgr_1"), "txco_delegate_unauthorized");
    }
  });

  test("refuses an auditor, stack or runner credential of another tenant, and one relabelled as an admin's", async () => {
    for (const terms of [{ role: "auditor" }, stackTerms, runnerTerms]) {
      const { token } = await shared.credential(terms);
      for (const tenant of ["default", "_system", "nowhere"]) {
        await fails(node.clientFor({ tenant, token }).call("delegate/list", {}), "txco_delegate_unauthorized");
      }
      const relabelled = node.clientFor({ tenant: shared.name, token: token.replace(terms.role, "admin") });
      await fails(relabelled.call("delegate/list", {}), "txco_delegate_unauthorized");
    }
  });
});

describe("credentials", () => {
  test("a token is shown once, and never in a list", async () => {
    const { token, ...listed } = await shared.client.call("token/create", { ...runnerTerms, label: "ci" });
    expect(listed).toMatchObject({ id: anId("tok"), ...runnerTerms, label: "ci", live: true });
    expect((await shared.client.call("token/list", {})).items).toContainEqual(listed);
  });

  test.each([
    ["stack", { role: "stack" }],
    ["principal", { ...runnerTerms, principal: undefined }],
    ["allow", { ...runnerTerms, allow: [] }],
    ["stack", { role: "admin", stack: "release" }],
    ["allow", { ...stackTerms, allow: ["github"] }],
    ["role", { role: "root" }],
  ])("invalid_arg: %s is missing, or would be ignored, in %j", async (param, terms) => {
    await fails(shared.credential(terms), "txco_token_invalid_arg", param);
  });

  test.each([{ role: "admin" }, { role: "auditor" }])(
    "an $role credential ends with its ttl, or a revoke",
    async (terms) => {
      const [expiring, revoked] = [await shared.credential({ ...terms, ttl: 60 }), await shared.credential(terms)];
      for (const { client } of [expiring, revoked]) await client.call("secret/list", {});
      clock.advance(60_000);
      expect(await shared.client.call("token/revoke", { id: revoked.id })).toMatchObject({
        revoked: true,
        live: false,
      });
      for (const { client } of [expiring, revoked])
        await fails(client.call("secret/list", {}), "txco_secret_unauthorized");
    },
  );

  test.each([stackTerms, runnerTerms])(
    "revoking a $role credential ends the run grants that it minted",
    async (terms) => {
      const { id, client } = await shared.credential(terms);
      const { grant, token } = await mintToken(client);
      const child = await shared.mint({ parent: grant.id, budget: 1 });
      const unrelated = await shared.mint();
      await shared.client.call("token/revoke", { id });
      expect(await shared.refusal(token)).toBe("revoked");
      expect(await shared.get(child)).toMatchObject({ live: false, ended_by: id });
      expect(await shared.get(unrelated)).toEqual(unrelated);
    },
  );

  test("a revoke that races with mints leaves none of them live", async () => {
    const tenant = await newTenant(node);
    const { id, client } = await tenant.credential(runnerTerms);
    const mintUntilRefused = () => mint(client).then(mintUntilRefused, ({ code }) => code);
    const minting = Array.from({ length: 8 }, mintUntilRefused);
    await mint(client);
    await tenant.client.call("token/revoke", { id });
    expect(new Set(await Promise.all(minting))).toEqual(new Set(["txco_delegate_unauthorized"]));
    expect((await tenant.call("delegate/list", { live: true })).items).toEqual([]);
  });
});

describe("an auditor", () => {
  test("only reads", async () => {
    expect(
      (await permittedOps({ role: "auditor" })).filter(
        (name) => !/\/(list|get|show|versions|inventory|plan)$/.test(name),
      ),
    ).toEqual([]);
  });

  test("reads what any stack owns, and gets no token", async () => {
    const { client } = await shared.credential({ role: "auditor" });
    const grant = await shared.mint();
    expect(await client.call("delegate/get", { id: grant.id })).toEqual(grant);
    expect((await client.call("grant/list", { principal })).count).toBe(2);
    await fails(client.handOver(grant.id, { stack: "release" }), "txco_delegate_forbidden");
  });
});

describe("a stack credential", () => {
  test("applies no stack, changes no secret, tenant or credential, and contains no incident", async () => {
    const permitted = await permittedOps(stackTerms);
    expect(permitted.filter((name) => /^(secret|tenant|token)\/|apply|rollback|contain/.test(name))).toEqual([]);
    expect(permitted).toEqual(expect.arrayContaining(["grant/put", "delegate/mint", "delegate/revoke", "user/create"]));
  });

  test("acts as its own stack or a slot of it, and as no other", async () => {
    const { client } = await shared.credential(stackTerms);
    const create = (stack) => client.call("principal/create", { principal: "service:own" }, { stack });
    for (const stack of [undefined, "release/canary"]) expect((await create(stack)).created_by).toBe("release");
    for (const stack of ["web", "release-2"]) await fails(create(stack), "txco_principal_forbidden", "release");
  });
});

describe("a runner", () => {
  test("only chooses, mints, renews, hands over and closes", async () => {
    expect(await permittedOps(runnerTerms)).toEqual(
      ["choose", "close", "mint", "renew"].map((verb) => `delegate/${verb}`),
    );
    const { client } = await shared.credential(runnerTerms);
    const { grant, token } = await mintToken(client);
    expect(await shared.open(token)).toEqual({ GH_TOKEN: values.GITHUB_PAT });
    expect((await client.call("delegate/close", { id: grant.id })).closed).toBe(true);
  });

  test.each([
    ["principal", { principal: "service:other" }],
    ["sandboxes", { allow: ["github", "db"] }],
    ["node class", { node_class: "reviewed" }],
  ])("mints only within its %s", async (_bound, params) => {
    await fails(mint((await shared.credential(runnerTerms)).client, params), "txco_delegate_forbidden");
  });

  test("may claim the node class that it was given, and acts as no slot of its stack", async () => {
    const { client } = await shared.credential({ ...runnerTerms, node_class: "reviewed" });
    expect((await mint(client, { node_class: "reviewed" })).node_class).toBe("reviewed");
    const asSlot = client.call("delegate/mint", { principal, run: "r", allow: "github" }, { stack: "release/canary" });
    await fails(asSlot, "txco_delegate_forbidden");
  });

  test("cannot take, renew, narrow or close a wider grant that it did not mint", async () => {
    const { client } = await shared.credential(runnerTerms);
    const { id } = await shared.mint({ allow: ["github", "db"] });
    const attempts = [
      () => client.handOver(id),
      () => client.call("delegate/renew", { id }),
      () => mint(client, { parent: id, budget: 1 }),
      () => client.call("delegate/close", { id }),
    ];
    for (const attempt of attempts) await fails(attempt(), "txco_delegate_forbidden");
  });

  test("cannot supersede another principal's run", async () => {
    await shared.call("principal/create", { principal: "service:peer" });
    await shared.call("grant/put", { principal: "service:peer", kind: "secret", name: "GITHUB_PAT" });
    const theirs = await shared.mint({ principal: "service:peer" });
    const { client } = await shared.credential(runnerTerms);
    await fails(mint(client, { run: theirs.run }), "txco_delegate_forbidden");
    expect(await shared.get(theirs)).toEqual(theirs);
  });
});

describe("tenants", () => {
  test("the first start makes default, create is safe to retry, and a name cannot be a path or reserved", async () => {
    expect(await node.client.call("tenant/create", { name: "default" })).toMatchObject({
      status: "active",
      created: false,
    });
    for (const name of ["_system", "../up", "Acme", ""]) {
      await fails(node.client.call("tenant/create", { name }), "txco_tenant_invalid_arg", "name");
    }
    await fails(node.client.call("tenant/suspend", { name: "nowhere" }), "txco_tenant_no_tenant");
  });

  test("share no secret, principal or grant", async () => {
    const { id } = await shared.mint();
    const other = await newTenant(node, { secrets: { GITHUB_PAT: "another tenant's value" } });
    await fails(other.get({ id }), "txco_delegate_not_found");
    await fails(other.mint({ parent: id, budget: 1 }), "txco_delegate_parent_not_live");
    expect(await shared.open((await other.mintToken()).token)).toEqual({ GH_TOKEN: "another tenant's value" });
  });

  test("a suspended tenant refuses stacks and runners, while admins and auditors review it", async () => {
    const tenant = await newTenant(node);
    const grant = await tenant.mint();
    const [auditor, stack, runner] = await Promise.all(
      [{ role: "auditor" }, stackTerms, runnerTerms].map(tenant.credential),
    );
    await node.client.call("tenant/suspend", { name: tenant.name, reason: "incident" });
    expect((await node.client.call("tenant/list", {})).items).toContainEqual(
      expect.objectContaining({ name: tenant.name, status: "suspended" }),
    );
    await fails(mint(runner.client), "txco_delegate_no_tenant", "txco tenant resume");
    await fails(stack.client.call("grant/list", { principal }), "txco_grant_no_tenant");
    await fails(stack.client.call("principal/list", {}), "txco_principal_no_tenant");
    expect((await auditor.client.call("delegate/list", {})).count).toBe(1);
    expect((await tenant.call("delegate/revoke", { id: grant.id })).revoked).toBe(true);
  });
});
