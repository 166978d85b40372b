import { beforeAll, expect, test } from "vitest";
import { signIn } from "../../src/client/index.js";
import { startNode } from "../support/chassis.js";
import { audience, githubJob, startIssuer } from "../support/issuer.js";
import { fails, times } from "../support/tenant.js";
import { approvalTenant, principal, stack } from "./support.js";

let node;
let issuer;
beforeAll(async () => {
  [node, issuer] = [await startNode(), await startIssuer()];
});

const clientWith = ({ name }, { token }) => node.clientFor({ tenant: name, token });
const signedIn = async (tenant, claims) =>
  clientWith(tenant, await signIn({ url: node.url, tenant: tenant.name }, await issuer.sign(claims)));
const vote = (client, id, more) => client.call("approval/approve", { id, ...more });

test("only approvers vote, each once, and never the requester", async () => {
  const tenant = await approvalTenant(node);
  const { admin, people, hold } = tenant;
  const id = await hold({}, people.sam);
  await fails(vote(people.sam, id), "txco_approval_forbidden", "someone else must vote");
  await fails(vote(people.pat, id), "txco_approval_forbidden", "not among the approvers");
  await fails(vote(admin, id), "txco_approval_forbidden", "only people vote");
  await fails(vote(people.sue, id, { digest: "0".repeat(64) }), "txco_approval_conflict", "digest");

  const { digest, cannot_vote } = await people.sue.call("approval/show", { id });
  expect(cannot_vote).toBeUndefined();
  await vote(people.sue, id, { digest });
  const second = clientWith(tenant, await admin.call("token/create", { role: "person", person: "sue" }));
  await fails(vote(second, id), "txco_approval_conflict", "votes once");

  const listed = async (client) => (await client.call("approval/list", { state: "pending" })).items.map(({ id }) => id);
  for (const client of [people.sam, people.sid, admin]) expect(await listed(client)).toEqual([id]);
  expect(await listed(people.kim)).toEqual([]);
  await fails(people.kim.call("approval/show", { id }), "txco_approval_not_found");
});

test("one denial ends it, even after it was approved, and wakes whoever waits", async () => {
  const { people, hold, approve, show, expectReplayToMatch } = await approvalTenant(node);
  const id = await hold();
  const waiting = people.kim.call("approval/wait", { id, timeout: 60 });
  await approve(id, "sue");
  await people.sid.call("approval/deny", { id, reason: "not on a Friday" });
  expect(await waiting).toMatchObject({ state: "denied", ended_by: "sid" });
  expect((await show(id)).denial_reason).toBe("not on a Friday");
  await fails(approve(id, "sam"), "txco_approval_not_live", "denied");

  const next = await hold();
  await approve(next);
  await people.sue.call("approval/deny", { id: next });
  expect([id, next]).not.toContain(await hold());
  await expectReplayToMatch();
});

test("a caller's waits are bounded", async () => {
  const { people, hold, approve } = await approvalTenant(node);
  const id = await hold();
  const waits = times(65, () => people.kim.call("approval/wait", { id, timeout: 60 }).catch((error) => error));
  expect((await Promise.race(waits)).message).toContain("at most 64 waits");
  await approve(id);
  expect((await Promise.all(waits)).filter(({ state }) => state === "approved")).toHaveLength(64);
});

test("whoever issued the requester's credential is barred, through however many credentials", async () => {
  const tenant = await approvalTenant(node, { tenant: { roles: { operator: [{ person: "sue" }] } } });
  const operator = clientWith(tenant, await tenant.people.sue.call("token/create", { role: "operator" }));
  const terms = { role: "runner", stack, principal, allow: ["prod"] };
  const id = await tenant.hold({}, clientWith(tenant, await operator.call("token/create", terms)));
  await fails(tenant.approve(id, "sue"), "txco_approval_forbidden", "issued its credential");
  expect((await tenant.approve(id, "sam", "sid")).state).toBe("approved");
});

test("whoever started a workload is barred, and one whose starter is unknown is refused", async () => {
  const tenant = await approvalTenant(node, {
    tenant: { issuers: { github: { url: issuer.url, audience, person_claim: "starter" } } },
    actors: [{ workload: { issuer: "github", claims: { repository_id: "4711" } } }],
  });
  await fails(tenant.mint({}, await signedIn(tenant, githubJob)), "txco_delegate_forbidden", "no claim starter");
  const claims = { ...githubJob, starter: 12 };
  const job = await signedIn(tenant, claims);
  await fails(tenant.mint({}, job), "txco_delegate_forbidden", "txco person link");
  await tenant.admin.call("person/link", { person: "sue", issuer: "github", value: "12" });

  const id = await tenant.hold({}, job);
  await fails(tenant.approve(id, "sue"), "txco_approval_forbidden", "started the work");
  await fails(vote(job, id), "txco_approval_forbidden", "only people vote");
  await tenant.approve(id, "sam", "sid");
  expect(await tenant.hold({}, await signedIn(tenant, { ...claims, run_id: "9002" }))).not.toBe(id);
  expect((await tenant.mint({}, await signedIn(tenant, claims))).approval).toBe(id);
  await tenant.expectReplayToMatch();
});

test("by default a sign-in votes, and a personal credential does not", async () => {
  const tenant = await approvalTenant(node, {
    policy: { personal_credentials: undefined, count: undefined },
    tenant: { issuers: { sso: { url: issuer.url, client_id: audience, people: true } } },
  });
  const id = await tenant.hold();
  await fails(tenant.approve(id, "sue"), "txco_approval_forbidden", "personal_credentials: true");
  const sue = await signedIn(tenant, { sub: "1", email: "sue@example.com", email_verified: true });
  expect((await vote(sue, id)).state).toBe("approved");
});

test("votes are counted again at use, and a looser policy does not reach back", async () => {
  const { admin, hold, approve, mint, show, apply, expectReplayToMatch } = await approvalTenant(node);
  const id = await hold();
  await approve(id);
  await admin.call("person/disable", { person: "sue" });
  expect(await hold()).toBe(id);
  expect(await show(id)).toMatchObject({ state: "pending", votes: [{ counts: false }, { counts: true }] });
  expect((await approve(id, "sam")).state).toBe("approved");

  await apply({ policy: { by: [{ person: "sam" }, { person: "pat" }], count: 1 } });
  expect(await hold()).toBe(id);
  await approve(id, "pat");
  await mint();
  expect((await show(id)).approvers).toEqual(["pat", "sam"]);
  await expectReplayToMatch();
});

test("a used approval shows the run that used it, and the policy and votes of that moment", async () => {
  const { name, admin, hold, approve, mint, show, apply, cli, expectReplayToMatch } = await approvalTenant(node);
  const id = await hold({ run: "first", run_generated: true });
  await fails(approve(id, "kim"), "txco_approval_forbidden");
  await approve(id);
  await mint({ run: "second", run_generated: true });
  await admin.call("person/disable", { person: "sid" });
  await apply({ policy: { by: [{ group: "platform" }], count: 3 } });

  expect(await show(id)).toMatchObject({ run: "second", policies: [{ by: [{ group: "security" }], count: 2 }] });
  expect((await cli("kim", ["approval", "list"])).stdout).toMatch(/used +approved by sid, sue/);
  expect((await node.cli(["--tenant", name, "trace", "--approval", id])).stdout).toContain("had a part in asking");
  await expectReplayToMatch();
});

test("--break-glass does not take what follows a forgotten reason for one", async () => {
  const { cli, events } = await approvalTenant(node);
  const ran = await cli("pat", ["run", "--sandbox", "prod", "--break-glass", "--", "true"]);
  expect(ran).toMatchObject({ code: 2, stderr: expect.stringContaining("Give a reason") });
  expect(await events("BreakGlassUsed")).toEqual([]);
});

test("the CLI lists, shows and votes, and a requester's reason stays text", async () => {
  const { hold, cli } = await approvalTenant(node, { policy: { count: 1 } });
  const id = await hold({ reason: "fine\nstate  approved\u001b[2J\u202e" });
  const { stdout } = await cli("sue", ["approval", "show", id]);
  expect(stdout).toContain(String.raw`(the requester's own claim, unchecked) "fine\nstate  approved\u001b[2J\u202e"`);
  expect(stdout).toContain("KEY=secret:DEPLOY_KEY");
  expect((await cli("sue", ["approval", "approve", id])).stdout).toMatch(/^state +approved$/m);
  const listed = await cli("kim", ["--json", "approval", "list"]);
  expect(JSON.parse(listed.stdout).items).toMatchObject([{ id, state: "approved" }]);
});
