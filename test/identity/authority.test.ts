import { EventEmitter, once } from "node:events";
import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { manualClock, startNode, startProcess } from "../support/chassis.js";
import { principal, setSecret, setUpRelease, stack } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { startService } from "../support/stack-runs.js";
import { fails, newTenant, patience, sandboxFiles, times, typesOf, values } from "../support/tenant.js";

const clock = manualClock();
const node = await startNode({ clock, grant: true, allowLocalWorkspace: true });
const runnerTerms = { role: "runner", stack, principal, allow: ["github"] };
const mintAs = ({ client }, params) =>
  client.call("delegate/mint", { principal, run: "job", allow: ["github"], ...params });

/** Sends all of a call but its last byte, and answers a function that sends that and gives the status. */
async function begin(token, path, params) {
  const body = JSON.stringify(params);
  const headers = { authorization: `Bearer ${token}`, "content-length": body.length, expect: "100-continue" };
  const call = request(`${node.url}/v1/tenants/${path}`, { method: "POST", headers });
  const answered = once(call, "response");
  await once(call, "continue");
  call.write(body.slice(0, -1));
  // A whole call on another connection gives this one's credential time to be looked up.
  await node.client.call("tenant/list", {});
  return async () => {
    call.end(body.slice(-1));
    return (await answered)[0].resume().statusCode;
  };
}

describe("a command is authorized when it is decided", () => {
  test.each([
    ["token/create", { role: "admin" }],
    ["secret/generate", { name: "LATE" }],
    ["tenant/create", { name: "late" }],
    ["secret/list", {}],
    ["console/link", {}],
  ])("an admin who is revoked while sending %s gets 401", async (op, params) => {
    const tenant = await newTenant(node);
    const admin = await tenant.credential({ role: "admin" });
    const finish = await begin(admin.token, `${tenant.name}/ops/${op}`, params);
    await tenant.client.call("token/revoke", { id: admin.id });
    const before = (await node.events("_system")).length;
    expect(await tenant.appendedBy(async () => expect(await finish()).toBe(401))).toEqual([]);
    expect(typesOf(await node.events("_system", before))).toEqual(["CredentialRefused"]);
  });

  test("an auditor who expires while sending a read gets 401", async () => {
    const tenant = await newTenant(node);
    const auditor = await tenant.credential({ role: "auditor", ttl: 8 });
    const finish = await begin(auditor.token, `${tenant.name}/ops/secret/list`, {});
    clock.advance(8000);
    expect(await finish()).toBe(401);
  });

  test("an admin is not judged by a `_system` that is half rebuilt", async () => {
    const tenant = await newTenant(node);
    const { id } = await tenant.credential({ role: "admin" });
    const { tenants, storage } = node.chassis;
    const [{ ledger }, system] = [await tenants.get(tenant.name), await tenants.system()];
    const read = storage.store.read.bind(storage.store);
    const gate = new EventEmitter();
    const held = vi.spyOn(storage.store, "read").mockImplementation(async (name, ...range) => {
      if (name === "_system" && system.ledger.size === 0 && gate.emit("reached")) await once(gate, "open");
      return read(name, ...range);
    });
    const rebuilt = system.ledger.rebuild();
    await once(gate, "reached");
    const admitted = ledger.admit({ actor: { kind: "admin", id }, rid: "rid_inflight" });
    const both = Promise.all([admitted, rebuilt]);
    await ledger.sync();
    gate.emit("open");
    await both.finally(() => held.mockRestore());
    expect(await tenant.events("CredentialRefused")).toEqual([]);
  });

  test.each(["stack", "admin"])("a run stops at its next op once the %s who dispatched it is revoked", async (role) => {
    const service = await startService({ held: true });
    const files = {
      "1/wait.txcl": `EXEC "${service.url}"`,
      "2/mint.txcl": `EXEC "txco://delegate/mint" WITH principal = "${principal}", run = "late", allow = "github"`,
    };
    const tenant = await newTenant(node, { files });
    const { id, client } = await tenant.credential(role === "stack" ? { role, stack } : { role });
    const dispatched = fails(client.call("stack/dispatch", { stack }), "txco_stack_unauthorized");
    await service.called();
    await tenant.client.call("token/revoke", { id });
    service.release();
    await dispatched;
    expect(await tenant.events("RunGrantMinted")).toEqual([]);
    expect((await tenant.events("StackRunEnded"))[0].data.outcome).toBe("stopped");
  });
});

describe("hand-over and renewal need the grant's own app stack", () => {
  const canary = `${stack}/canary`;

  test("a slot's credential gets neither for the stack above, and may still end its grant", async () => {
    const tenant = await newTenant(node);
    const { id } = await tenant.mint();
    const { client } = await tenant.credential({ role: "stack", stack: canary });
    await fails(client.handOver(id), "txco_delegate_not_owner", `opens the secrets of ${stack}`);
    await fails(client.call("delegate/renew", { id }), "txco_delegate_not_owner");
    expect(await client.call("delegate/revoke", { id })).toMatchObject({ revoked: true });
  });

  test("nor does a slot's rule, while a channel shares its stack's", async () => {
    const renew = { "1/renew.txcl": 'EXEC "txco://delegate/renew" WITH id = .id' };
    const tenant = await newTenant(node, { stacks: { [canary]: renew, [`${stack}/_mail`]: renew } });
    const input = { id: (await tenant.mint()).id };
    const dispatch = async (name) => (await tenant.client.call("stack/dispatch", { stack: name, input }))._delegate;
    expect(await dispatch(canary)).toMatchObject({ error: { code: "txco_delegate_not_owner" } });
    expect(await dispatch(`${stack}/_mail`)).toMatchObject({ generation: 2 });
  });
});

describe("a token ends with the credential that fetched it", () => {
  async function lent(terms) {
    const tenant = await newTenant(node);
    const { grant, token: own } = await tenant.mintToken();
    const fetcher = await tenant.credential(terms);
    const token = await fetcher.client.handOver(grant.id, { stack });
    expect(await tenant.open(token)).toEqual({ GH_TOKEN: values.GITHUB_PAT });
    return { tenant, grant, own, fetcher, token };
  }

  test("when that is revoked, and the grant's other tokens go on", async () => {
    const { tenant, own, fetcher, token } = await lent({ role: "stack", stack });
    await tenant.client.call("token/revoke", { id: fetcher.id });
    expect(await tenant.refusal(token)).toBe("credential_ended");
    expect((await tenant.client.present(token, "/v1/cap/any.thing", "{}")).status).toBe(403);
    expect(await tenant.open(own)).toEqual({ GH_TOKEN: values.GITHUB_PAT });

    const [{ position }] = await tenant.events("SandboxRefused");
    const [{ summary }] = (await tenant.client.call("audit/explain", { position })).items;
    expect(summary).toContain(`the credential ${fetcher.id}, which fetched this token, had been revoked`);
  });

  test("when that expires", async () => {
    const { tenant, token } = await lent({ role: "stack", stack, ttl: 8 });
    clock.advance(8000);
    expect(await tenant.refusal(token)).toBe("credential_ended");
  });

  test.each([[{ role: "stack", stack }], [{ role: "admin" }]])(
    "and `delegate revoke --credential` finds the grant: %j",
    async (terms) => {
      const { tenant, grant, fetcher, token } = await lent(terms);
      await tenant.mint();
      const contained = await node.json(["--tenant", tenant.name, "delegate", "revoke", "--credential", fetcher.id]);
      expect(contained.items.map(({ id }) => id)).toEqual([grant.id]);
      expect(await tenant.refusal(token)).toBe("revoked");
    },
  );
});

describe("what a rule obtains in a dispatched run, the dispatching credential has obtained", () => {
  const mintRule = `EXEC "txco://delegate/mint" WITH principal = "${principal}", run = "r", allow = "github", workspace = "w"`;

  test("so `delegate revoke --credential` ends each grant that `exposure` calls live, and no other", async () => {
    const tenant = await newTenant(node, { files: { "1/mint.txcl": mintRule } });
    const { id: credential, client } = await tenant.credential({ role: "stack", stack });
    const { _delegate: minted } = await client.call("stack/dispatch", {});
    await tenant.mint();
    const { live_run_grants } = await tenant.client.call("audit/exposure", { credential });
    expect(live_run_grants.map(({ grant }) => grant)).toEqual([minted.id]);
    expect((await tenant.client.call("delegate/contain", { credential })).items).toMatchObject([{ id: minted.id }]);
  });

  test("so a command that is still running opens nothing once that credential is revoked", async () => {
    const go = join(scratch(), "go");
    const command = `until [ -e ${go} ]; do sleep 0.05; done; $TXCO_BIN sandbox github -- true`;
    const exec = `EXEC "workspace://w/exec" WITH grant = ._delegate.id, command = "${command}"`;
    const tenant = await newTenant(node, { files: { "1/mint.txcl": mintRule, "2/exec.txcl": exec } });
    const { id, client } = await tenant.credential({ role: "stack", stack });
    const dispatched = client.call("stack/dispatch", {});
    await vi.waitFor(async () => expect(await tenant.events("CommandStarted")).toHaveLength(1), patience);
    await tenant.client.call("token/revoke", { id });
    writeFileSync(go, "");
    await dispatched;
    expect(await tenant.events("SandboxOpened")).toEqual([]);
    expect(await tenant.events("SandboxRefused")).toMatchObject([{ data: { reason: "credential_ended" } }]);
    expect(await tenant.client.call("audit/replay", {})).toMatchObject({ mismatched: 0, unverifiable: 0 });
  });
});

describe("a grant expires with the credential that minted it", () => {
  test.each([[runnerTerms], [{ role: "stack", stack }]])("%j, in a renewal too", async (terms) => {
    const tenant = await newTenant(node);
    const minter = await tenant.credential({ ...terms, ttl: 8 });
    const first = await mintAs(minter, { ttl: 3600 });
    clock.advance(4000);
    const renewed = await minter.client.call("delegate/renew", { id: first.id });
    expect([first, renewed].map(({ expires_at }) => Date.parse(expires_at) - clock())).toEqual([4000, 4000]);
    const token = await minter.client.handOver(renewed.id);
    clock.advance(4000);
    expect(await tenant.refusal(token)).toBe("expired");
  });
});

test("nobody can use a run's name up", async () => {
  const tenant = await newTenant(node);
  const runner = await tenant.credential(runnerTerms);
  const ceiling = 2 ** 52;
  await fails(
    mintAs(runner, { generation: Number.MAX_SAFE_INTEGER }),
    "txco_delegate_invalid_arg",
    `at most ${ceiling}`,
  );
  await mintAs(runner, { generation: ceiling });
  await fails(mintAs(runner, { generation: ceiling + 2 }), "txco_delegate_invalid_arg");
  await mintAs(runner, { generation: ceiling + 1 });
  expect(await tenant.mint({ run: "job" })).toMatchObject({ generation: ceiling + 2 });
});

describe("a stack whose own secret is revoked does not get the tenant's", () => {
  async function revoked(flags = [], setup = {}) {
    const tenant = await newTenant(node, setup);
    await setSecret(tenant.client, "GITHUB_PAT", "the stack's own", { stack, pull: "any" });
    const { token } = await tenant.mintToken();
    const revoke = (...more) =>
      node.cli(["--tenant", tenant.name, "secrets", "revoke", "GITHUB_PAT", "--stack", stack, ...more]);
    return { tenant, token, revoke, printed: await revoke(...flags) };
  }

  test("until an admin asks for the fall-back, as the revoke and explain both say how", async () => {
    const { tenant, token, revoke, printed } = await revoked();
    expect(await tenant.refusal(token)).toBe("exists");
    expect(printed.stderr).toContain("--fall-back");
    const [{ position }] = await tenant.events("SandboxRefused");
    const [{ fixes }] = (await tenant.client.call("audit/explain", { position })).items;
    expect(fixes[0].command).toContain(`secrets revoke GITHUB_PAT --stack ${stack} --fall-back`);

    expect(await revoke("--fall-back")).toMatchObject({ code: 0 });
    clock.advance(5000);
    expect(await tenant.open(token)).toEqual({ GH_TOKEN: values.GITHUB_PAT });
  });

  test("unless the revoke itself asks for it", async () => {
    const { tenant, token } = await revoked(["--fall-back"]);
    expect(await tenant.open(token)).toEqual({ GH_TOKEN: values.GITHUB_PAT });
  });

  test("nor do its rules, and storing the tenant's again says so", async () => {
    const service = await startService();
    const files = { "1/call.txcl": `EXEC "${service.url}" WITH secrets.headers.Authorization.secret = "GITHUB_PAT"` };
    const { tenant } = await revoked([], { files });
    expect(await tenant.client.call("stack/dispatch", { stack })).toMatchObject({
      error: { code: "txco_http_secret_not_found" },
    });
    expect(service.calls).toEqual([]);
    expect((await setSecret(tenant.client, "GITHUB_PAT", "the tenant's next")).warnings.join()).toContain(
      `${stack} does not get`,
    );
  });
});

describe("only an admin's backtest is lent evidence", () => {
  const refusing = (pattern) => ({
    _grant: { "1/probe.txcl": `WHEN @grant.input.card =~ /${pattern}/ EMIT @grant.res.allow = false` },
  });

  test("an auditor's rules learn nothing of an input, and the question records which rules they were", async () => {
    const files = { "SANDBOXES/pay.yaml": "capabilities: [pay.send]\n", "CAPS/pay.send.yaml": "" };
    const tenant = await newTenant(node, { files, stacks: refusing("^x") });
    await tenant.call("grant/put", { principal, kind: "capability", name: "pay.send" });
    const { token } = await tenant.mintToken({ allow: ["pay"] });
    await tenant.client.present(token, "/v1/cap/pay.send", JSON.stringify({ input: { card: "4000" } }));

    const auditor = await tenant.credential({ role: "auditor" });
    const backtest = ({ client }, pattern) => client.call("audit/backtest", { stacks: refusing(pattern) });
    for (const pattern of ["^4", "^5"])
      expect(await backtest(auditor, pattern)).toMatchObject({ flipped: 0, unknown: 1 });
    expect(await backtest(tenant, "^4")).toMatchObject({ flipped: 1, unknown: 0 });

    const hashes = (await tenant.events("AuditQueried")).map(
      ({ data }) => data.params.find(({ name }) => name === "rules").value,
    );
    expect(hashes).toEqual([
      expect.stringMatching(/^[0-9a-f]{64}$/),
      expect.not.stringContaining(hashes[0]),
      hashes[0],
    ]);
  });
});

describe("a refused credential is on the record, once for each window", () => {
  const counted = async (status) =>
    Number(
      new RegExp(`txco_refused_calls_total.status="${status}". (\\d+)`).exec(
        await (await fetch(`${node.url}/metrics`)).text(),
      )?.[1],
    );

  test.each([
    ["other_stack", 403, ({ runner }) => runner.client.call("delegate/mint", {}, { stack: "production" })],
    ["role", 403, ({ runner }) => runner.client.call("secret/list", {})],
    ["not_its_own", 403, ({ runner, grant }) => runner.client.handOver(grant.id)],
    ["other_tenant", 401, ({ runner }) => mintAs({ client: node.clientFor({ token: runner.token }) })],
    ["expired", 401, ({ runner }) => mintAs(runner), () => clock.advance(60_000)],
    [
      "revoked",
      401,
      ({ runner }) => mintAs(runner),
      ({ tenant, runner }) => tenant.client.call("token/revoke", { id: runner.id }),
    ],
  ])("%s", async (cause, status, attempt, prepare) => {
    const tenant = await newTenant(node);
    const given = { tenant, grant: await tenant.mint(), runner: await tenant.credential({ ...runnerTerms, ttl: 60 }) };
    await prepare?.(given);
    const before = await counted(status);
    const errors = await Promise.all(times(20, () => attempt(given).catch((error) => error)));
    expect(errors.map((error) => error.status)).toEqual(times(20, () => status));

    clock.advance(5000);
    const refusals = async () =>
      (await tenant.client.call("audit/trace", { credential: given.runner.id, verdict: "refuse" })).items;
    await vi.waitFor(async () => expect(await refusals()).toHaveLength(2), patience);
    const [first, repeated] = await refusals();
    expect([first.data.cause, repeated.data.count, repeated.data.first_rid]).toEqual([cause, 19, first.rid]);
    expect(new Set(errors.map(({ rid }) => rid))).toEqual(new Set([first.rid]));
    expect(await counted(status)).toBe(before + 20);
    const [explained] = (await tenant.client.call("audit/explain", { rid: first.rid })).items;
    expect([explained.reason, explained.outcome.at(-1)]).toEqual([cause, expect.stringContaining("19 more times")]);
  });

  test("at the console's sign-in too", async () => {
    const tenant = await newTenant(node);
    const { id, token } = await tenant.credential({ role: "auditor" });
    await tenant.client.call("token/revoke", { id });
    const before = await counted(401);
    const signIn = { method: "POST", headers: { "txco-console-key": "" }, body: JSON.stringify({ token }) };
    expect((await fetch(`${node.url}/console/${tenant.name}/sign-in`, signIn)).status).toBe(401);
    expect(await tenant.events("CredentialRefused")).toMatchObject([{ data: { credential: id, cause: "revoked" } }]);
    expect(await counted(401)).toBe(before + 1);
  });

  test("a forged one is only counted", async () => {
    const tenant = await newTenant(node);
    const { token } = await tenant.credential(runnerTerms);
    const forged = node.clientFor({ tenant: tenant.name, token: `${token.slice(0, -64)}${"0".repeat(64)}` });
    expect(await tenant.appendedBy(() => fails(mintAs({ client: forged }), "txco_delegate_unauthorized"))).toEqual([]);
  });

  test("the log names it", async () => {
    const server = await startProcess();
    await setUpRelease(server.client, { files: sandboxFiles({}) });
    const { id, token } = await server.client.call("token/create", { ...runnerTerms, ttl: 1 });
    await sleep(1000);
    await fails(mintAs({ client: server.clientFor({ token }) }), "txco_delegate_unauthorized");
    const { stderr } = await server.stop();
    expect(stderr).toContain(`"credential":"${id}","status":401`);
    expect(stderr).not.toContain(token);
  });
});
