import { expect, test } from "vitest";
import { approvalPage } from "../../src/wording/approval-page.js";
import { issuingNode } from "../issuer/support.js";
import { fails } from "../support/tenant.js";
import { approvalTenant, holdEverything, principal } from "./support.js";

const node = await issuingNode();
const source = (audience) => ({ "SOURCES/cloud.yaml": `id_token:\n  audience: ${audience}\npull: any\n` });
const [staging, live] = [source("staging.example.com"), source("live.example.com")];

test("a held opening is bound to its sources", async () => {
  const files = { ...staging, "SANDBOXES/dev.yaml": "env:\n  TOKEN: lease:cloud\n" };
  const { work, approve, apply, show, expectReplayToMatch } = await approvalTenant(node, {
    files,
    stacks: holdEverything,
  });
  const { open } = await work();
  const { approval } = (await open()).error;
  await approve(approval);
  await apply({ files: live });
  expect(await open()).toMatchObject({ status: 409, error: { approval: expect.not.stringMatching(approval) } });
  expect((await show(approval)).leases.cloud).toContain("staging.example.com");
  await apply();
  expect(await open()).toMatchObject({ status: 200 });
  await expectReplayToMatch();
});

test("approvers see how long the work may go on, and a later edit does not stretch that", async () => {
  const { hold, approve, show, apply } = await approvalTenant(node);
  const id = await hold();
  expect(approvalPage(await show(id))).toMatchObject({ ttl: "600 s", renew_for: expect.stringContaining("14400 s") });
  await approve(id);
  await apply({ policy: { renew_for: "720h" } });
  expect(await hold()).not.toBe(id);
});

test("characters that draw nothing are spelled out in a held input", async () => {
  const { work, show } = await approvalTenant(node, { stacks: holdEverything });
  const input = { to: "a\u00adb\u200d\u3164", text: "é\u{e0041}" };
  const { error } = await (await work()).call(input);
  const page = approvalPage(await show(error.approval));
  expect(page.input).toBe(String.raw`{"text":"é\udb40\udc41","to":"a\u00adb\u200d\u3164"}`);
});

test("whoever's work called the capability whose rule asks does not vote, or use what they voted for", async () => {
  const rule = `WHEN @cap.name == "mail.send"
    EXEC "txco://delegate/mint" WITH principal = "${principal}", run = "by-rule", allow = "prod"`;
  const files = { "0/answer.txcl": rule, "1/tell.txcl": "EMIT ._cap.output = ._delegate" };
  const { people, work, approve, show, expectReplayToMatch } = await approvalTenant(node, { files });
  const [kims, sams] = [await work({ run: "kims" }), await work({ run: "sams" }, people.sam)];
  const own = (await sams.call({})).output.error.approval;
  await fails(approve(own, "sam"), "txco_approval_forbidden", "someone else must vote");

  const { approval } = (await kims.call({})).output.error;
  expect((await show(approval)).barred).toEqual(["kim"]);
  await approve(approval, "sam", "sue");
  expect((await sams.call({})).output.error.approval).toBe(own);
  expect((await kims.call({})).output.approval).toBe(approval);
  await expectReplayToMatch();
});

test("a held input that has no canonical form is the caller's mistake", async () => {
  const { work, people } = await approvalTenant(node, { stacks: holdEverything });
  const { status, body } = await people.kim.present((await work()).token, "/v1/cap/mail.send", '{"input":{"n":1e400}}');
  expect([status, body.toString()]).toEqual([400, expect.stringContaining("a number too large")]);
});
