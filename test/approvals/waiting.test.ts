import { beforeAll, describe, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { audience, startIssuer } from "../support/issuer.js";
import { freeAddresses, start, txcoBin } from "../support/processes.js";
import { lacks } from "../support/scratch.js";
import { anId, patience } from "../support/tenant.js";
import { approvalTenant, deployKey, holdEverything, principal, stack } from "./support.js";

let node;
beforeAll(async () => {
  node = await startNode({ grant: true });
});

const checksKey = ["--", "sh", "-c", `test "$KEY" = ${deployKey} && echo deployed`];
const deploy = (...flags) => ["run", "--sandbox", "prod", ...flags, ...checksKey];

/** Starts `txco` as kim. `held()` answers the approval that it says it waits for. */
function begin(tenant, args, env = { TXCO_TOKEN: tenant.tokens.kim }) {
  const started = start(txcoBin, args, { env: { TXCO_URL: tenant.admin.url, TXCO_TENANT: tenant.name, ...env } });
  return { ...started, held: async () => (await started.prints(/waiting for approval (apr_\w+)/))[1] };
}

describe("a held mint", () => {
  test("exits 75 while it is pending, and later runs join it, outlast a restart and start once", async () => {
    const [adminAddr] = await freeAddresses(1);
    const first = await startNode({ adminAddr });
    const tenant = await approvalTenant(first);
    const asked = await begin(tenant, ["--json", ...deploy("--reason", "release 1.4")]).ended;
    const id = JSON.parse(asked.stdout).error.approval;
    expect(asked.code).toBe(75);
    expect(asked.stderr).toContain(`${first.url}/console/${tenant.name}/approvals?id=${id}`);

    const interrupted = begin(tenant, deploy("--wait", "1h"));
    expect(await interrupted.held()).toBe(id);
    expect(await interrupted.stop("SIGINT")).toMatchObject({ signal: "SIGINT", stdout: "" });

    const run = begin(tenant, deploy("--wait", "1h"));
    expect(await run.held()).toBe(id);
    for (const signal of ["SIGSTOP", "SIGCONT", "SIGWINCH", "SIGUSR1"]) run.child.kill(signal);
    await first.stop();
    await startNode({ adminAddr, data: first.data });
    await tenant.approve(id);
    expect(await run.ended).toMatchObject({ code: 0, stdout: "deployed\n" });
    expect(await tenant.show(id)).toMatchObject({ state: "used", requester_reason: "release 1.4" });
  });

  test("exits 77 once it is denied, and does not ask again", async () => {
    const tenant = await approvalTenant(node);
    const run = begin(tenant, deploy("--wait", "1h"));
    await tenant.people.sue.call("approval/deny", { id: await run.held() });
    expect(await run.ended).toMatchObject({ code: 77, stdout: "", stderr: expect.stringContaining("was denied") });
    expect(await tenant.events("ApprovalRequested")).toHaveLength(1);
  });

  test("starts one of two runs that joined it, and the other waits for its own", async () => {
    const tenant = await approvalTenant(node);
    const runs = [1, 2].map(() => begin(tenant, deploy("--wait", "1h")));
    const [id] = await Promise.all(runs.map((run) => run.held()));
    await tenant.approve(id);
    const asked = () => tenant.events("ApprovalRequested");
    await expect.poll(asked, patience).toHaveLength(2);
    await tenant.people.kim.call("approval/cancel", { id: (await asked())[1].data.approval });
    expect((await Promise.all(runs.map((run) => run.ended))).map(({ code }) => code).sort()).toEqual([0, 77]);
  });

  test("is waited for by delegate mint, for no longer than --wait", async () => {
    const tenant = await approvalTenant(node);
    const mint = ["--json", "delegate", "mint", "--principal", principal, "--run", "r", "--allow", "prod", "--wait"];
    expect((await begin(tenant, [...mint, "200ms"]).ended).code).toBe(75);
    const minting = begin(tenant, [...mint, "1h"]);
    await tenant.approve(await minting.held());
    expect(JSON.parse((await minting.ended).stdout)).toMatchObject({ live: true, approval: anId("apr") });
  });

  test.skipIf(lacks("bwrap"))("starts isolated work once approved, or for those who may break glass", async () => {
    const tenant = await approvalTenant(node);
    const run = begin(tenant, deploy("--isolate", "--wait", "1h"));
    await tenant.approve(await run.held());
    expect(await run.ended).toMatchObject({ code: 0, stdout: "deployed\n" });

    const args = deploy("--isolate", "--break-glass", "the site is down");
    expect(await tenant.cli("kim", args)).toMatchObject({ code: 77, stdout: "" });
    expect(await tenant.cli("pat", args)).toMatchObject({ code: 0, stdout: "deployed\n" });
    expect(await tenant.events("BreakGlassUsed")).toMatchObject([{ data: { subject: { isolated: true } } }]);
  });
});

describe("a held opening or call", () => {
  test("is waited for by the launcher and by caps call, through the relay", async () => {
    const tenant = await approvalTenant(node, { stacks: holdEverything });
    const script = `"$TXCO_BIN" sandbox dev -- true; echo $?
      "$TXCO_BIN" sandbox --wait 1h dev -- printenv DEV
      "$TXCO_BIN" caps call mail.send --input '{"to":"all"}' --reason news --wait 1h
      "$TXCO_BIN" caps call mail.send --wait 1h; echo $?`;
    const run = begin(tenant, ["run", "--allow", "dev,tools", "--", "sh", "-c", script]);
    const nth = async (count) =>
      (await run.prints(new RegExp(`(?:waiting for approval (apr_\\w+)[^]*?){${count}}`)))[1];
    await tenant.approve(await nth(1));
    const call = await nth(2);
    expect(await tenant.show(call)).toMatchObject({ input: { to: "all" }, requester_reason: "news" });
    await tenant.approve(call);
    await tenant.people.sue.call("approval/deny", { id: await nth(3) });
    expect((await run.ended).stdout).toBe('75\n[REDACTED]\n{"to":"all"}\n77\n');
  });

  test("is waited for on the grant socket, and a launcher that is killed leaves it unused", async () => {
    const tenant = await approvalTenant(node, { stacks: holdEverything });
    const { token, grant } = await tenant.work();
    const env = { TXCO_RUN_GRANT: token, TXCO_GRANT_SOCK: node.features.grantSocket };
    const launch = (...flags) => begin(tenant, ["sandbox", ...flags, "dev", "--", "echo", "in"], env);
    expect((await launch("--wait", "soon").ended).code).toBe(2);
    const killed = launch("--wait=60", "--reason", "a look");
    const id = await killed.held();
    await killed.stop();
    expect(await tenant.approve(id)).toMatchObject({ state: "approved" });
    expect(await launch().ended).toMatchObject({ code: 0, stdout: "in\n" });
    expect((await tenant.show(id)).requester_reason).toBe("a look");

    const orphaned = launch("--wait", "1h");
    await orphaned.held();
    await tenant.admin.call("delegate/revoke", { id: grant.id }, { stack });
    expect(await orphaned.ended).toMatchObject({ code: 77, stderr: expect.stringContaining("the run grant ended") });
  });
});

// These mostly sleep, so they do it together.
describe.concurrent("as time passes", () => {
  const renewing = [
    "run",
    "--allow",
    "prod",
    "--wait",
    "1h",
    "--renew",
    "--ttl",
    "6s",
    "--",
    "sh",
    "-c",
    "echo up; exec sleep 60",
  ];

  /** A tenant whose clock moves only at a mint, by half that grant's life, so that no stall lets a grant expire. */
  async function steppingTenant(setup) {
    const clock = manualClock();
    const own = await startNode({ clock });
    const tenant = await approvalTenant(own, setup);
    (await own.chassis.tenants.get(tenant.name)).ledger.on("commit", (events) => {
      for (const { type, data } of events) if (type === "RunGrantMinted") clock.advance((data.ttl * 1000) / 2);
    });
    return tenant;
  }

  test("a held mint outlasts a workload's sign-in", async ({ expect }) => {
    const issuer = await startIssuer();
    const claims = { repository_id: "4711" };
    const tenant = await approvalTenant(node, {
      tenant: { issuers: { ci: { url: issuer.url, audience, session_ttl: "6s" } } },
      actors: [{ workload: { issuer: "ci", claims } }],
    });
    const run = begin(tenant, deploy("--wait", "1h"), { TXCO_ID_TOKEN: await issuer.sign(claims) });
    const id = await run.held();
    // The first is the request's own, and the second is for the wait. A third follows only the end of that.
    const signIns = () => tenant.events("SignedIn");
    await expect.poll(async () => (await signIns()).length, patience).toBeGreaterThan(2);
    await tenant.approve(id);
    expect(await run.ended).toMatchObject({ code: 0, stdout: "deployed\n" });
  });

  test("an approved grant is renewed with no more votes, until renew_for", async ({ expect }) => {
    const tenant = await steppingTenant({ policy: { renew_for: "7s" } });
    const run = begin(tenant, renewing);
    await tenant.approve(await run.held());
    await run.prints(/cannot be renewed past .* \(renew_for\)/);
    expect(await tenant.events("ApprovalRequested")).toHaveLength(1);
    expect(await tenant.events("RunGrantMinted")).toHaveLength(2);
    await run.stop();
  });

  test("a renewal whose sandbox has changed waits for a new approval", async ({ expect }) => {
    const tenant = await steppingTenant();
    const run = begin(tenant, renewing);
    await tenant.approve(await run.held());
    await run.prints(/^up/);
    await tenant.apply({ files: { "SANDBOXES/prod.yaml": "approval: production\nenv:\n  K: secret:DEV_KEY\n" } });
    const [, id] = await run.prints(/renewing the grant needs approval .*id=(apr_\w+)/);
    await tenant.approve(id);
    await expect.poll(async () => (await tenant.show(id)).state, patience).toBe("used");
    await run.stop();
  });

  test("a held opening keeps its grant alive while people decide, and ends with it", async ({ expect }) => {
    const tenant = await steppingTenant({ stacks: holdEverything });
    const open = (...flags) => ["run", "--sandbox", "dev", ...flags, "--", "sh", "-c", 'echo "$DEV" | wc -c'];
    expect(await tenant.cli("kim", open())).toMatchObject({ code: 75, stderr: expect.stringContaining("--wait") });
    expect((await tenant.admin.call("approval/list", {})).items).toMatchObject([
      { state: "cancelled", cause: "grant_ended" },
    ]);

    const run = begin(tenant, open("--wait", "1h", "--ttl", "5s", "--reason", "a look"));
    const id = await run.held();
    const renewals = async () => (await tenant.events("RunGrantMinted")).filter(({ data }) => data.renews).length;
    await expect.poll(renewals, patience).toBeGreaterThan(1);
    await tenant.approve(id);
    expect(await run.ended).toMatchObject({ code: 0, stdout: "19\n" });
    expect(await tenant.show(id)).toMatchObject({ state: "used", requester_reason: "a look" });
    await tenant.expectReplayToMatch();
  });
});
