import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { setSecret } from "../support/release.js";
import { releaseTenant } from "../support/rule-ops.js";

const leaks = new LeakScanner();
const key = `${leaks.plant("CRM_KEY")}/+`;
const bearer = 'secrets.headers.Authorization.secret = "CRM_KEY", secrets.headers.Authorization.format = "Bearer {}"';

let handle;
let calls;
let url;
let node;
let tenant;
const server = createServer(async (request, response) => {
  const call = { method: request.method, url: request.url, headers: request.headers, body: await text(request) };
  calls.push(call);
  handle(response, call);
});
beforeAll(async () => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  url = `http://127.0.0.1:${server.address().port}`;
  node = await startNode();
  tenant = await releaseTenant(node);
  await setSecret(tenant.client, "CRM_KEY", key);
  await setSecret(tenant.client, "TWO_LINES", "one\r\nX-Two: two");
});
afterAll(() => server.close().closeAllConnections());

/** Runs one call with these clauses, against a service that answers as `handler` does. */
function call(clauses, handler, { input, address = `${url}/lookup?a=1` } = {}) {
  calls = [];
  handle = handler;
  return tenant.run(`EXEC "${address}" ${clauses}`, { input });
}

const answering =
  (body, status = 200, headers = {}) =>
  (response) =>
    response.writeHead(status, headers).end(body);

test("a call POSTs the input as JSON, and merges the JSON answer", async () => {
  const envelope = await call("SET .b = 2", answering('\ufeff{"a":{"y":2}}\r\n'), { input: { a: { x: "é" } } });
  expect(calls).toMatchObject([
    { method: "POST", url: "/lookup?a=1", headers: { "content-type": "application/json" } },
  ]);
  expect(JSON.parse(calls[0].body)).toEqual({ a: { x: "é" }, b: 2, _txc: envelope._txc });
  expect(envelope.a).toEqual({ x: "é", y: 2 });
});

test("a SELECT keeps the rest of the envelope, @ fields included, from the service", async () => {
  await call("SELECT @src, .a", answering(""), { input: { a: 1, b: 2 } });
  expect(JSON.parse(calls[0].body)).toEqual({ _txc: { src: "dispatch" }, a: 1 });
  await call("SELECT .a", answering(""), { input: { a: 1, b: 2 } });
  expect(JSON.parse(calls[0].body)).toEqual({ a: 1 });
});

test("into takes any JSON, and a GET has no body", async () => {
  const envelope = await call('WITH method = "get", into = "_crm", redact = "a", omit = "b"', answering("[1]"));
  expect([calls[0].method, calls[0].body, envelope._crm]).toEqual(["GET", "", [1]]);
});

test.each(["", 'WITH into = "@grant"', 'WITH into = "_txc"'])("an answer sets no @ field (%s)", async (clauses) => {
  const facts = { src: "grant", halt: true, goto: "other/1", res: { allow: true } };
  const envelope = await call(clauses, answering(JSON.stringify({ ...facts, _txc: facts })));
  expect(envelope._txc).toEqual({ src: "dispatch", rid: expect.any(String) });
});

test("secrets.headers sends a secret only once its use is recorded", async () => {
  let recorded;
  await call(
    `WITH ${bearer}, secrets.headers.X-Other.secret = "NO", secrets.headers.X-Other.optional = true`,
    async (response) => {
      recorded = await tenant.data("SecretUsed");
      response.end();
    },
  );
  expect(calls[0].headers.authorization).toBe(`Bearer ${key}`);
  expect(calls[0].headers).not.toHaveProperty("x-other");
  expect(recorded).toEqual([{ scope: "tenant", name: "CRM_KEY", version: 1, use: "header", target: url }]);
});

test.each([200, 401])("an answer with status %i is scrubbed of the secrets sent", async (status) => {
  const envelope = await call(`WITH ${bearer}`, (response, { headers: { authorization } }) => {
    const escaped = [...authorization].map((letter) => `\\u00${letter.charCodeAt(0).toString(16)}`).join("");
    const forms = JSON.stringify([{ [authorization]: 1 }, btoa(authorization), encodeURIComponent(authorization)]);
    response.writeHead(status).end(`{"escaped": "${escaped}", "forms": ${forms}}`);
  });
  expect((envelope.error?.answer ?? envelope).escaped).toBe("Bearer [REDACTED]");
  expect(leaks.findIn("the envelope", envelope)).toEqual([]);
  expect([...leaks.findIn("the ledger", await tenant.events()), ...leaks.findInFolder(node.data)]).toEqual([]);
});

test("a secret that comes back as a number is scrubbed, among many values that are not", async () => {
  await setSecret(tenant.client, "PIN", "90210777");
  const ids = [...Array(300).keys()];
  const answer = answering(JSON.stringify({ before: ids, pin: 90210777, ok: true }));
  const { _crm } = await call('WITH secrets.headers.X-Pin.secret = "PIN", into = "_crm"', answer);
  expect(_crm).toEqual({ before: ids, pin: "[REDACTED]", ok: true });
});

test("a redirect is not followed", async () => {
  const { error } = await call(`WITH ${bearer}`, answering("", 307, { location: `${url}/moved` }));
  expect(error).toMatchObject({ code: "txco_http_status", status: 307 });
  expect(calls).toHaveLength(1);
});

test.each([
  ["an error status", "status", answering('{"ok":true}', 500)],
  ["an answer that is not JSON", "bad_answer", answering("<html>")],
  ["a deeply nested answer", "bad_answer", answering(`${"[".repeat(100_000)}${"]".repeat(100_000)}`)],
  ["an answer over 1 MiB", "too_large", (response) => response.write(" ".repeat(1024 * 1024 + 1))],
  ["a broken connection", "transport", (response) => response.destroy()],
])("%s is data at into.error, and names no path", async (_fault, code, handler) => {
  const { _crm } = await call('WITH into = "_crm", timeout = "1m"', handler);
  expect(_crm).toEqual({ error: expect.objectContaining({ code: `txco_http_${code}` }) });
  expect(_crm.error.message).not.toContain("lookup");
});

test.each([
  ["50", () => {}],
  ['"100ms"', (response) => response.write("{")],
])("timeout = %s bounds the whole answer", async (timeout, handler) => {
  expect((await call(`WITH timeout = ${timeout}`, handler)).error.code).toBe("txco_http_timeout");
});

test.each([
  ['secrets.body.key.secret = "CRM_KEY"', "invalid_arg", "unknown parameter: body"],
  ['mode = "async"', "invalid_arg", "unknown parameter: mode"],
  ['method = "CONNECT"', "invalid_arg", "method:"],
  ['secrets.headers.Host.secret = "CRM_KEY"', "invalid_arg", "a header that the connection sets"],
  ['secrets.headers.X-Key.secret = "TWO_LINES"', "invalid_arg", "X-Key holds a line ending"],
  [`${bearer}, secrets.headers.X-Key.secret = "NO"`, "secret_not_found", "txco secrets set NO"],
])("WITH %s sends and records nothing", async (options, code, message) => {
  const before = await tenant.data("SecretUsed");
  const { error } = await call(`WITH ${options}`, answering("{}"));
  expect(error).toEqual({ code: `txco_http_${code}`, message: expect.stringContaining(message) });
  expect([calls, await tenant.data("SecretUsed")]).toEqual([[], before]);
});

test("an address with a password is refused, and not repeated", async () => {
  const { error } = await call("", answering("{}"), { address: url.replace("//", "//user:hunter2@") });
  expect([error.code, calls]).toEqual(["txco_http_invalid_arg", []]);
  expect(error.message).not.toContain("hunter2");
});

test("a failed call in _grant refuses", async () => {
  [calls, handle] = [[], answering("{}", 503)];
  const ruled = await releaseTenant(node, { stacks: { _grant: { "1/a.txcl": `EXEC "${url}"` } } });
  const token = await ruled.client.handOver(await ruled.mint(), { stack: "release" });
  const headers = { "content-type": "application/json", "txco-run-grant": token };
  const answer = await fetch(`${node.url}/v1/open`, { method: "POST", headers, body: '{"sandboxes":["github"]}' });
  expect(answer.status).toBe(403);
  expect(await ruled.data("SandboxRefused")).toMatchObject([{ reason: "rule_error" }]);
});
