import { beforeAll, describe, expect, test } from "vitest";
import { hostCrew } from "../agents/workers.js";
import { connect, leasingTenant, startDatabase } from "../leases/leasing.js";
import { generations } from "../mcp/clients.js";
import { networkFile } from "../network/support.js";
import { startNode } from "../support/chassis.js";
import { startOrigin } from "../support/origin.js";
import { lacksPostgres } from "../support/postgres.js";
import { start, txcoBin } from "../support/processes.js";
import { setSecret } from "../support/release.js";
import { lacks } from "../support/scratch.js";
import { anId, fails } from "../support/tenant.js";
import { approvalTenant, deployKey, holdEverything, principal, stack } from "./support.js";

let node;
beforeAll(async () => {
  node = await startNode({ allowLocalWorkspace: true });
});

/** Gives a tenant of another suite the policy `production`, and answers its TENANT.yaml and a way to approve. */
async function withApprover(client) {
  await client.call("person/add", { handle: "sue", email: "sue@example.com" });
  const { token } = await client.call("token/create", { role: "person", person: "sue" });
  const sue = node.clientFor({ tenant: client.tenant, token });
  const file = "approvals:\n  production: { by: [{ person: sue }], personal_credentials: true }\n";
  return { policy: { "_sys/tenant": { "TENANT.yaml": file } }, approve: (id) => sue.call("approval/approve", { id }) };
}

describe.skipIf(lacks("openssl", "curl"))("with a network", () => {
  async function networked() {
    const origin = await startOrigin((_, response) => response.end("refunded"));
    const network = { [origin.origin]: { secret: "secret:DEPLOY_KEY", allow: ["ANY /*"], ca: origin.ca } };
    const files = { "SANDBOXES/net.yaml": networkFile(network) };
    const tenant = await approvalTenant(node, { stacks: holdEverything, files });
    const env = { TXCO_URL: node.url, TXCO_TOKEN: tenant.tokens.kim, TXCO_TENANT: tenant.name };
    return { origin, tenant, env, url: `${origin.origin}/refunds` };
  }

  test.each(generations)("%s is told of a held call, waits, and repeats it", async (_, connectTo) => {
    const { origin, tenant, env, url } = await networked();
    const { call } = await connectTo(["run", "--allow", "tools,net", "--", txcoBin, "mcp"], env);
    const held = await call("mail_send", { to: "all", approval_reason: "news" });
    const { approval: id, code } = held.structuredContent.error;
    expect([held.isError, code, held.content[0].text]).toEqual([
      true,
      "approval_required",
      expect.stringContaining(id),
    ]);
    expect(await tenant.show(id)).toMatchObject({ input: { to: "all" }, requester_reason: "news" });
    const wait = async (input) => (await call("wait_for_approval", input)).structuredContent;
    expect(await wait({ id, timeout: 0 })).toMatchObject({ id, state: "pending" });
    expect((await Promise.all([wait({ id }), tenant.approve(id)]))[0].state).toBe("approved");
    const repeated = await call("call_capability", { name: "mail.send", input: { to: "all" }, reason: "reworded" });
    expect(repeated.structuredContent).toEqual({ to: "all" });

    const request = { url, method: "POST", body: "5", reason: "a refund" };
    const { approval } = (await call("http_request", request)).structuredContent.error;
    expect((await tenant.show(approval)).requester_reason).toBe("a refund");
    await tenant.people.sue.call("approval/deny", { id: approval });
    expect(await wait({ id: approval })).toMatchObject({ state: "denied", next: expect.stringContaining("Do not") });
    expect((await wait({ id: "nonsense" })).error.code).toBe("bad_request");
    expect(origin.seen).toEqual([]);
  });

  test("curl gets a 409 with the id, and its retry goes through once", async () => {
    const { origin, tenant, env, url } = await networked();
    const script = `ask() { curl -sS -d amount=5 -w ' %{http_code}\\n' ${url}; }
      ask; until ask | grep refunded; do sleep 0.1; done; ask`;
    const run = start(txcoBin, ["run", "--allow", "net", "--", "sh", "-c", script], { env });
    const { error, message } = JSON.parse((await run.prints(/^(.*) 409\n/))[1]);
    expect(message).toContain(error.approval);
    await tenant.approve(error.approval);
    expect((await run.ended).stdout.match(/\d{3}$/gm)).toEqual(["409", "200", "409"]);
    expect(origin.seen).toHaveLength(1);
  });
});

test("a rule's exec is told the approval that holds its opening, and starts once that is approved", async () => {
  const job = {
    "1/a.txcl": `EXEC "workspace://build/exec" WITH command = "printenv DEV", sandbox = "dev", grant = .grant`,
  };
  const tenant = await approvalTenant(node, { stacks: { ...holdEverything, "api/_job": job } });
  const { id: grant } = await tenant.mint({ allow: ["dev"], workspace: "build" }, tenant.admin);
  const exec = () => tenant.admin.call("stack/dispatch", { stack: "api/_job", input: { grant } });
  const { error } = (await exec()).workspace;
  expect(error).toMatchObject({ code: "grant_refused", approval: anId("apr") });
  await tenant.approve(error.approval);
  expect((await exec())._workspace).toMatchObject({ exit: 0, stdout: "[REDACTED]\n" });
  expect((await exec()).workspace.error.approval).not.toBe(error.approval);
});

test("cap:// is told the approval that holds its call at the parent", async () => {
  const tenant = await approvalTenant(node, { stacks: holdEverything });
  const child = await startNode({ parentUrl: node.webUrl, webStack: "worker" });
  const worker = { "1/a.txcl": 'EXEC "cap://mail.send" WITH input.to = "all", reason = "news", into = "sent"' };
  await child.client.call("stack/apply", { stacks: { worker } });
  const headers = { "txco-run-grant": (await tenant.work()).token };
  const call = async () => (await fetch(child.webUrl, { headers })).json();
  const { error } = (await call()).cap;
  expect(error).toMatchObject({ code: "txco_cap_held", approval: anId("apr") });
  expect((await tenant.show(error.approval)).requester_reason).toBe("news");
  await tenant.approve(error.approval);
  expect((await call()).sent).toEqual({ to: "all" });
});

test("a spawn whose grant is held leaves nothing running, and starts its worker once that is approved", async () => {
  const crew = await hostCrew(node);
  const { policy, approve } = await withApprover(crew.admin);
  await setSecret(crew.admin, "DEPLOY_KEY", deployKey, { stack });
  const files = {
    "SANDBOXES/prod.yaml": "approval: production\nenv:\n  KEY: secret:DEPLOY_KEY\n",
    "ACCESS.yaml": `principals:\n  ${principal}:\n    sandboxes: [prod]\npull: any\n`,
  };
  await crew.admin.call("stack/apply", { stacks: { ...policy, [stack]: files } });
  const { token } = await crew.admin.call("token/create", { role: "runner", stack, principal, allow: ["prod"] });
  const args = crew.spawnArgs({ flags: ["--principal", principal, "--sandbox", "prod", "--wait", "1h"] });
  const spawning = crew.begin(args, { env: { TXCO_TOKEN: token } });
  const [, id] = await spawning.prints(/waiting for approval (apr_\w+)/);
  expect([crew.folders(), crew.started()]).toEqual([[], false]);
  await approve(id);
  expect((await spawning.ended).code).toBe(0);
  expect(crew.current().alive()).toContain("program");
  expect((await crew.despawn()).code).toBe(0);
});

test.skipIf(lacksPostgres())("no role is made for a held lease until it is approved", async () => {
  const tenant = await leasingTenant(node, await startDatabase());
  const { policy, approve } = await withApprover(tenant.client);
  await tenant.apply({}, { ...policy, ...holdEverything });
  const { token } = await tenant.mint();
  const { approval } = await fails(tenant.open(token), "approval_required");
  await approve(approval);
  expect([await tenant.roles(), await tenant.events("LeaseRequested")]).toEqual([[], []]);
  expect(await (await connect(await tenant.open(token))).query("SELECT 1 AS one")).toEqual([{ one: 1 }]);
  expect(await tenant.roles()).toHaveLength(1);
  expect(await tenant.client.call("audit/replay", {})).toMatchObject({ mismatches: [] });

  const held = { "SANDBOXES/held.yaml": "approval: production\nenv:\n  URL: lease:db\n" };
  const { warnings } = await tenant.client.call("stack/plan", { stacks: { [stack]: { ...tenant.files, ...held } } });
  expect(warnings).toContain(
    "the source db is behind an approval in api/SANDBOXES/held.yaml, but not in api/SANDBOXES/app.yaml",
  );
});
