import { beforeAll, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { fails } from "../support/tenant.js";
import { approvalTenant, grantRules, stack } from "./support.js";

let tenant;
beforeAll(async () => {
  tenant = await approvalTenant(await startNode());
});

const prod = (approval) => ({ files: { "SANDBOXES/prod.yaml": `${approval}\nenv:\n  KEY: secret:DEPLOY_KEY\n` } });
const plan = (edits) => tenant.admin.call("stack/plan", { stacks: tenant.stacksWith(edits) });

test.each([
  [prod("approval: prodution"), 'prod.yaml:1:1: error: there is no approval policy "prodution"'],
  [prod("approval:"), "must name a policy"],
  [{ stacks: grantRules('EMIT @grant.res.approval = "legal"') }, 'there is no approval policy "legal"'],
  [{ policy: { by: [{ group: "legal" }] } }, "there is no group legal"],
  [{ policy: { by: [] } }, "must name who approves"],
  [{ policy: { count: 0 } }, "must be a whole number"],
  [{ policy: { use_within: "soon" } }, "must be a duration"],
])("an apply is refused for %j", async (edits, message) => {
  await fails(tenant.apply(edits), "txco_stack_invalid_arg", message);
});

test("a policy cannot be removed while a sandbox in effect names it", async () => {
  const { "_sys/tenant": file } = tenant.stacksWith({ tenant: { approvals: {} } });
  const applying = tenant.admin.call("stack/apply", { stacks: { "_sys/tenant": file } });
  await fails(applying, "txco_stack_invalid_arg", 'there is no approval policy "production"');
});

test("a plan shows a changed policy, a lifted approval, and a way round one", async () => {
  expect(await plan()).toMatchObject({ changes: [], warnings: [] });
  expect((await plan({ policy: { count: 1 } })).changes).toMatchObject([
    { action: "change_approval", text: expect.stringMatching(/now takes 1 of the group security.*It took 2/) },
  ]);
  expect((await plan(prod(""))).changes).toContainEqual(
    expect.objectContaining({ action: "lift_approval", stack, name: "prod" }),
  );
  expect((await plan({ files: { "SANDBOXES/twin.yaml": "env:\n  K: secret:DEPLOY_KEY\n" } })).warnings).toEqual([
    "the secret DEPLOY_KEY is behind an approval in api/SANDBOXES/prod.yaml, but not in api/SANDBOXES/twin.yaml",
  ]);
  const mail = { "SANDBOXES/mail.yaml": "approval: production\ncapabilities: [mail.send]\n" };
  expect((await plan({ files: mail })).warnings).toEqual([
    "the capability mail.send is behind an approval in api/SANDBOXES/mail.yaml, but not in api/SANDBOXES/tools.yaml",
  ]);
});

test("a plan warns of a policy that names fewer people than must vote", async () => {
  const by = [{ group: "security" }, { person: "sam" }];
  expect((await plan({ policy: { by, count: 3 } })).warnings).toEqual([]);
  expect((await plan({ policy: { by, count: 4 } })).warnings).toEqual([
    "the approval policy production can approve nothing: its count is 4, and only sam, sid, sue may vote",
  ]);
});

test("an export keeps policies and what they hold back", async () => {
  expect((await tenant.admin.call("access/export", {})).stacks).toEqual(tenant.stacksWith());
});
