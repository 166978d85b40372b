import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { beforeAll, expect, test } from "vitest";
import { begin, networkFile, whole } from "../network/support.js";
import { startNode } from "../support/chassis.js";
import { startOrigin } from "../support/origin.js";
import { anId, fails, typesOf } from "../support/tenant.js";
import { approvalTenant, deployKey, grantRules, holdEverything, stack, workWith } from "./support.js";

let node;
beforeAll(async () => {
  node = await startNode();
});

const held = { status: 409, error: { code: "approval_required", approval: anId("apr") } };

test("a held opening costs nothing, survives a renewal, and opens once", async () => {
  const tenant = await approvalTenant(node, { stacks: holdEverything });
  const first = await tenant.work();
  const asked = await first.open({ reason: "debugging" });
  expect(asked).toMatchObject(held);
  const id = asked.error.approval;
  expect((await first.open()).error.approval).toBe(id);
  expect(await first.spent()).toBe(0);
  expect((await (await tenant.work({ run: "other" })).open()).error.approval).not.toBe(id);

  const waiting = first.wait(id, 30);
  const { kim } = tenant.people;
  const renewed = await workWith(kim, await kim.call("delegate/renew", { id: first.grant.id }));
  await tenant.approve(id);
  expect(await waiting).toMatchObject({ status: 200, id, state: "approved" });
  expect((await renewed.open()).status).toBe(200);
  expect(typesOf(await tenant.events()).slice(-4)).toEqual([
    ...["ApprovalUsed", "RequestDecided", "BudgetCharged", "SandboxOpened"],
  ]);
  expect(await renewed.open()).toMatchObject(held);
  expect(await renewed.spent()).toBe(1);
  expect(await tenant.show(id)).toMatchObject({ state: "used", kind: "opening", requester_reason: "debugging" });
  await tenant.expectReplayToMatch();

  const { items } = await tenant.admin.call("audit/explain", { rid: (await tenant.show(id)).rid });
  expect(items).toMatchObject([{ verdict: "refuse", reason: "approval_required" }]);
});

test("work waits only for its own approvals, and only while it is live", async () => {
  const tenant = await approvalTenant(node, { stacks: holdEverything });
  const [one, other] = [await tenant.work(), await tenant.work({ run: "other" })];
  const id = (await one.open()).error.approval;
  expect(await one.wait(id, 0)).toMatchObject({ state: "pending" });
  expect((await other.wait(id, 0)).status).toBe(403);
  await tenant.people.kim.call("delegate/close", { id: one.grant.id });
  expect((await one.wait(id, 0)).status).toBe(403);
});

test("a call is bound to its input, and a refusal of another input does not hide its approval", async () => {
  const stacks = grantRules(
    'WHEN @grant.input.to == "all"\nEMIT @grant.res.approval = "production"',
    'WHEN @grant.input.to == "press"\nEMIT @grant.res.allow = false, @grant.res.approval = "production"',
  );
  const tenant = await approvalTenant(node, { stacks });
  const { call } = await tenant.work();
  const id = (await call({ to: "all", text: "the launch is on" })).error.approval;
  expect((await tenant.show(id)).input).toEqual({ to: "all", text: "the launch is on" });
  expect((await call({ to: "all", text: "x".repeat(65_536) })).error).toMatchObject({ code: "too_large" });
  for (const _ of [1, 2]) expect((await call({ to: "press" })).status).toBe(403);
  expect(await tenant.events("CapabilityRefused")).toHaveLength(3);

  await tenant.approve(id);
  await tenant.admin.call("ledger/rotate-keys", {});
  const { kim } = tenant.people;
  const again = await workWith(kim, (await tenant.admin.call("delegate/list", { live: true })).items[0]);
  expect(await again.call({ to: "all", text: "the launch is off" })).toMatchObject(held);
  expect(await again.call({ text: "the launch is on", to: "all" })).toMatchObject({ ok: true, output: { to: "all" } });
  expect(JSON.stringify(await tenant.events())).not.toContain("launch");
  await tenant.expectReplayToMatch();
});

test("every policy that a rule names applies, and one that does not exist refuses", async () => {
  const legal = { by: [{ person: "pat" }], personal_credentials: true };
  const stacks = grantRules(
    'EMIT @grant.res.approval = "production"',
    "EMIT @grant.res.approval = @grant.input.policy",
  );
  const tenant = await approvalTenant(node, { stacks, tenant: { approvals: { legal } } });
  const id = (await (await tenant.work()).call({ policy: "legal" })).error.approval;
  expect((await tenant.show(id)).policies.map(({ name }) => name)).toEqual(["legal", "production"]);
  for (const policy of ["invented", 7, undefined])
    expect((await (await tenant.work({ run: "other" })).call({ policy })).status).toBe(403);
  const reasons = (await tenant.events("CapabilityRefused")).map(({ data }) => data.reason);
  expect(reasons).toEqual(["approval_required", "unknown_policy", "rule_malformed", "rule_malformed"]);
  await tenant.expectReplayToMatch();
});

test("a request through the network is sent once, with the path, query and body that were shown", async () => {
  const origin = await startOrigin(async (request, response) => response.end(await buffer(request)));
  const network = { [origin.origin]: { secret: "secret:DEPLOY_KEY", allow: ["ANY /*"], ca: origin.ca } };
  const tenant = await approvalTenant(node, {
    stacks: holdEverything,
    files: { "SANDBOXES/net.yaml": networkFile(network) },
  });
  const { token, spent } = await tenant.work({ allow: ["net"] });
  const send = async (line, body, more) => {
    const answer = await whole(await begin({ url: node.url }, token, origin.origin, line, { body, ...more }));
    return answer.status === 200 ? answer : { status: answer.status, ...JSON.parse(answer.text) };
  };
  const [line, body] = ["POST /refunds?amount=5", Buffer.from('{"to":"kim"}')];
  const streamed = (bytes) => Readable.from([bytes.subarray(0, 4), bytes.subarray(4)]);

  const id = (await send(line, streamed(body), { reason: "a refund" })).error.approval;
  expect(await tenant.show(id)).toMatchObject({
    request: { method: "POST", origin: origin.origin, path: "/refunds", query: "amount=5", body: '{"to":"kim"}' },
    requester_reason: "a refund",
  });
  await tenant.approve(id);
  expect(await send("POST /refunds?amount=500", body)).toMatchObject(held);
  expect(await send("PUT /refunds?amount=5", body)).toMatchObject(held);
  expect(await send(line, Buffer.from('{"to":"pat"}'))).toMatchObject(held);
  const binary = await send(line, Buffer.alloc(65_536, 0xff));
  expect((await tenant.show(binary.error.approval)).request.body_base64).toHaveLength(87_384);
  for (const large of [Buffer.alloc(65_537), streamed(Buffer.alloc(65_537))])
    expect(await send(line, large)).toMatchObject({ status: 413, message: expect.stringContaining("65536 bytes") });
  expect([origin.seen.length, await spent()]).toEqual([0, 0]);

  const { approval } = (await send(line, body, { headers: { "Stripe-Account": "b", Cookie: "session=1" } })).error;
  expect((await tenant.show(approval)).request.headers).toEqual([
    { name: "cookie", value: "(a credential, not shown)" },
    { name: "stripe-account", value: "b" },
  ]);
  for (const headers of [{ "Content-Type": "text/xml" }, { "Content-Encoding": "gzip" }])
    expect(await send(line, body, { headers })).toMatchObject(held);

  const headers = { "User-Agent": "retry/2", "Idempotency-Key": "2", "X-HTTP-Method-Override": "DELETE" };
  expect(await send(line, streamed(body), { headers })).toMatchObject({ status: 200, text: '{"to":"kim"}' });
  expect(origin.seen[0].headers).not.toHaveProperty("x-http-method-override");
  expect(await send(line, body)).toMatchObject(held);
  expect(origin.seen).toMatchObject([{ url: "/refunds?amount=5", headers: { authorization: `Bearer ${deployKey}` } }]);
  await tenant.expectReplayToMatch();
});

test("an approval ends with the last generation of its grant, however that ends", async () => {
  const tenant = await approvalTenant(node, { stacks: holdEverything });
  const { kim } = tenant.people;
  const asking = async (params) => {
    const work = await tenant.work(params);
    return { id: (await work.open()).error.approval, grant: work.grant.id };
  };
  const [renewed, replaced] = [await asking({ run: "a" }), await asking({ run: "b" })];
  const parent = (await tenant.work({ run: "parent" })).grant.id;
  const child = await asking({ run: "c", parent, budget: 1 });
  const next = await kim.call("delegate/renew", { id: renewed.grant });
  expect((await tenant.approve(renewed.id)).state).toBe("approved");

  await kim.call("delegate/close", { id: next.id });
  await tenant.work({ run: "b" });
  await tenant.admin.call("delegate/revoke", { id: parent }, { stack });
  for (const { id } of [renewed, replaced, child])
    expect(await tenant.show(id)).toMatchObject({ state: "cancelled", cause: "grant_ended" });
  await fails(tenant.approve(child.id), "txco_approval_not_live");
  await tenant.expectReplayToMatch();
});

test("work with 20 approvals pending is told so at once", async () => {
  const { call } = await (await approvalTenant(node, { stacks: holdEverything })).work();
  for (let n = 0; n < 20; n++) expect(await call({ n })).toMatchObject(held);
  expect(await call({ n: 20 })).toMatchObject({ status: 429, error: { code: "too_many" } });
});
