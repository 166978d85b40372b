import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { cannotIsolate, waitForGo } from "../isolation/support.js";
import { audience, issuingNode, principal, stack, tokenTenant, verified } from "../issuer/support.js";
import { manualClock, startNode } from "../support/chassis.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { fails, patience } from "../support/tenant.js";

const node = await issuingNode();
// On its clock no grant expires, however late a renewal comes.
const frozen = await issuingNode({ clock: manualClock() });
const claimsOf = (token) => JSON.parse(Buffer.from(token.split(".")[1], "base64url").toString());

test("a token says whose run it is, ends with its grant, verifies by discovery and is in no event", async () => {
  const tenant = await tokenTenant(node);
  const grant = await tenant.mint();
  const token = await tenant.idToken(grant);
  const [lease] = (await tenant.call("lease/list")).items;
  expect(await verified(token, tenant.issuer)).toEqual({
    ...{ iss: tenant.issuer, sub: "api/service:api", aud: audience, jti: lease.name },
    ...{ iat: expect.any(Number), exp: Date.parse(grant.expires_at) / 1000 },
    ...{ tenant: tenant.name, stack, principal, run: "nightly", grant: grant.id, node_class: grant.node_class },
  });
  expect(await tenant.idToken(grant)).toBe(token);
  expect(JSON.stringify(await tenant.events())).not.toContain(token.split(".")[2]);

  const renewed = await tenant.call("delegate/renew", { id: grant.id });
  expect(await verified(await tenant.idToken(renewed), tenant.issuer)).toMatchObject({ grant: renewed.id });
  expect(await tenant.client.call("audit/replay", {})).toMatchObject({ mismatches: [] });
});

test("a person's run carries their handle, and not their email", async () => {
  const access = { principals: { [principal]: { sandboxes: ["app"], actors: [{ person: "ana" }] } } };
  const tenant = await tokenTenant(node);
  await tenant.client.call("person/add", { handle: "ana", email: "ana@example.com" });
  await tenant.apply({ "ACCESS.yaml": JSON.stringify(access) });
  const { token } = await tenant.client.call("token/create", { person: "ana" });
  const ana = node.clientFor({ tenant: tenant.name, token });
  const grant = await ana.call("delegate/mint", { principal, run: "hers", allow: ["app"] }, { stack });
  const claims = await verified(await tenant.idToken(grant), tenant.issuer);
  expect(claims.person).toBe("ana");
  expect(JSON.stringify(claims)).not.toContain("@");
});

test("people approve a source with its sandbox, so an edit of it needs a new approval", async () => {
  const tenant = await tokenTenant(node);
  await tenant.client.call("person/add", { handle: "ana" });
  const { token } = await tenant.client.call("token/create", { role: "person", person: "ana" });
  const ana = node.clientFor({ tenant: tenant.name, token });
  const policy = "approvals:\n  prod:\n    by: [{ person: ana }]\n    personal_credentials: true\n    renew_for: 1h\n";
  await tenant.client.call("stack/apply", { stacks: { "_sys/tenant": { "TENANT.yaml": policy } } });
  const held = { "SANDBOXES/app.yaml": "env:\n  TOKEN: lease:aws\napproval: prod\n" };
  await tenant.apply(held);
  await expect(tenant.mint()).rejects.toThrow("needs approval");
  const [{ data }] = await tenant.events("ApprovalRequested");
  await ana.call("approval/approve", { id: data.approval });
  const grant = await tenant.call("delegate/renew", { id: (await tenant.mint()).id });

  await tenant.apply({ ...held, "SOURCES/aws.yaml": "id_token:\n  audience: vault.example.com\npull: any\n" });
  const { leases } = await ana.call("approval/show", { id: data.approval });
  expect(leases).toEqual({ aws: `an identity token for ${audience}` });
  await expect(tenant.idToken(grant)).rejects.toThrow("edited after this run was approved");
  await expect(tenant.call("delegate/renew", { id: grant.id })).rejects.toThrow("needs approval");
  expect(await tenant.events("LeaseRequested")).toEqual([]);
  expect(await tenant.client.call("audit/replay", {})).toMatchObject({ mismatches: [] });

  const twin = {
    ...held,
    "SOURCES/aws.yaml": `id_token:\n  audience: ${audience}\n`,
    "SOURCES/twin.yaml": `id_token: { audience: ${audience} }\npull: any\n`,
    "SANDBOXES/free.yaml": "env:\n  TOKEN: lease:twin\n",
  };
  const { warnings } = await tenant.client.call("stack/plan", { stacks: { [stack]: twin } });
  expect(warnings).toContainEqual(expect.stringMatching(/behind an approval in .*app.yaml, but not in .*free.yaml/));
});

test("a token does not sign in to the chassis, even where its issuer is trusted", async () => {
  const tenant = await tokenTenant(node);
  const token = await tenant.idToken(await tenant.mint());
  const issuers = { own: { url: tenant.issuer, audience } };
  const actors = [{ workload: { issuer: "own", claims: { sub: "api/service:api" } } }];
  await tenant.client.call("stack/apply", {
    stacks: { "_sys/tenant": { "TENANT.yaml": JSON.stringify({ issuers }) } },
  });
  await tenant.apply({
    "ACCESS.yaml": JSON.stringify({ principals: { [principal]: { sandboxes: ["app"], actors } } }),
  });
  const request = { method: "POST", body: JSON.stringify({ token }) };
  expect((await fetch(`${node.url}/v1/tenants/${tenant.name}/sign-in`, request)).status).toBe(401);
});

test("the lease of a revoked grant is not called revoked until its token has expired", async () => {
  const clock = manualClock();
  const tenant = await tokenTenant(await startNode({ issuerUrl: "https://txco.example.com", clock }));
  const grant = await tenant.mint({ ttl: 600 });
  await tenant.idToken(grant);
  await tenant.call("delegate/revoke", { id: grant.id });
  const state = async () => (await tenant.call("lease/list")).items[0].state;
  clock.advance(599_000);
  expect(await state()).toBe("revoking");
  clock.advance(1000);
  await expect.poll(state, patience).toBe("revoked");
  expect((await tenant.events("LeaseRevoked"))[0].data.how).toBe("expired");
});

test("without --issuer-url the run is told what is missing, and nothing is charged", async () => {
  const tenant = await tokenTenant(await startNode());
  const { code, stderr } = await tenant.run(["--sandbox", "app", "--", "true"]).ended;
  expect({ code, stderr }).toEqual({ code: 69, stderr: expect.stringContaining("start it with --issuer-url") });
  expect(await tenant.events("BudgetCharged")).toEqual([]);
});

test.each([
  ["id_token: {}", "sts.amazonaws.com"],
  ["id_token: {audience: [a, b]}", "sts.amazonaws.com"],
  ["id_token: {audience: a, sub: admin}", "audience"],
])("the source %s is refused", async (text, hint) => {
  const tenant = await tokenTenant(node);
  await fails(tenant.apply({ "SOURCES/aws.yaml": text }), "txco_stack_invalid_arg", hint);
});

describe("under --renew", () => {
  const files = {
    "SANDBOXES/cloud.yaml": "files: {$TOKEN_FILE: lease:aws, conf/token: lease:aws}",
    "SANDBOXES/other.yaml": "values: {LEVEL: info}\nenv: {TOKEN: lease:aws}",
  };
  // It reads both files without a pause until each has held four tokens, and fails at a read that does.
  const reader = `const { readFileSync, writeFileSync } = require("node:fs");
    const paths = [process.env.TOKEN_FILE, "conf/token"];
    const seen = paths.map(() => new Set());
    (function read() {
      paths.forEach((path, index) => seen[index].add(readFileSync(path, "utf8")));
      if (seen.some(({ size }) => size < 4)) return setTimeout(read, 1);
      const tokens = seen.flatMap((each) => [...each]);
      writeFileSync("seen.json", JSON.stringify(tokens));
      console.log(tokens.join("\\n"));
    })();`;

  test.for([[[]], [["--isolate"]]])(
    "with %j a token's files are replaced whole, and masked",
    async ([flags], { skip }) => {
      skip(flags.length > 0 && cannotIsolate);
      const tenant = await tokenTenant(frozen, files);
      const cwd = scratch({ "reader.cjs": reader });
      const args = ["--sandbox", "cloud,other", "--renew", "--ttl", "2", ...flags, "--", "node", "reader.cjs"];
      expect(await tenant.run(args, { cwd }).ended).toMatchObject({
        code: 0,
        stderr: "",
        stdout: expect.stringMatching(/^(\[REDACTED]\n){8,}$/),
      });
      const claims = JSON.parse(readFileSync(join(cwd, "seen.json"), "utf8")).map(claimsOf);
      const grants = (await tenant.events("RunGrantMinted")).map(({ data }) => data.grant);
      expect(claims.filter(({ grant }) => !grants.includes(grant))).toEqual([]);
      expect(readdirSync(cwd).sort()).toEqual(["reader.cjs", "seen.json"]);
      const [first, ...later] = (await tenant.events("SandboxOpened")).map(({ data }) => data.sandboxes.join());
      expect([first, new Set(later)]).toEqual(["cloud,other", new Set(["cloud"])]);
    },
  );

  test("a refresh that is refused is reported, and the program goes on", async () => {
    const tenant = await tokenTenant(frozen, files);
    const cwd = scratch();
    const args = ["--sandbox", "cloud", "--renew", "--ttl", "2", "--", "sh", "-c", `echo up; ${waitForGo}`];
    const running = tenant.run(args, { cwd });
    await running.prints(/up/);
    await tenant.apply({ "SOURCES/aws.yaml": `id_token: {audience: ${audience}}\npull: none` });
    await running.prints(/conf\/token.* was not refreshed: cloud: refused; see: txco audit explain rid_/);
    writeFiles(cwd, { go: "" });
    expect((await running.ended).code).toBe(0);
  });
});
