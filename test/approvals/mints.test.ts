import { beforeAll, expect, test, vi } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { anId, fails, patience, times, typesOf } from "../support/tenant.js";
import { approvalTenant, deployKey, principal, production, stack } from "./support.js";

const clock = manualClock();
const [minute, hour] = [60_000, 3_600_000];
let node;
beforeAll(async () => {
  node = await startNode({ clock, runGrantTtlMax: 86_400 });
});

test("a held mint succeeds once, in the commit that uses its approval", async () => {
  const { people, hold, approve, mint, show, events, expectReplayToMatch } = await approvalTenant(node);
  const id = await hold({ reason: "ship the fix" });
  expect(id).toEqual(anId("apr"));
  const before = (await events()).length;
  expect(await hold({ reason: "other words" })).toBe(id);
  expect(await events()).toHaveLength(before);

  expect((await approve(id, "sue")).state).toBe("pending");
  expect(await hold()).toBe(id);
  expect((await approve(id, "sid")).state).toBe("approved");
  const grant = await mint();
  expect(grant.approval).toBe(id);
  expect(typesOf((await events()).slice(before))).toEqual([
    ...["ApprovalVoted", "ApprovalVoted", "ApprovalGranted", "ApprovalUsed", "RunGrantMinted"],
  ]);
  const env = await people.kim.open(await people.kim.handOver(grant.id), ["prod"]);
  expect(env.get("KEY").toString()).toBe(deployKey);

  expect(await show(id)).toMatchObject({ state: "used", approvers: ["sid", "sue"], requester_reason: "ship the fix" });
  const next = await hold();
  expect(next).not.toBe(id);
  await approve(next);
  await mint();
  expect(JSON.stringify(await events())).not.toContain("ship the fix");
  await expectReplayToMatch();
});

test("an approval is bound to the requester, the terms, the sandboxes' contents and a chosen name", async () => {
  const { people, hold, approve, mint, apply } = await approvalTenant(node);
  const id = await hold();
  await approve(id);
  const others = [{ ttl: 599 }, { budget: 3 }, { node_class: "unreviewed" }, { run: "x" }, { allow: ["prod", "dev"] }];
  for (const params of others) expect(await hold(params)).not.toBe(id);
  expect(await hold({}, people.pat)).not.toBe(id);
  await apply({ files: { "SANDBOXES/prod.yaml": "approval: production\nenv:\n  KEY: secret:DEV_KEY\n" } });
  expect(await hold()).not.toBe(id);
  await apply();
  expect((await mint()).approval).toBe(id);

  await approve(await hold({ run: "run-1", run_generated: true }));
  expect((await mint({ run: "run-2", run_generated: true })).run).toBe("run-2");
});

test("admins, runners, rules and children are held too", async () => {
  const rule = `WHEN .go == true\nEXEC "txco://delegate/mint" WITH principal = "${principal}", run = "r", allow = "prod"`;
  const tenant = await approvalTenant(node, { files: { "1/mint.txcl": rule } });
  const { admin, hold, approve, mint } = tenant;
  const { token } = await admin.call("token/create", { role: "runner", stack, principal, allow: ["prod"] });
  await hold({}, admin);
  await hold({}, node.clientFor({ tenant: tenant.name, token }));

  const dispatch = async () => (await admin.call("stack/dispatch", { stack, input: { go: true } }))._delegate;
  const { error } = await dispatch();
  expect(error).toMatchObject({ code: "txco_delegate_approval_required", approval: anId("apr") });
  await approve(error.approval);
  expect((await dispatch()).approval).toBe(error.approval);

  await tenant.apply({ files: { "SANDBOXES/twin.yaml": "env:\n  KEY: secret:DEPLOY_KEY\n" } });
  const parent = await mint({ run: "free", allow: ["twin"] });
  await hold({ run: "free/child", parent: parent.id, budget: 1 });
  await tenant.expectReplayToMatch();
});

test("only the requester fetches, renews or narrows, and all of it ends with renew_for", async () => {
  const tenant = await approvalTenant(node, { policy: { renew_for: "15m" } });
  const { admin, people, mint } = tenant;
  const { id, approval, approved_until } = await tenant.approved();
  const child = { run: "deploy/step", parent: id, budget: 1 };
  await fails(admin.handOver(id, { stack }), "txco_delegate_forbidden", "approved for kim");
  await fails(admin.call("delegate/renew", { id }, { stack }), "txco_delegate_forbidden");
  await fails(mint(child, admin), "txco_delegate_forbidden");

  expect((await mint(child)).approval).toBe(approval);
  await tenant.hold({ ...child, node_class: "unreviewed" });
  clock.advance(9 * minute);
  const renewed = await people.kim.call("delegate/renew", { id });
  expect(renewed).toMatchObject({ approval, expires_at: approved_until });

  await tenant.apply({ files: { "SANDBOXES/prod.yaml": "approval: production\nenv:\n  K: secret:DEPLOY_KEY\n" } });
  await fails(people.kim.call("delegate/renew", { id: renewed.id }), "txco_delegate_approval_required");
  clock.advance(6 * minute);
  await fails(people.kim.call("delegate/renew", { id: renewed.id }), "txco_delegate_not_live");
  await tenant.expectReplayToMatch();
});

test("there is one deadline to decide and another to use, and no clock revives either", async () => {
  const { hold, approve, show, events, expectReplayToMatch } = await approvalTenant(node);
  const undecided = await hold();
  clock.advance(hour);
  await vi.waitFor(async () => expect(await events("ApprovalExpired")).toHaveLength(1), patience);
  await fails(approve(undecided), "txco_approval_not_live", "expired");

  const unused = await hold();
  clock.advance(59 * minute);
  await approve(unused);
  clock.advance(14 * minute);
  await approve(unused, "sam");
  clock.advance(minute);
  expect(await hold()).not.toBe(unused);
  clock.advance(-minute);
  expect((await show(unused)).state).toBe("expired");
  await expectReplayToMatch();
});

test("a requester has at most 20 pending, and cancelling one makes room", async () => {
  const { people, hold, mint, expectReplayToMatch } = await approvalTenant(node);
  const [id] = await Promise.all(times(20, (index) => hold({ run: `run-${index}` })));
  await fails(mint(), "txco_delegate_too_many", "at most 20");
  expect(await hold({ run: "run-0" })).toBe(id);
  await hold({}, people.pat);
  await fails(people.sue.call("approval/cancel", { id }), "txco_approval_forbidden");
  expect((await people.kim.call("approval/cancel", { id })).state).toBe("cancelled");
  await hold();
  await expectReplayToMatch();
});

const legal = { by: [{ person: "sam" }], personal_credentials: true };
const both = { "SANDBOXES/prod.yaml": "approval: [production, legal]\nenv:\n  KEY: secret:DEPLOY_KEY\n" };

test("when several policies are named, all apply", async () => {
  const { hold, approve } = await approvalTenant(node, { tenant: { approvals: { legal } }, files: both });
  const id = await hold();
  expect((await approve(id, "sue", "sid")).state).toBe("pending");
  expect((await approve(id, "sam")).state).toBe("approved");
});

test.each([
  ["two votes", {}, true],
  ["one vote and no renewal", { policy: { count: undefined, renew_for: undefined } }, true],
  ["a named person", { policy: { break_glass: { person: "pat" }, personal_credentials: false } }, true],
  ["two policies that both allow it", { tenant: { approvals: { legal: production } }, files: both }, true],
  ["two policies of which one allows it", { tenant: { approvals: { legal } }, files: both }, false],
  ["a policy with no break_glass", { policy: { break_glass: undefined } }, false],
])("breaking glass under %s", async (_shape, setup, allowed) => {
  const { admin, people, hold, mint, show, events, expectReplayToMatch } = await approvalTenant(node, setup);
  const id = await hold({}, people.pat);
  const urgent = { break_glass: "the site is down" };
  for (const other of [people.kim, admin]) await fails(mint(urgent, other), "txco_delegate_forbidden", "break_glass");
  await fails(mint({ break_glass: " " }, people.pat), "txco_delegate_invalid_arg", "must give a reason");
  if (allowed) {
    expect((await mint(urgent, people.pat)).approval).toBe(id);
    expect(await show(id)).toMatchObject({ state: "used", cause: "break_glass", requester_reason: "the site is down" });
    await mint(urgent, people.pat);
  } else await fails(mint(urgent, people.pat), "txco_delegate_forbidden");
  expect(await events("BreakGlassUsed")).toHaveLength(allowed ? 2 : 0);
  await expectReplayToMatch();
});
