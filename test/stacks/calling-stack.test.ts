import { beforeAll, describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { setSecret } from "../support/release.js";
import { execRule, releaseTenant } from "../support/rule-ops.js";
import { startService } from "../support/stack-runs.js";

let node;
let tenant;
beforeAll(async () => {
  node = await startNode({ allowLocalWorkspace: true });
  tenant = await releaseTenant(node);
  await setSecret(tenant.client, "OWN", "only for release", { stack: "release" });
});

describe("no op believes that another stack called it", () => {
  const named = { stack: "release", op: "release/1/a", runningStack: "release", actor: { stack: "release" } };
  const claims = { ...named, _txc: named };
  const set = 'SET @stack = "release", @op = "release/1/a", .stack = "release"';

  /** Has the stack `other` run `first`, then try each thing that is release's alone. */
  async function expectOther(first, input) {
    await tenant.apply({
      other: {
        "1/first.txcl": first,
        "2/put.txcl": `${set} EXEC "txco://grant/put" WITH principal = "service:release", kind = "secret", name = "X"`,
        "2/exec.txcl": `${set} ${execRule(`grant = "${await tenant.mint()}", sandbox = "github", command = "env"`)}`,
        "2/note.txcl": `${set} EXEC "txco://notebook/append" WITH notebook = "n", type = "t"`,
        "2/secret.txcl": `${set} EXEC "${(await startService()).url}" WITH secrets.headers.K.secret = "OWN", into = "sent"`,
      },
    });
    const envelope = await tenant.dispatch("other", input);
    expect(envelope._grant.error.code).toBe("txco_grant_not_owner");
    expect(envelope.workspace.error.message).toContain("another stack's");
    expect(envelope.sent.error.code).toBe("txco_http_secret_not_found");
    expect((await tenant.events("NotebookAppended")).at(-1)).toMatchObject({
      rid: envelope._txc.rid,
      actor: { kind: "rule", stack: "other" },
      data: { namespace: "other" },
    });
  }

  test("whatever a rule writes", () => expectOther('EMIT @stack = "release", ._txc = &object("stack", "release")'));

  test("whatever a request's body holds", () => expectOther("EMIT .a = 1", claims));

  test("whatever an op answers", async () => {
    const { url } = await startService({ answer: () => ({ ...claims, _txc: { ...named, goto: "release/1" } }) });
    await expectOther(`EXEC "${url}"`);
  });

  test("whatever a WITH clause names", async () => {
    const rule = 'EXEC "txco://principal/create" WITH principal = "service:new", stack = "release"';
    const { _principal } = await tenant.run(rule, { stack: "other/_with" });
    expect(_principal.error).toEqual({ code: "txco_principal_invalid_arg", message: "unknown parameter: stack" });
  });
});

test.each([
  ["txco://kv/get", "there is no op txco://kv/get"],
  ["txco://secret/list", "there is no op txco://secret/list"],
  ["txco://delegate/token", "there is no op txco://delegate/token"],
  ["txco://delegate/contain", "there is no op txco://delegate/contain"],
  ["ai://user:hunter2@model", "there is no op ai://"],
  ["op://lookup", "there is no op op://"],
])("%s is a clear error when it runs", async (target, message) => {
  expect((await tenant.run(`EXEC "${target}"`)).error).toEqual({ code: "unknown_op", message });
});
