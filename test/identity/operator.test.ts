import { describe, expect, test } from "vitest";
import { startNode, startProcess } from "../support/chassis.js";
import { githubJob, startIssuer } from "../support/issuer.js";
import { mintToken, setUpRelease } from "../support/release.js";
import { startService } from "../support/stack-runs.js";
import { fails } from "../support/tenant.js";
import { onMain, tenantStack, trustingTenant } from "./sign-in-support.js";

const [node, issuer] = await Promise.all([startNode({ allowLocalWorkspace: true }), startIssuer()]);
const roles = { operator: [{ workload: { issuer: "ci", claims: onMain } }] };

const ways = {
  "by credential": async ({ client }) => (await client.call("token/create", { role: "operator" })).token,
  "by its role in TENANT.yaml": async (tenant) => (await tenant.signIn(issuer.sign(githubJob))).token,
};

async function operated(way = ways["by credential"], at = node) {
  const tenant = await trustingTenant(at, issuer, { roles });
  const token = await way(tenant);
  return { ...tenant, token, admin: tenant.client, operator: at.clientFor({ tenant: tenant.name, token }) };
}

const apply = (client, stacks) => client.call("stack/apply", { stacks });
const dispatch = (client, stack) => client.call("stack/dispatch", { stack });
const calling = (url) => ({ "1/call.txcl": `EXEC "${url}" WITH into = "answer"` });
const command = { "5/run.txcl": 'EXEC "workspace://build/exec" WITH command = "echo ran"' };

async function commandOutcome(client, stack) {
  const envelope = await dispatch(client, stack);
  return envelope.workspace?.error.code ?? envelope._workspace.stdout;
}

/** Every route that takes a credential, each with the answer to an empty request. */
async function answers(tenant, token) {
  const { paths } = await (await fetch(`${node.url}/openapi.json`)).json();
  const routes = Object.keys(paths).filter((path) => paths[path].post?.security?.[0]?.credential);
  const found = new Map();
  for (const path of routes) {
    const url = node.url + path.replace("{tenant}", tenant).replace("{id}", "rgr_none");
    const answer = await fetch(url, { method: "POST", headers: { authorization: `Bearer ${token}` }, body: '{"x":1}' });
    await answer.body.cancel();
    found.set(path.replace(/^.*\{tenant\}\/(ops\/)?/, ""), answer.status);
  }
  return found;
}

const withStatus = (found, status) => [...found].flatMap(([name, got]) => (got === status ? name : [])).sort();

describe.each(Object.entries(ways))("an operator %s", (_name, way) => {
  test("may call all that an admin may, but for tenants, keys, backups and rebuilds", async () => {
    const { name, token } = await operated(way);
    const [asAdmin, asOperator] = [await answers(name, node.token), await answers(name, token)];
    expect(asOperator.size).toBeGreaterThan(80);
    expect(withStatus(asOperator, 403).filter((route) => asAdmin.get(route) !== 403)).toEqual([
      "issuer/replace-keys",
      ...["ledger/backup", "ledger/rebuild", "ledger/rotate-keys"],
      ...["tenant/create", "tenant/list", "tenant/resume", "tenant/suspend"],
    ]);
    expect(withStatus(asOperator, 401)).toEqual([]);
  });

  test("is unknown to every route of another tenant, and of _system", async () => {
    const { token } = await operated(way);
    for (const other of ["default", "_system"])
      expect(new Set((await answers(other, token)).values())).toEqual(new Set([401]));
  });

  test("does a tenant's daily work", async () => {
    const { operator } = await operated(way);
    await setUpRelease(operator);
    const { token } = await mintToken(operator);
    expect([...(await operator.open(token, ["github"])).keys()]).toEqual(["GH_TOKEN"]);
    await operator.call("person/add", { handle: "ana" });
    for (const role of ["operator", "auditor"]) await operator.call("token/create", { role });
    expect((await operator.call("audit/releases", {})).count).toBe(1);
  });

  test("neither makes, sees nor revokes an admin's credential", async () => {
    const { admin, operator } = await operated(way);
    await fails(operator.call("token/create", { role: "admin" }), "txco_token_forbidden");
    await fails(operator.call("token/create", { role: "stack", stack: "_sys/boot" }), "txco_token_forbidden");
    const { id } = await admin.call("token/create", { role: "admin" });
    expect((await operator.call("token/list", {})).items.map(({ role }) => role)).not.toContain("admin");
    await fails(operator.call("token/revoke", { id }), "txco_token_not_found");
  });

  test("does not add, change, remove, roll back or act as _sys/boot", async () => {
    const { admin, operator, tenantFile } = await operated(way);
    const boot = (value) => ({
      "_sys/boot": { "0/a.txcl": `EMIT .a = ${value}`, "NOTEBOOKS.yaml": "closed: { routes: [] }" },
    });
    const refused = (call) => fails(call, "txco_stack_forbidden", "only an admin");
    await refused(apply(operator, boot(1)));
    await apply(admin, boot(1));
    await apply(admin, boot(2));
    await refused(apply(operator, boot(3)));
    await refused(operator.call("stack/apply", { stacks: tenantStack(tenantFile), prune: true }));
    await refused(operator.call("stack/rollback", { name: "_sys/boot" }));
    await apply(operator, boot(2));

    const entry = { namespace: "routes", notebook: "hosts", type: "route" };
    await fails(operator.call("notebook/append", entry, { stack: "_sys/boot" }), "txco_notebook_forbidden");
    await fails(operator.call("notebook/append", entry), "txco_notebook_forbidden");
    await admin.call("notebook/append", entry);
  });

  test("has its stacks run no command on a node that cannot isolate it, and is told so when it applies them", async () => {
    const { admin, operator } = await operated(way);
    expect((await apply(operator, { job: command })).warnings).toEqual([expect.stringContaining("until an admin")]);
    expect((await dispatch(admin, "job")).workspace.error.message).toContain("an operator applied");
    expect((await admin.call("stack/list", {})).items.filter((stack) => stack.by_operator)).toMatchObject([
      { name: "job" },
    ]);

    const planWarnings = async (client) => (await client.call("stack/plan", { stacks: { job: command } })).warnings;
    expect(await planWarnings(operator)).toEqual([]);
    expect(await planWarnings(admin)).toEqual([expect.stringContaining("limits on an operator's files from job:")]);
    expect((await apply(admin, { job: command })).warnings).toEqual([]);
    expect(await planWarnings(admin)).toEqual([]);
    await apply(operator, { job: command });
    expect(await commandOutcome(operator, "job")).toBe("ran\n");
  });
});

describe("an operator's files keep their limits", () => {
  test("in an admin's stack that they jump to, inherit from, are inherited by or give sandboxes to", async () => {
    const { admin, operator } = await operated();
    const nothing = { "1/a.txcl": "EMIT .a = 1" };
    await apply(operator, { base: nothing });
    await apply(admin, { job: command, "base/slot": command, "base/_channel": command });
    await apply(operator, { jumper: { "1/jump.txcl": 'EMIT @goto = "job/5"' }, "job/slot": nothing });
    await apply(admin, { caller: { "1/jump.txcl": 'EMIT @goto = "jumper/0"' } });
    for (const stack of ["jumper", "caller", "job/slot", "base/slot", "base/_channel"]) {
      expect(await commandOutcome(admin, stack), stack).toBe("disabled");
    }
    expect(await commandOutcome(admin, "job")).toBe("ran\n");
  });

  test("when an admin rolls back to them, and an operator's rollback is its own act", async () => {
    const { admin, operator } = await operated();
    const later = { ...command, "1/a.txcl": "EMIT .a = 1" };
    await apply(operator, { job: command });
    await apply(admin, { job: later });
    for (const [client, version, outcome] of [
      [admin, 1, "disabled"],
      [admin, 3, "disabled"],
      [operator, 2, "disabled"],
      [admin, 2, "ran\n"],
    ]) {
      await client.call("stack/rollback", { name: "job", version });
      expect(await commandOutcome(admin, "job"), `version ${version}`).toBe(outcome);
    }
  });

  test("to the end of a run, though an admin applies that stack meanwhile", async () => {
    const open = await startNode({ allowLocalWorkspace: true, allowEgress: "127.0.0.1/32" });
    const { admin, operator } = await operated(undefined, open);
    const service = await startService({ held: true });
    await apply(operator, { job: { ...calling(service.url), ...command } });
    const outcome = commandOutcome(admin, "job");
    await service.called();
    await apply(admin, { job: calling(service.url) });
    service.release();
    expect(await outcome).toBe("disabled");
  });

  test("in _grant", async () => {
    const { admin, operator } = await operated();
    const service = await startService();
    await setUpRelease(admin);
    await apply(operator, { _grant: calling(service.url) });
    await fails(admin.open((await mintToken(admin)).token, ["github"]), "refused");
    expect(service.calls).toEqual([]);
  });

  test("when _sys/boot jumps to them, and they jump back", async () => {
    const { token } = await node.client.call("token/create", { role: "operator" });
    await apply(node.clientFor({ token }), { site: { "1/back.txcl": 'EMIT @goto = "_sys/boot/9"' } });
    const boot = { "0/go.txcl": 'EMIT @goto = "site/0"', "9/pass.txcl": "EMIT @web.res.status = 204" };
    await apply(node.client, { "_sys/boot": boot });
    expect((await fetch(node.webUrl)).status).toBe(500);
  });
});

describe("egress", () => {
  test("an operator's rule dials no loopback address, however it is written, though an admin's has just done so", async () => {
    const { admin, operator } = await operated();
    const service = await startService();
    await apply(admin, { trusted: calling(service.url) });
    await dispatch(admin, "trusted");
    for (const host of ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"]) {
      await apply(operator, { job: calling(service.url.replace("127.0.0.1", host)) });
      const { error } = (await dispatch(operator, "job")).answer;
      expect(error, host).toEqual({ code: "txco_http_egress", message: expect.stringContaining("--allow-egress") });
    }
    expect(service.calls).toHaveLength(1);
  });

  test("nor does an operator's issuer, until an admin applies the file", async () => {
    const own = await startIssuer();
    const { admin, operator, tenantFile, signIn } = await operated();
    const stacks = tenantStack({ ...tenantFile, issuers: { ci: { ...tenantFile.issuers.ci, url: own.url } } });
    await apply(operator, stacks);
    const { rid } = await fails(signIn(own.sign(githubJob)), "txco_signin_unauthorized");
    expect((await admin.call("audit/explain", { rid })).items[0].summary).toContain("--allow-egress");
    expect(own.requests).toEqual([]);
    await apply(admin, stacks);
    await signIn(own.sign(githubJob));
  });

  test("serve --allow-egress lets both through", async () => {
    const server = await startProcess({ flags: ["--allow-egress", "127.0.0.1/32", "--allow-egress", "fd00::/8"] });
    const { operator, tenantFile, signIn } = await operated(undefined, server);
    const service = await startService({ answer: () => ({ ok: true }) });
    const job = calling(service.url.replace("127.0.0.1", "localhost"));
    await apply(operator, { job, ...tenantStack({ ...tenantFile, roles: {} }) });
    expect((await dispatch(operator, "job")).answer).toEqual({ ok: true });
    await signIn(issuer.sign(githubJob));
  });
});

test("an auditor of _system reads that ledger, and nothing else", async () => {
  const system = node.clientFor({ tenant: "_system" });
  await fails(system.call("token/create", { role: "operator" }), "txco_token_no_tenant", "only an auditor");
  const { token } = await system.call("token/create", { role: "auditor" });
  const auditor = node.clientFor({ tenant: "_system", token });
  expect(JSON.stringify(await auditor.call("audit/trace", {}))).toContain("CredentialIssued");
  expect(await auditor.call("ledger/verify", {})).toMatchObject({ ok: true });
  expect(withStatus(await answers("_system", token), 403)).toEqual(
    expect.arrayContaining(["token/create", "token/revoke", "tenant/create", "ledger/backup", "ledger/rotate-keys"]),
  );
  expect(new Set((await answers("default", token)).values())).toEqual(new Set([401]));
});
