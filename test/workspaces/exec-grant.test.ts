import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { setSecret } from "../support/release.js";
import { execRule, releaseTenant, variablesOf } from "../support/rule-ops.js";
import { scratch } from "../support/scratch.js";

const leaks = new LeakScanner();
const secrets = { GITHUB_PAT: leaks.plant("GITHUB_PAT"), DB_DSN: leaks.plant("DB_DSN"), CLOSED: leaks.plant("CLOSED") };
const files = {
  "SANDBOXES/postgres.yaml": "env: {DSN: secret:DB_DSN}",
  "SANDBOXES/clash.yaml": "env: {GH_TOKEN: secret:DB_DSN}",
  "SANDBOXES/closed.yaml": "env: {KEY: secret:CLOSED}",
};
const allow = ["github", "postgres", "clash", "closed"];
const clock = manualClock();

let node;
let tenant;
beforeAll(async () => {
  node = await startNode({ allowLocalWorkspace: true, grant: true, clock });
  tenant = await releaseTenant(node, { secrets, files });
  await tenant.client.call("secret/policy", { name: "CLOSED", pull: "none" });
});

/** The command's variables as it saw them, before any scrubbing. */
async function seenBy(options, on = tenant) {
  const file = join(scratch(), "env");
  const result = await on.exec({ command: `env | tee ${file}`, ...options });
  return { result, seen: existsSync(file) ? variablesOf(readFileSync(file, "utf8")) : undefined };
}

async function expectNoStart(options, code, message, where) {
  const file = join(scratch(), "started");
  const result = await tenant.exec({ command: `touch ${file}`, ...options }, where);
  expect(result).toEqual({ error: { code, message: expect.stringContaining(message) } });
  expect(existsSync(file)).toBe(false);
}

describe("opening a sandbox for a command", () => {
  test("sandbox is one name or a list, and the command starts with every variable they set", async () => {
    const grant = await tenant.mint({ allow });
    const { seen } = await seenBy({ grant, sandbox: ["github", "postgres", "github"] });
    expect(seen).toMatchObject({ GH_TOKEN: secrets.GITHUB_PAT, DSN: secrets.DB_DSN });
    expect(await tenant.spent(grant)).toBe(2);
    expect((await seenBy({ grant, sandbox: "postgres" })).seen).not.toHaveProperty("GH_TOKEN");
  });

  test("TXCO_RUN_GRANT, TXCO_RUN, TXCO_GRANT_SOCK and TXCO_BIN hold the token, run, socket and binary", async () => {
    const grant = await tenant.mint({ run: "task-42" });
    const { seen } = await seenBy({ grant, sandbox: null });
    expect(seen).toMatchObject({ TXCO_RUN_GRANT: expect.stringMatching(/^v4\.public\./), TXCO_RUN: "task-42" });
    expect([existsSync(seen.TXCO_GRANT_SOCK), existsSync(seen.TXCO_BIN)]).toEqual([true, true]);
    expect((await tenant.data("SandboxOpened")).filter((opened) => opened.grant === grant)).toEqual([]);
  });

  test("TXCO_BIN still works after the workspaces are cleared out", async () => {
    await tenant.exec({ grant: await tenant.mint(), command: "true" });
    rmSync(join(node.data, "workspaces"), { recursive: true });
    const result = await tenant.exec({ grant: await tenant.mint(), command: '"$TXCO_BIN" sandbox github -- true' });
    expect(result.exit).toBe(0);
  });

  test("a command with no grant has none of them", async () => {
    expect(Object.keys((await seenBy({ grant: null })).seen).filter((name) => name.startsWith("TXCO"))).toEqual([]);
  });

  test("the push form needs nothing turned on, and without --grant a command opens nothing itself", async () => {
    const plainNode = await startNode({ allowLocalWorkspace: true });
    const plain = await releaseTenant(plainNode, { secrets });
    const grant = await plain.mint();
    const { seen } = await seenBy({ grant, sandbox: "github" }, plain);
    expect([seen.GH_TOKEN, seen.TXCO_GRANT_SOCK]).toEqual([secrets.GITHUB_PAT, undefined]);
    expect((await plain.exec({ grant, command: '"$TXCO_BIN" sandbox github -- true' })).exit).toBe(69);
    const headers = { "content-type": "application/json", "txco-run-grant": seen.TXCO_RUN_GRANT };
    const answer = await fetch(`${plainNode.url}/v1/open`, {
      method: "POST",
      headers,
      body: '{"sandboxes":["github"]}',
    });
    expect(answer.status).toBe(403);
  });

  test("a sandbox's variable overrides one named in env or secrets.env", async () => {
    const given = { env: { GH_TOKEN: "plain", TXCO_RUN: "x" }, secrets: { env: { GH_TOKEN: { secret: "DB_DSN" } } } };
    const { seen } = await seenBy({ ...given, grant: await tenant.mint({ run: "mine" }), sandbox: "github" });
    expect(seen).toMatchObject({ GH_TOKEN: secrets.GITHUB_PAT, TXCO_RUN: "mine" });
  });

  test("the _grant stack sees the request as via exec, and has the last word", async () => {
    const rule = 'WHEN @grant.via == "exec" && @grant.workspace == "build" EMIT @grant.res.allow = false';
    const ruled = await releaseTenant(node, { stacks: { _grant: { "1/a.txcl": rule } } });
    const pushed = await ruled.exec({ grant: await ruled.mint(), sandbox: "github", command: "true" });
    expect(pushed.error.code).toBe("grant_refused");
    const pulled = await ruled.exec({ grant: await ruled.mint(), command: '"$TXCO_BIN" sandbox github -- true' });
    expect(pulled.exit).toBe(0);
  });
});

describe("whatever a command prints", () => {
  test("loses the token and every value handed over, plain or encoded, on either stream", async () => {
    const file = join(scratch(), "token");
    const command = `printf %s "$TXCO_RUN_GRANT" > ${file}; env; env | base64 >&2
      "$TXCO_BIN" sandbox postgres -- sh -c 'echo "opened $DSN"; printf "user:%s" "$DSN" | base64 >&2'`;
    const input = { grant: await tenant.mint({ allow }), command };
    const envelope = await tenant.run(execRule('grant = .grant, sandbox = "github", command = .command'), { input });
    expect(envelope._workspace.stdout).toContain("opened [REDACTED]\n");
    expect(variablesOf(envelope._workspace.stdout)).toMatchObject({
      TXCO_RUN_GRANT: "[REDACTED]",
      GH_TOKEN: "[REDACTED]",
    });
    leaks.watch("the token", readFileSync(file, "utf8"));
    const unwrapped = envelope._workspace.stderr.replaceAll("\n", "");
    expect(leaks.findIn("the envelope", [envelope, unwrapped])).toEqual([]);
    expect([...leaks.findIn("the ledger", await tenant.events()), ...leaks.findInFolder(node.data)]).toEqual([]);
  });

  test("loses a value of any length", async () => {
    const short = await releaseTenant(node, { secrets: { GITHUB_PAT: "7" } });
    const result = await short.exec({ grant: await short.mint(), sandbox: "github", command: "echo pin $GH_TOKEN" });
    expect(result.stdout).toBe("pin [REDACTED]\n");
  });
});

describe("grant_refused", () => {
  const refused = (options, message, where) => expectNoStart(options, "grant_refused", message, where);

  test("names a refused sandbox and never why, and what was charged stays charged", async () => {
    const grant = await tenant.mint({ allow });
    const envelope = await tenant.run(execRule(`grant = "${grant}", sandbox = ["github", "closed"], command = "env"`));
    expect(envelope._workspace).toEqual({});
    expect(envelope.workspace.error).toEqual({ code: "grant_refused", message: 'grant: sandbox "closed" was refused' });
    expect(await tenant.spent(grant)).toBe(1);
    expect((await tenant.data("SandboxRefused")).at(-1)).toMatchObject({ grant, reason: "pull", via: "exec" });
  });

  test("when the grant does not name the sandbox", async () => {
    await refused(
      { grant: await tenant.mint(), sandbox: "postgres" },
      '"postgres" is not one that the run grant names',
    );
  });

  test("when two sandboxes set one variable, before any charge", async () => {
    const grant = await tenant.mint({ allow });
    await refused({ grant, sandbox: ["github", "clash"] }, "set the same variable");
    expect(await tenant.spent(grant)).toBe(0);
  });

  describe.each([["github"], [null]])("with sandbox %s", (sandbox) => {
    const endings = {
      closed: (id) => tenant.client.call("delegate/close", { id }, { stack: "release" }),
      revoked: (id) => tenant.client.call("delegate/revoke", { id }, { stack: "release" }),
      superseded: () => tenant.mint({ run: "ending" }),
      expired: () => clock.advance(601_000),
    };
    test.each(Object.keys(endings))("when the grant has ended: %s", async (reason) => {
      const grant = await tenant.mint({ run: "ending" });
      await endings[reason](grant);
      await refused({ grant, sandbox }, `has ended (${reason})`);
      expect((await tenant.data("SandboxRefused")).at(-1)).toMatchObject({ grant, reason });
    });

    test("when the grant is another stack's, or unknown", async () => {
      await refused({ grant: await tenant.mint(), sandbox }, "another stack's", { stack: "other" });
      await refused({ grant: "rgr_unknown", sandbox }, "no such run grant");
    });

    test("when the grant was minted for another workspace, or for none", async () => {
      const grant = await tenant.mint();
      await refused({ grant, sandbox, workspace: "bench" }, "another workspace");
      await refused({ grant, sandbox }, "another workspace", { stack: "release/canary" });
      await refused({ grant: await tenant.mint({ workspace: undefined }), sandbox }, "or for none");
    });
  });

  test("a revoke in mid-deploy refuses whatever the command asks for afterwards", async () => {
    const grant = await tenant.mint();
    const gate = join(scratch(), "gate");
    const open = '"$TXCO_BIN" sandbox github -- true; echo $?';
    const running = tenant.exec({
      grant,
      command: `${open}; touch ${gate}; while [ -e ${gate} ]; do sleep 0.05; done; ${open}`,
    });
    await expect.poll(() => existsSync(gate), { timeout: 20_000 }).toBe(true);
    await tenant.client.call("delegate/revoke", { id: grant }, { stack: "release" });
    rmSync(gate);
    expect(await running).toMatchObject({ stdout: "0\n77\n", stderr: expect.stringContaining("github: refused") });
  });
});

test("grant_unavailable when the store cannot give what the opening needs", async () => {
  const broken = await releaseTenant(node);
  await broken.apply({ "release/_job": { "1/a.txcl": execRule('grant = .id, sandbox = "github", command = "true"') } });
  // Rotated after the apply, which would have left the value in memory.
  await setSecret(broken.client, "GITHUB_PAT", "never read");
  const { value } = (await broken.data("SecretVersionStored")).at(-1);
  await node.chassis.storage.store.erase(broken.name, "sealed", value.id);
  const envelope = await broken.dispatch("release/_job", { id: await broken.mint() });
  expect(envelope.workspace.error.code).toBe("grant_unavailable");
  expect(await broken.data("CommandStarted")).toEqual([]);
});

describe("bad_request", () => {
  test.each([
    ["grant is not a run grant's id", { grant: "grt_abc" }, "grant: must be an id"],
    ["sandbox has the wrong type", { grant: "rgr_a", sandbox: [1] }, "sandbox: must be"],
    ["sandbox is given without grant", { sandbox: "github" }, "sandbox: needs grant"],
    ["grant is combined with stream", { grant: "rgr_a", stream: true }, "unknown parameter: stream"],
  ])("when %s", (_row, options, message) => expectNoStart(options, "bad_request", message));

  test.each(["attach", "connect", "create"])("only exec takes a grant, and %s refuses it", async (verb) => {
    const envelope = await tenant.run(execRule(`grant = "${await tenant.mint()}"`, `workspace://build/${verb}`));
    expect(envelope).toMatchObject({ _workspace: {}, workspace: { error: { code: "bad_request" } } });
  });
});
