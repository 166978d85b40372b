import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { githubSandbox, setSecret } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { tenantWith } from "../support/stack-runs.js";

let node;
beforeAll(async () => {
  node = await startNode({ allowLocalWorkspace: true, grant: true });
});

const setUp = {
  "100/principal.txcl": 'WHEN ._setup == true EXEC "txco://principal/create" WITH principal = "service:release"',
  "110/grant.txcl": `WHEN ._setup == true
    EXEC "txco://grant/put" WITH principal = "service:release", kind = "secret", name = "GITHUB_PAT"`,
  "3400/mint.txcl": `WHEN ._deploy.id != ""
    EXEC "txco://delegate/mint"
      WITH principal = "service:release", run = ._deploy.id, allow = ["github"], workspace = "build",
           node_class = "reviewed", ttl = 600, budget = 3, into = "_delegate"`,
};

/** Deploys with `git` replaced by a script that keeps its environment in a file, and prints its token. */
async function deploy(options) {
  const tools = scratch();
  const tool = (name, script) => writeFileSync(join(tools, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  tool("git", `env > ${tools}/seen; echo "git $* with $GH_TOKEN"`);
  tool(
    "release.sh",
    `printf %s "$TXCO_RUN_GRANT" > ${tools}/token; "$TXCO_BIN" sandbox github -- git push origin main`,
  );
  const push = `WHEN ._delegate.id != ""
    EXEC "workspace://build/exec"
      WITH grant = ._delegate.id, ${options}, env.PATH = "${tools}:/usr/bin:/bin", into = "_push"`;
  const release = { "SANDBOXES/github.yaml": githubSandbox, ...setUp, "3410/push.txcl": push };
  const tenant = await tenantWith(node, { release });
  const leaks = new LeakScanner();
  const secret = leaks.plant("GITHUB_PAT");
  await setSecret(tenant.client, "GITHUB_PAT", secret, { pull: "reviewed" });
  await tenant.dispatch("release", { _setup: true });
  const envelope = await tenant.dispatch("release", { _deploy: { id: "deploy-42" } });

  const read = (name) => readFileSync(join(tools, name), "utf8");
  expect(envelope._push).toEqual({
    exit: 0,
    stdout: "git push origin main with [REDACTED]\n",
    stdout_truncated: false,
    stderr: "",
    stderr_truncated: false,
  });
  expect(read("seen")).toContain(`GH_TOKEN=${secret}\n`);
  expect(await tenant.data("RequestDecided")).toMatchObject([
    { name: "GITHUB_PAT", sandbox: "github", env: "GH_TOKEN", run: "deploy-42", verdict: "allow" },
  ]);
  const findLeaks = async () => [
    ...leaks.findIn("the envelope", envelope),
    ...leaks.findIn("the ledger", await tenant.events()),
    ...leaks.findInFolder(node.data),
  ];
  return { tenant, envelope, leaks, read, findLeaks };
}

test("the chassis opens the sandbox, then starts the command", async () => {
  const { tenant, envelope, leaks, read, findLeaks } = await deploy(
    'sandbox = "github", command = "git push origin main"',
  );
  const ofRun = (await tenant.events()).filter(({ rid }) => rid === envelope._txc.rid);
  expect(ofRun.map(({ type }) => type).filter((type) => !/^(StackRun|Rules)/.test(type))).toEqual([
    "RunGrantMinted",
    "RequestDecided",
    "BudgetCharged",
    "SandboxOpened",
    "TokenIssued",
    "CommandStarted",
    "CommandExited",
  ]);
  expect(await tenant.data("SandboxOpened")).toMatchObject([{ via: "exec" }]);
  leaks.watch("the token", /^TXCO_RUN_GRANT=(.+)$/m.exec(read("seen"))[1]);
  expect(await findLeaks()).toEqual([]);
});

test("the program asks its chassis to open the sandbox, and that leads back to the run", async () => {
  const { tenant, envelope, leaks, read, findLeaks } = await deploy('command = "release.sh"');
  expect(read("seen")).not.toContain("TXCO_");
  const [started] = await tenant.events("CommandStarted");
  expect(started.rid).toBe(envelope._txc.rid);
  expect(started.data.token_id).toMatch(/^rtk_/);
  expect(await tenant.data("SandboxOpened")).toMatchObject([{ via: "launcher", token_id: started.data.token_id }]);
  const { stdout: trace } = await node.cli(["trace", started.rid, "--tenant", tenant.name]);
  expect(trace).toMatch(/started the command.*was handed GITHUB_PAT v1.*exited with 0/s);
  leaks.watch("the token", read("token"));
  expect(await findLeaks()).toEqual([]);
});
