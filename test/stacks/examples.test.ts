import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { readStackFolder } from "../../src/system/stack-folder.js";
import { manualClock, startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { start } from "../support/processes.js";
import { mintToken, setSecret } from "../support/release.js";
import { lacks, scratch } from "../support/scratch.js";
import { tenantWith } from "../support/stack-runs.js";

const example = (path) => fileURLToPath(new URL(`../../stacks/${path}`, import.meta.url));
const stacksOf = (name) => readStackFolder(example(name)).stacks;

// A Sunday night: the release stack alone must not care.
const clock = manualClock("2026-03-01T23:00:00Z");
const leaks = new LeakScanner();
let node;
beforeAll(async () => {
  node = await startNode({ clock, allowLocalWorkspace: true, grant: true, grantRefusalWindow: "0" });
});

async function releaseTenant(pull, others) {
  const tenant = await tenantWith(node, { ...stacksOf("release"), ...others });
  const pat = leaks.plant("the GitHub token");
  await setSecret(tenant.client, "GITHUB_PAT", pat, { pull });
  await tenant.dispatch("release", { _setup: true });
  return { ...tenant, pat };
}

test.each(["release", "working-hours", "research"])("stacks/%s applies with no warning", async (name) => {
  const applied = await (await tenantWith(node)).apply(stacksOf(name));
  expect(applied.stacks.length).toBeGreaterThan(0);
  expect([...readStackFolder(example(name)).problems, ...applied.warnings]).toEqual([]);
});

test.each(["lint", "apply"])("txco %s stacks fails, and names the folders to give instead", async (command) => {
  const { code, stderr } = await node.cli([command, "stacks"], { cwd: example("..") });
  expect(code).toBe(1);
  for (const name of ["release", "research", "working-hours"]) expect(stderr).toContain(`txco apply stacks/${name}\n`);
});

describe.skipIf(lacks("git"))("stacks/release", () => {
  async function git(...args) {
    const { code, stdout, stderr } = await start("git", args).ended;
    expect(code, stderr).toBe(0);
    return stdout.trim();
  }

  /** A repository with one commit, and an empty one served by git's own HTTP backend to whoever has `password`. */
  async function repositories(password) {
    const root = scratch();
    const [source, bare] = [join(root, "source"), join(root, "site.git")];
    await git("init", "-q", "-b", "main", source);
    const author = ["-c", "user.name=release", "-c", "user.email=release@example.com"];
    await git("-C", source, ...author, "commit", "-q", "--allow-empty", "-m", "Release");
    await git("init", "-q", "--bare", bare);

    const server = createServer(async (request, response) => {
      if (request.headers.authorization !== `Basic ${btoa(`x-access-token:${password}`)}`) {
        return response.writeHead(401, { "www-authenticate": "Basic" }).end();
      }
      const [PATH_INFO, QUERY_STRING = ""] = request.url.split("?");
      const cgi = { GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: "1", REMOTE_USER: "release", PATH_INFO, QUERY_STRING };
      const env = { ...cgi, REQUEST_METHOD: request.method, CONTENT_TYPE: request.headers["content-type"] ?? "" };
      const { stdout } = await start("git", ["http-backend"], { env, input: await buffer(request) }).ended;
      const [, type, body] = /Content-Type: (\S+).*?\r\n\r\n(.*)/s.exec(stdout);
      response.writeHead(200, { "content-type": type }).end(body);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    const deploy = { id: "deploy-42", source, remote: `http://127.0.0.1:${server.address().port}/site.git` };
    return {
      deploy,
      commit: await git("-C", source, "rev-parse", "main"),
      pushed: () => git("-C", bare, "for-each-ref"),
    };
  }

  test("a dispatch mints, pushes with the token and closes the grant, and the trace tells it whole", async () => {
    const tenant = await releaseTenant("reviewed");
    const { deploy, commit, pushed } = await repositories(tenant.pat);
    const inTenant = ["--tenant", tenant.name];
    const envelope = await node.json([
      ...inTenant,
      "dispatch",
      "release",
      "--input",
      JSON.stringify({ _deploy: deploy }),
    ]);
    expect(envelope).toMatchObject({ deployed: true, _delegate: { live: false, spent: { calls: 1 } } });
    expect(await pushed()).toBe(`${commit} commit\trefs/heads/main`);

    const { stdout } = await node.cli([...inTenant, "trace", envelope._txc.rid]);
    const story = [
      "dispatched the stack release",
      "release/0300_MINT/mint.txcl called txco://delegate/mint",
      "minted rgr_",
      "release/0400_PUSH/push.txcl called workspace://build/exec",
      "GITHUB_PAT",
      "exit",
      "closed rgr_",
      "release/0500_FINISH/pushed.txcl fired",
      "the run of release finished after 4 rules",
    ];
    expect(stdout).toMatch(new RegExp(story.join(".*"), "s"));
    expect(leaks.findIn("the run", [envelope, stdout, await tenant.events()])).toEqual([]);
  });

  test("a closed pull policy pushes nothing, and the grant is closed all the same", async () => {
    const tenant = await releaseTenant("none");
    const { deploy, pushed } = await repositories(tenant.pat);
    expect(await tenant.dispatch("release", { _deploy: deploy })).toMatchObject({
      deployed: false,
      problem: 'grant: sandbox "github" was refused',
      _delegate: { live: false },
    });
    expect(await pushed()).toBe("");
    expect(await tenant.dispatch("release")).toMatchObject({ deployed: false, problem: expect.stringContaining("id") });
  });
});

test("stacks/working-hours refuses outside working hours, and journals every request", async () => {
  const { client, data } = await releaseTenant("any", stacksOf("working-hours"));
  const opens = async () => client.open((await mintToken(client)).token, ["github"]).then(Boolean, () => false);
  const outcomes = [];
  // Sunday 23:00, then Monday 07:00, 08:00, 17:00 and 18:00, then Saturday 12:00.
  for (const hours of [0, 8, 1, 9, 1, 114]) {
    clock.advance(hours * 3_600_000);
    outcomes.push(await opens());
  }
  expect(outcomes).toEqual([false, false, true, true, false, false]);
  const [first] = await data("RequestDecided");
  expect(first.rules).toMatchObject({ file: "0100_HOURS/hours.txcl", note: "outside working hours" });
  const { entries } = await client.call("notebook/read", { notebook: "journal" }, { stack: "_grant" });
  expect(entries.map((entry) => entry.data.objection === null)).toEqual(outcomes);
});

test("stacks/research narrows its grant for a sub-task, and never holds the CRM's key", async () => {
  const key = leaks.plant("the CRM key");
  const crm = start(process.execPath, [example("research/crm-stand-in.js")], { env: { CRM_KEY: key, PORT: "0" } });
  const [url] = await crm.prints(/http:\S+(?=\n)/);
  const stacks = JSON.parse(JSON.stringify(stacksOf("research")).replace("http://127.0.0.1:8090", url));
  const tenant = await tenantWith(node, stacks);
  await setSecret(tenant.client, "CRM_KEY", key);
  await tenant.dispatch("research", { _setup: true });

  const envelope = await tenant.dispatch("research", { _task: { id: "task-7", email: "buyer@example.com" } });
  expect(envelope.problem).toBeUndefined();
  expect(envelope.findings).toEqual({ email: "buyer@example.com", plan: "enterprise", seats: 240 });
  const [child] = await tenant.data("RunGrantNarrowed");
  expect(child).toMatchObject({ parent: envelope._delegate.id, allow: ["crm"], budget: 1 });
  expect((await tenant.data("CapabilityCalled")).map(({ name, grant }) => [name, grant])).toEqual([
    ["research.subtask", envelope._delegate.id],
    ["crm.lookup", child.grant],
  ]);
  expect(await tenant.data("SandboxOpened")).toEqual([]);
  expect(leaks.findIn("the run", [envelope, await tenant.events()])).toEqual([]);
  await crm.stop();
});
