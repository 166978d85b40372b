import { once } from "node:events";
import { chmodSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { newAuthority } from "../support/certificates.js";
import { startNode } from "../support/chassis.js";
import { freeAddresses } from "../support/processes.js";
import { lacks, scratch } from "../support/scratch.js";
import { doctor } from "./support.js";

let node;
let skewMs = 0;

beforeAll(async () => {
  node = await startNode({ clock: () => Date.now() + skewMs });
});

const client = (env = {}, args = []) => doctor(args, { TXCO_URL: node.url, TXCO_TOKEN: node.token, ...env });

/** A stand-in for what is not this chassis. Answers its URL. */
async function otherServer(answer) {
  const server = createServer(answer).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("a sound client has no trouble, looks at no data folder, and adds no event", async () => {
  const before = [await node.events(), await node.events("_system")];
  const { troubles, checks, found } = await client();
  expect(troubles.filter((check) => check !== "isolation")).toEqual([]);
  expect(checks.map(({ check }) => check).join(" ")).toBe(
    "address tls clock version readiness ledgers reactors credential isolation",
  );
  expect(found("credential")).toBe("ok: admin in the tenant default, from TXCO_TOKEN");
  expect([await node.events(), await node.events("_system")]).toEqual(before);
});

test("an address that is missing, malformed, closed, or not the admin listener", async () => {
  const at = async (TXCO_URL) => (await client({ TXCO_URL })).found("address");
  expect(await at("")).toMatch(/^fail: no chassis has written .* => start one .* txco login URL/);
  expect(await at("localhost:1")).toMatch(/^fail: TXCO_URL must be like/);
  expect(await at(`http://${(await freeAddresses(1))[0]}`)).toMatch(/^fail: .*ECONNREFUSED.* => nothing listens/);
  for (const url of [node.webUrl, `${node.url}/v1`]) expect(await at(url)).toMatch(/^fail: .* 404.* => give the admin/);
  expect(await at(await otherServer((_, response) => response.writeHead(502).end()))).toMatch(/502.* => a proxy/);
});

test("no token goes to a server that is no chassis, and no password of a URL is printed", async () => {
  const heard = [];
  const url = await otherServer((request, response) => response.end(`${heard.push(request.rawHeaders)}`));
  const { ok, printed } = await client({ TXCO_URL: url.replace("//", "//user:url-password@") });
  expect([ok, heard.length]).toEqual([false, 1]);
  expect(heard.join()).not.toContain(node.token);
  expect(printed).not.toContain("url-password");
});

test("plain HTTP to another machine", async () => {
  // The node answers as its own proxy, so that the name is never looked up.
  const env = { TXCO_URL: "http://chassis.test", http_proxy: node.url, no_proxy: "", NO_PROXY: "" };
  expect((await client(env)).found("tls")).toMatch(/^warn: .*plain HTTP => serve TLS/);
});

describe.skipIf(lacks("openssl"))("TLS", () => {
  test("an unknown authority, another name, the wrong scheme each way, and a certificate near its end", async () => {
    const authority = newAuthority();
    const { cert: tlsCert, key: tlsKey } = authority.issue("localhost");
    const secure = await startNode({ tlsCert, tlsKey });
    const env = { TXCO_URL: secure.url.replace("127.0.0.1", "localhost"), TXCO_TOKEN: secure.token };
    const trusting = (more) => client({ ...env, TXCO_CA_FILE: authority.cert, ...more });

    expect((await trusting()).found("tls")).toMatch(/^ok: the certificate expires at/);
    expect((await client(env)).found("tls")).toMatch(/^fail: .* => set TXCO_CA_FILE/);
    expect((await trusting({ TXCO_URL: secure.url })).found("tls")).toMatch(/^fail: .* => use a name/);
    expect((await trusting({ TXCO_CA_FILE: "/nonexistent" })).found("address")).toMatch(/^fail: TXCO_CA_FILE must/);
    expect((await client({ TXCO_URL: secure.url.replace("https", "http") })).found("address")).toMatch(/write https:/);
    expect((await client({ TXCO_URL: node.url.replace("http", "https") })).found("tls")).toMatch(/write http:/);

    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 23 * 3_600_000 });
    onTestFinished(() => void vi.useRealTimers());
    expect((await trusting()).found("tls")).toMatch(/^warn: the certificate expires .* => .*renewed/);
  });
});

test.each([
  [30_000, /^warn: .* is \d\d s behind/],
  // The doctor takes the request's time off the skew, so a slow one reports a little less.
  [-309_000, /^fail: .* is 30\d s ahead of .* => .*set-ntp/],
])("a chassis whose clock is off by %i ms", async (ms, expected) => {
  skewMs = ms;
  onTestFinished(() => void (skewMs = 0));
  expect((await client()).found("clock")).toMatch(expected);
});

test.each([
  [{ "txco-version": "10.0.0" }, /^warn: .* is 10.0.0 => upgrade this txco/],
  [{}, /^warn: .* too old to tell its version => upgrade the chassis/],
])("a stand-in for a chassis of another version: %j", async (headers, expected) => {
  const TXCO_URL = await otherServer((_, response) => response.writeHead(200, headers).end('{"ok":true}'));
  expect((await client({ TXCO_URL })).found("version")).toMatch(expected);
});

test("a credential that is missing, revoked or another tenant's, and a tenant that is missing or suspended", async () => {
  const credential = async (env, args) => (await client(env, args)).found("credential");
  const missing = await client({ TXCO_TOKEN: "" });
  expect(missing.found("credential")).toMatch(/^fail: you are not signed in here => run `txco login`/);
  expect(missing.found("address")).toMatch(/^ok/);

  await node.client.call("tenant/create", { name: "acme" });
  const [revoked, runner] = [
    await node.client.call("token/create", { role: "auditor" }),
    await node.clientFor({ tenant: "acme" }).call("token/create", { role: "stack", stack: "release" }),
  ];
  await node.client.call("token/revoke", { id: revoked.id });
  for (const { token } of [revoked, runner]) {
    const { found, printed } = await client({ TXCO_TOKEN: token });
    expect(found("credential")).toMatch(/^fail: .*TXCO_TOKEN is revoked.* default => check --tenant/);
    expect(printed).not.toContain(token.slice(-64));
  }
  expect(await credential({}, ["--tenant", "nobody"])).toMatch(/^fail: the tenant nobody does not exist/);
  await node.client.call("tenant/suspend", { name: "acme" });
  expect(await credential({ TXCO_TOKEN: runner.token }, ["--tenant", "acme"])).toMatch(/^fail: .* is suspended/);
  expect((await client({}, ["--tenant", "acme"])).found("tenant")).toMatch(/^fail: .* txco tenant resume acme$/);
});

test("a sign-in that has expired, in a profile that others can read", async () => {
  const login = { url: node.url, tenant: "default", issuer: "sso", credential: "tok_1", token: "txco_old" };
  const profile = JSON.stringify({ logins: [{ ...login, expires_at: "2020-01-01T00:00:00Z" }] });
  const XDG_CONFIG_HOME = scratch({ "txco/profile.json": profile });
  for (const path of ["", "txco", "txco/profile.json"]) chmodSync(join(XDG_CONFIG_HOME, path), 0o755);
  const { found } = await doctor([], { XDG_CONFIG_HOME });
  expect(found("credential")).toMatch(/^fail: your sign-in expired .* => run: txco login/);
  expect(found("permissions")).toMatch(/^fail: .*profile.json => chmod o-rwx/);
});

test("an ID token is not used up", async () => {
  const { found } = await client({ TXCO_TOKEN: "", TXCO_ID_TOKEN: "a.b.c" });
  expect(found("credential")).toMatch(/^skip: .*TXCO_ID_TOKEN.*txco whoami/);
});

test("a client without bubblewrap is only warned", async () => {
  const { ok, found } = await client({ PATH: "/nonexistent" });
  expect([ok, found("isolation")]).toEqual([true, expect.stringMatching(/^warn: isolation cannot start/)]);
});
