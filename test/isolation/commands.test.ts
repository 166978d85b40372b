import { chmodSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { freePorts, startNode, startProcess } from "../support/chassis.js";
import { txco } from "../support/processes.js";
import { execRule, releaseTenant, withAll } from "../support/rule-ops.js";
import { scratch } from "../support/scratch.js";
import { patience } from "../support/tenant.js";
import { cannotIsolate, daemons, processesWith, uniqueSleep } from "./support.js";

const files = { "SANDBOXES/keys.yaml": "files: {~/.netrc: secret:GITHUB_PAT, $KEY_FILE: secret:GITHUB_PAT}" };
const node = cannotIsolate
  ? undefined
  : await startNode({ allowIsolatedWorkspace: true, allowLocalWorkspace: true, grant: true });
const tenant = node && (await releaseTenant(node, { files }));

describe.skipIf(cannotIsolate)("serve --allow-isolated-workspace", () => {
  test("a command keeps its workspace, sees nothing else of the data folder, and is on the record as isolated", async () => {
    await tenant.exec({ command: "echo other >file", workspace: "other" });
    await tenant.exec({ command: "cat >~/kept", stdin: "é" });
    const result = await tenant.exec({
      command: `cat kept; find ${node.data} -type f -printf ' %f'; echo err >&2; exit 3`,
    });
    expect(result).toMatchObject({ exit: 3, stdout: "é kept", stderr: "err\n" });
    expect((await tenant.data("CommandStarted")).map(({ isolated }) => isolated)).toEqual([true, true, true]);
    expect((await node.cli(["--tenant", tenant.name, "trace"])).stdout).toContain("started the isolated command");
  });

  test("it gets its sandboxes and files, masked, and opens more itself", async () => {
    const grant = await tenant.mint({ allow: ["github", "keys"] });
    const command = 'cat ~/.netrc "$KEY_FILE" | wc -c; "$TXCO_BIN" sandbox github -- printenv GH_TOKEN';
    expect(await tenant.exec({ grant, sandbox: "keys", command })).toMatchObject({
      exit: 0,
      stdout: "50\n[REDACTED]\n",
    });
  });

  test("a signal, a missing program and one that it cannot see are told as without it", async () => {
    expect(await tenant.exec({ command: "kill -TERM $$" })).toMatchObject({ exit: -1 });
    const folder = scratch({ tool: "#!/bin/sh\n" });
    chmodSync(join(folder, "tool"), 0o755);
    for (const program of ["missing", join(folder, "tool")])
      expect((await tenant.exec({ args: [program] })).error.code).toBe("start_failed");
  });

  test("an operator's stack runs its commands, isolated", async () => {
    const { token } = await tenant.client.call("token/create", { role: "operator" });
    const operator = node.clientFor({ tenant: tenant.name, token });
    const rule = execRule(withAll({ command: `[ -e ${node.data}/master.key ] || echo unseen` }));
    await operator.call("stack/apply", { stacks: { job: { "1/a.txcl": rule } } });
    expect((await operator.call("stack/dispatch", { stack: "job" }))._workspace.stdout).toBe("unseen\n");
  });

  test("nothing survives its end or its timeout", async () => {
    const seconds = uniqueSleep();
    expect(await tenant.exec({ command: `${daemons(seconds)} sleep 0.2` })).toMatchObject({ exit: 0 });
    expect((await tenant.exec({ command: `${daemons(seconds)} wait`, timeout: 1000 })).error.code).toBe("timeout");
    expect(processesWith(seconds)).toEqual([]);
  });

  test("nothing survives the chassis's crash", async () => {
    const chassis = await startProcess({ flags: ["--allow-isolated-workspace"] });
    const seconds = uniqueSleep();
    const rule = execRule(withAll({ command: `${daemons(seconds)} wait` }));
    await chassis.client.call("stack/apply", { stacks: { job: { "1/a.txcl": rule } } });
    const dispatched = chassis.client.call("stack/dispatch", { stack: "job" }).catch(() => undefined);
    await expect.poll(() => processesWith(seconds), patience).toHaveLength(2);
    await chassis.stop("SIGKILL");
    await expect.poll(() => processesWith(seconds), patience).toEqual([]);
    await dispatched;
  });

  test("a chassis that cannot isolate does not start", async () => {
    const args = ["serve", "--data", join(scratch(), "data"), ...freePorts, "--allow-isolated-workspace"];
    const { code, stderr } = await txco(args, { env: { PATH: scratch(), TXCO_NODE: process.execPath } });
    expect({ code, stderr }).toEqual({ code: 69, stderr: expect.stringContaining("apt install bubblewrap") });
  });
});
