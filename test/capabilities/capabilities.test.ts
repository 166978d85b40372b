import { beforeAll, describe, expect, test } from "vitest";
import { exchange } from "../../src/client/transport.js";
import { startNode, startProcess } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { mintToken, principal, stack } from "../support/release.js";
import { startService, tenantWith } from "../support/stack-runs.js";

let node;
beforeAll(async () => {
  node = await startNode({ grant: true });
});

const echo = { "CAPS/crm.lookup.yaml": "", "1/a.txcl": "EMIT ._cap.output = @cap" };

async function post(endpoint, name, token, body) {
  const answer = await exchange(endpoint, `/v1/cap/${name}`, { headers: { "txco-run-grant": token }, body });
  return [answer.status, JSON.parse(answer.body)];
}

/** A tenant with these stacks, and a grant that may call `crm.lookup` and `crm.spare`. */
async function caller(stacks, { on = node, ...params } = {}) {
  const sandbox = { "SANDBOXES/crm.yaml": "capabilities: [crm.lookup, crm.spare]" };
  const tenant = await tenantWith(on, { [stack]: sandbox, ...stacks });
  const { client } = tenant;
  await client.call("principal/create", { principal }, { stack });
  for (const name of ["crm.lookup", "crm.spare"]) {
    await client.call("grant/put", { principal, kind: "capability", name }, { stack });
  }
  const { grant, token } = await mintToken(client, { allow: ["crm"], ...params });
  const call = (name = "crm.lookup", input = {}) => post({ url: on.webUrl }, name, token, JSON.stringify({ input }));
  return { ...tenant, grant, token, call };
}

const refusal = (status, code) => [status, { ok: false, error: { code } }];

test("each listener takes a call, charges it once, and gives the stack its facts", async () => {
  const { grant, token, data } = await caller({ crm: echo }, { workspace: "bench" });
  const output = {
    name: "crm.lookup",
    input: { email: "buyer@example.com" },
    run: grant.run,
    generation: 1,
    grant: grant.id,
    principal: { id: principal, kind: "service" },
    stack,
    workspace: "bench",
  };
  const socket = { url: "http://localhost", socketPath: node.features.grantSocket };
  for (const endpoint of [{ url: node.url }, { url: node.webUrl }, socket]) {
    const body = JSON.stringify({ input: output.input });
    expect(await post(endpoint, "crm.lookup", token, body)).toEqual([200, { ok: true, output }]);
  }
  expect((await data("BudgetCharged")).map(({ spent }) => spent)).toEqual([1, 2, 3]);
  expect((await data("CapabilityCalled")).map(({ via }) => via)).toEqual(["http", "http", "launcher"]);
});

test("a refused call runs no stack, and says only its code", async () => {
  const hold = 'WHEN @grant.input.large == true && @grant.verb == "invoke" EMIT @grant.res.hold = true';
  const crm = { ...echo, "CAPS/crm.update.yaml": "", "CAPS/crm.spare.yaml": "" };
  const { client, grant, token, call, events } = await caller({ crm, _grant: { "1/a.txcl": hold } });
  const web = { url: node.webUrl };
  expect(await post(web, "crm.lookup", `${token}x`, "{}")).toEqual(refusal(401, "unauthorized"));
  expect(await post(web, "crm.lookup", undefined, "{}")).toEqual(refusal(401, "unauthorized"));
  expect(await call("crm.update")).toEqual(refusal(403, "denied"));
  expect(await call("crm.spare", { large: true })).toEqual(refusal(409, "held"));
  expect(await call("crm.absent")).toEqual(refusal(404, "no_capability"));
  expect(await call("Not-A-Name")).toEqual(refusal(404, "no_capability"));
  for (const body of ["{", '{"input": []}', '{"email": "x"}']) {
    expect(await post(web, "crm.lookup", token, body)).toMatchObject(refusal(400, "bad_request"));
  }
  await client.call("delegate/revoke", { id: grant.id }, { stack });
  expect(await call()).toEqual(refusal(403, "denied"));
  expect([...(await events("StackRunStarted")), ...(await events("BudgetCharged"))]).toEqual([]);
});

test("a burst of calls stops at the budget, and rules with no ops admit them all", async () => {
  const { call, data } = await caller({ crm: echo, _grant: { "1/a.txcl": "EMIT .seen = true" } }, { budget: 190 });
  const answers = await Promise.all(Array.from({ length: 200 }, () => call()));
  expect(answers.filter(([status]) => status === 200)).toHaveLength(190);
  expect(new Set((await data("CapabilityRefused")).map(({ reason }) => reason))).toEqual(new Set(["budget"]));
});

test("invented names share one refusal window", async () => {
  const { call, events } = await caller({ crm: echo });
  await Promise.all(Array.from({ length: 20 }, (_, index) => call(`made.up${index}`)));
  expect((await events("CapabilityRefused")).length).toBeLessThan(3);
});

test.each([
  [
    "an error, which wins",
    'EMIT ._cap.output = 1, ._cap.error.code = "gone", ._cap.error.message = "left"',
    422,
    "gone",
  ],
  ["an error as text", 'EMIT ._cap.error = "left"', 422, "failed"],
  ["nothing", "EMIT .other = 1", 404, "no_capability"],
  ["a loop", 'EMIT ._cap.output = 1, @goto = "1"', 503, "unavailable"],
])("a stack that answers with %s gives status 200 and a failure", async (_what, rule, status, code) => {
  const { call } = await caller({ crm: { ...echo, "1/a.txcl": rule } });
  expect(await call()).toEqual([200, { ok: false, error: { code, status, message: expect.any(String) } }]);
});

test("a stack past its timeout is cut short", async () => {
  const { url } = await startService({ held: true });
  const crm = { ...echo, "CAPS/crm.lookup.yaml": "timeout: 50", "0/wait.txcl": `EXEC "${url}"` };
  const { call, data } = await caller({ crm });
  expect(await call()).toMatchObject([200, { ok: false, error: { code: "timeout", status: 504 } }]);
  expect(await data("StackRunEnded")).toMatchObject([{ outcome: "timeout" }]);
});

test("a call enters at its entry, and _cap answers what no stack declares", async () => {
  const { call } = await caller({
    crm: {
      "CAPS/crm.lookup.yaml": "entry: 2",
      "1/a.txcl": 'EMIT ._cap.error = "early"',
      "3/b.txcl": "EMIT ._cap.output = @src",
    },
    _cap: { "1/a.txcl": "EMIT ._cap.output = @cap.name" },
  });
  expect([await call(), await call("crm.spare")].map(([, { output }]) => output)).toEqual(["cap", "crm.spare"]);
  expect(await call("crm.absent")).toEqual(refusal(403, "denied"));
});

test("the catalogue is the same for the command and for a rule", async () => {
  const declared = "description: Finds one.\ninput:\n  email: {required: true}\n  region:\n";
  const tenant = await tenantWith(node, {
    crm: { "CAPS/crm.lookup.yaml": declared, "1/a.txcl": 'EXEC "txco://caps/list"' },
  });
  const item = {
    name: "crm.lookup",
    stack: "crm",
    description: "Finds one.",
    input: { email: { required: true }, region: {} },
  };
  expect((await tenant.dispatch("crm"))._caps).toEqual({ count: 1, items: [item] });
  const { stdout } = await node.cli(["--tenant", tenant.name, "caps", "list"]);
  expect(stdout).toMatch(/crm\.lookup +crm +email \[region\] +Finds one\./);
});

test("an agent under txco run calls through its relay", async () => {
  const { name } = await caller({
    crm: { ...echo, "1/a.txcl": "EMIT ._cap.output = @cap.input", "CAPS/crm.update.yaml": "" },
  });
  const script = `"$TXCO_BIN" caps call crm.lookup --input '{"a": 1}' && "$TXCO_BIN" caps call crm.update`;
  const run = ["run", "--stack", stack, "--principal", principal, "--allow", "crm", "--", "sh", "-c", script];
  expect(await node.cli(["--tenant", name, ...run])).toMatchObject({
    code: 1,
    stdout: '{"a":1}\n',
    stderr: expect.stringMatching(/crm\.update: denied.*txco trace rid_/),
  });
});

test("a secret in a call's input, or in a web request, reaches no event, log, file or error", async () => {
  const leaks = new LeakScanner();
  const secret = leaks.plant("the input");
  const on = await startProcess({ flags: ["--log-level", "debug", "--web-stack", "site"] });
  const failing = (path) => ({
    "1/json.txcl": `EMIT .a = &json(${path})`,
    "2/op.txcl": `EXEC "txco://delegate/get" WITH id = ${path}`,
    "3/jump.txcl": `EMIT @goto = &concat(${path}, "/1")`,
  });
  const _grant = {
    "1/a.txcl": "WHEN @grant.input.refuse == true EMIT @grant.res.allow = false, @grant.res.reason = @grant.input.key",
  };
  const { token, call } = await caller(
    { crm: { "CAPS/crm.lookup.yaml": "", ...failing("@cap.input.key") }, _grant },
    { on },
  );
  leaks.watch("the run token", token);
  await on.client.call("stack/apply", { stacks: { site: failing("@web.req.url.query.key.0") } });

  const web = await fetch(`${on.webUrl}/${secret}?key=${secret}`, { headers: { "txco-run-grant": token } });
  const answers = [
    await call("crm.lookup", { key: secret, [secret]: 1 }),
    await call("crm.lookup", { key: secret, refuse: true }),
    await post({ url: on.url }, "crm.lookup", token, `{"input": ${secret}`),
    await post({ url: on.url }, "crm.lookup", token, `{"${secret}": 1}`),
    [web.status, await web.text()],
  ];
  expect(answers.map(([status]) => status)).toEqual([200, 403, 400, 400, 500]);
  const { stderr } = await on.stop();
  expect(stderr).toContain("/v1/cap/:name");
  expect([...leaks.findIn("an answer or the log", [answers, stderr]), ...leaks.findInFolder(on.data)]).toEqual([]);
});

describe("cap:// from a second chassis", () => {
  const worker = {
    "1/call.txcl":
      'EXEC "cap://crm.lookup" WITH input.email = "buyer@example.com", into = "found", timeout = @web.req.url.query.ms.0',
    "2/show.txcl": "EMIT .facts = ._txc",
  };
  async function startChild(parentUrl) {
    const child = await startNode({ parentUrl, webStack: "worker" });
    await child.client.call("stack/apply", { stacks: { worker } });
    return async (token, query = "") =>
      (await fetch(`${child.webUrl}/${query}`, { headers: token ? { "txco-run-grant": token } : {} })).json();
  }
  let work;
  beforeAll(async () => {
    work = await startChild(node.webUrl);
  });

  test("it calls with the request's token, which no rule sees", async () => {
    const { grant, token } = await caller({ crm: echo });
    const envelope = await work(token);
    expect(envelope.found).toMatchObject({ grant: grant.id, input: { email: "buyer@example.com" } });
    expect(JSON.stringify(envelope)).not.toMatch(/v4\.public|txco-run-grant/i);
  });

  test.each([
    ["txco_cap_denied", { crm: echo, _grant: { "1/a.txcl": "EMIT @grant.res.allow = false" } }],
    ["txco_cap_held", { crm: echo, _grant: { "1/a.txcl": "EMIT @grant.res.hold = true" } }],
    ["txco_cap_unknown", {}],
    ["txco_cap_unavailable", { crm: { ...echo, "1/a.txcl": 'EMIT @goto = "1"' } }],
    ["no_such_customer", { crm: { ...echo, "1/a.txcl": 'EMIT ._cap.error.code = "no_such_customer"' } }],
  ])("a failure is data: %s", async (code, stacks) => {
    expect(await work((await caller(stacks)).token)).toMatchObject({ found: {}, cap: { error: { code } } });
  });

  test("a parent that is slow, absent or no chassis, and a run with no token, each have their code", async () => {
    const slow = await startService({ held: true, answer: ({ headers }) => ({ ok: true, output: headers }) });
    const [toSlow, toOther, toNone] = await Promise.all(
      [slow.url, (await startService()).url, undefined].map(startChild),
    );
    const token = "v4.public.stands-in-for-a-token";
    const envelopes = await Promise.all([toSlow(token, "?ms=50"), toOther(token), toNone(token), work(undefined)]);
    const codes = envelopes.map(({ cap }) => cap.error.code.replace("txco_cap_", ""));
    expect(codes).toEqual(["timeout", "transport", "unconfigured", "denied"]);
    slow.release();
    expect((await toSlow(token)).found["txco-run-grant"]).toBe("[REDACTED]");
  });
});
