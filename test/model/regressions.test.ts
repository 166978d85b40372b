import { expect, test, vi } from "vitest";
import { newId } from "../../src/system/ids.js";
import { approvalTenant, grantRules, principal, production, stack } from "../approvals/support.js";
import { startNode } from "../support/chassis.js";
import { newTenant } from "../support/tenant.js";

const node = await startNode();

test("a refusal that lost its race is not remembered by the requests that are decided again", async () => {
  const { chassis } = node;
  const { name, mint } = await newTenant(node);
  const tenant = await chassis.tenants.get(name);
  const opening = ({ id }) => {
    const caller = { actor: { kind: "run", id }, rid: newId("rid") };
    return node.features.uses.open({ tenant, caller }, { grant: id, via: "http" }, ["github"]);
  };
  // With the value cached, both openings are decided in one batch: the first spends the budget, the second is refused.
  await opening(await mint());
  const grant = await mint({ budget: 1 });

  vi.spyOn(chassis.storage.store, "append").mockResolvedValueOnce("conflict");
  const answers = await Promise.all([opening(grant), opening(grant)]);
  expect(answers).toMatchObject([{ status: "released" }, { status: "denied", reason: "budget" }]);
});

test("a run grant lists a sandbox's variables in order, whether they hold secrets or leases", async () => {
  await node.client.call("tenant/create", { name: "ordered" });
  const client = node.clientFor({ tenant: "ordered" });
  const api = {
    "SOURCES/cloud.yaml": "id_token:\n  audience: example\n",
    "SANDBOXES/app.yaml": "env:\n  B: secret:KEY\n  A: lease:cloud\n",
    "ACCESS.yaml": "principals:\n  service:api:\n    sandboxes: [app]\n",
  };
  await client.call("stack/apply", { stacks: { api } });
  const terms = { principal: "service:api", run: "r", allow: ["app"] };
  expect((await client.call("delegate/mint", terms, { stack: "api" })).sandboxes).toEqual({ app: ["A", "B"] });
});

test("a policy with no renew_for ends the work with its ttl, beside one that allows longer", async () => {
  const { approved } = await approvalTenant(node, {
    tenant: { approvals: { brief: { ...production, renew_for: undefined } } },
    files: { "SANDBOXES/prod.yaml": "approval: [brief, production]\nenv:\n  KEY: secret:DEPLOY_KEY\n" },
  });
  const { approved_until, expires_at } = await approved({ ttl: 60 });
  expect(approved_until).toBe(expires_at);
});

test("an approver's second vote grants a request that got enough votes without one", async () => {
  const { admin, hold, approve, apply, mint, expectReplayToMatch } = await approvalTenant(node);
  const id = await hold();
  await apply({ policy: { count: 3 } });
  await approve(id, "sue", "sid");
  await apply();
  expect(await admin.call("approval/show", { id })).toMatchObject({ state: "pending" });
  expect(await approve(id, "sue")).toMatchObject({ state: "approved", approvers: ["sid", "sue"] });
  expect((await mint()).approval).toBe(id);
  await expectReplayToMatch();
});

const sueOperates = { roles: { operator: [{ person: "sue" }] } };

test("an approver cannot use the approval with a credential that they issue to the requester", async () => {
  const { name, people, hold, approve, show, mint } = await approvalTenant(node, { tenant: sueOperates });
  const id = await hold();
  await approve(id, "sue", "sid");
  const { token } = await people.sue.call("token/create", { role: "person", person: "kim" });
  const other = await hold({}, node.clientFor({ tenant: name, token }));
  expect(await show(other)).toMatchObject({ state: "pending", barred: ["kim", "sue"] });
  expect((await mint()).approval).toBe(id);
});

test("an approver cannot use the approval by dispatching the rule that asked", async () => {
  const rule = `EXEC "txco://delegate/mint" WITH principal = "${principal}", run = "r", allow = "prod"`;
  const tenant = await approvalTenant(node, { tenant: sueOperates, files: { "1/mint.txcl": rule } });
  const dispatch = async (client) => (await client.call("stack/dispatch", { stack, input: {} }))._delegate;
  const { approval } = (await dispatch(tenant.admin)).error;
  await tenant.approve(approval, "sue", "sid");
  const { error } = await dispatch(tenant.people.sue);
  expect(await tenant.show(error?.approval)).toMatchObject({ state: "pending", barred: ["sue"] });
  expect((await dispatch(tenant.admin)).approval).toBe(approval);
  await tenant.expectReplayToMatch();
});

test("a renewal cancels the approval of a child that the renewed grant can no longer have", async () => {
  const { people, approved, hold, show } = await approvalTenant(node);
  const { id } = await approved();
  const child = await hold({ run: "deploy/step", parent: id, budget: 1, node_class: "unreviewed" });
  await people.kim.call("delegate/renew", { id });
  expect(await show(child)).toMatchObject({ state: "cancelled", cause: "grant_ended" });
});

test("a request that also needs approval names the rule that overrode its budget", async () => {
  const stacks = grantRules("EMIT @grant.res.allow = true", 'EMIT @grant.res.approval = "production"');
  const { admin, work, approve, expectReplayToMatch } = await approvalTenant(node, { stacks });
  const { open } = await work({ budget: 1 });
  for (let openings = 0; openings < 2; openings++) {
    await approve((await open()).error.approval);
    expect((await open()).status).toBe(200);
  }
  const { items } = await admin.call("audit/trace", { type: "SandboxOpened" });
  const details = [];
  for (const { position } of items)
    details.push((await admin.call("audit/explain", { position })).items[0].requests[0].rules.detail);
  expect(details).toEqual([
    "_grant/0/rule-1.txcl asked for the approval production",
    "_grant/0/rule-0.txcl allowed it, overriding the failed budget check, and the rules asked for the approval production",
  ]);
  await expectReplayToMatch();
});
