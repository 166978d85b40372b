import { existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { exchange } from "../../src/client/transport.js";
import { settingsSchema } from "../../src/runtime/settings.js";
import { serve } from "../../src/server/serve.js";
import { freePorts, startNode, startProcess } from "../support/chassis.js";
import { freeAddresses, start, txco, txcoBin } from "../support/processes.js";
import { mint, mintToken, setUpRelease } from "../support/release.js";
import { lacks, scratch } from "../support/scratch.js";
import { fails, patience, times, typesOf, values } from "../support/tenant.js";

const socket = join(scratch(), "private", "grant.sock");
const node = await startNode({ grant: true, grantSocket: socket });
await setUpRelease(node.client);
const modeOf = (path) => statSync(path).mode & 0o777;
const addressOf = (url) => new URL(url).host;

describe("a first start", () => {
  test("makes a private data folder, with a key, a store, heads, projections and client.json", () => {
    expect(readdirSync(node.data)).toEqual(
      expect.arrayContaining(["client.json", "heads", "ledger.db", "master.key", "projections"]),
    );
    const modes = [".", "master.key", "client.json", "ledger.db"].map((name) => modeOf(join(node.data, name)));
    expect(modes).toEqual([0o700, 0o600, 0o600, 0o600]);
    expect(Object.keys(JSON.parse(readFileSync(join(node.data, "client.json"), "utf8")))).toEqual([
      "url",
      "web_url",
      "token",
    ]);
  });

  test("is not ready until all that comes before client.json is done", async () => {
    const [adminAddr] = await freeAddresses(1);
    const vacated = await startNode({ adminAddr });
    await vacated.stop();
    const statuses = [];
    const look = async () => void statuses.push((await exchange(vacated, "/readyz", { method: "GET" })).status);
    const given = { data: vacated.data, adminAddr, webAddr: ":0", logLevel: "silent" };
    const server = await serve(settingsSchema.parse(given), { beforeReady: look });
    await look();
    await server.close();
    expect(statuses).toEqual([503, 200]);
  });

  test("has the defaults of the flags table, and binds to loopback", () => {
    expect(settingsSchema.parse({})).toMatchObject({
      adminAddr: { host: "127.0.0.1", port: 8081 },
      webAddr: { host: "127.0.0.1", port: 8080 },
      runGrantTtlDefault: 600,
      runGrantTtlMax: 3600,
      runGrantBudgetDefault: 50,
      runGrantBudgetMax: 1000,
      grantDecideTimeout: 5000,
      grantRefusalWindow: 5000,
      grant: false,
      allowLocalWorkspace: false,
    });
  });
});

describe("start-up stops", () => {
  test.each([
    [{ runGrantTtlMax: "86401" }],
    [{ runGrantBudgetMax: "1000001" }],
    [{ runGrantTtlDefault: "3601" }],
    [{ runGrantBudgetDefault: "1001" }],
    [{ runGrantBudgetDefault: "0" }],
    [{ grantDecideTimeout: "0" }],
    [{ grantRefusalWindow: "soon" }],
    [{ adminAddr: "8081" }],
  ])("for the setting %j, and names it", (given) => {
    expect(settingsSchema.safeParse(given).error?.issues[0].path).toEqual(Object.keys(given));
  });

  test("with exit 2 for a bad flag's variable, before anything is made", async () => {
    const data = join(scratch(), "data");
    const { code, stderr } = await txco(["serve", "--data", data, ...freePorts], {
      env: { TXCO_RUN_GRANT_TTL_MAX: "86401" },
    });
    expect([code, stderr, existsSync(data)]).toEqual([2, expect.stringContaining("--run-grant-ttl-max"), false]);
  });

  test("with exit 1 for a listener that cannot bind, and writes no client.json", async () => {
    const data = join(scratch(), "data");
    const { code, stderr } = await txco(["serve", "--data", data, ...freePorts, "--web-addr", addressOf(node.webUrl)]);
    expect([code, stderr, existsSync(join(data, "client.json"))]).toEqual([
      1,
      expect.stringContaining("--web-addr"),
      false,
    ]);
    await expect(startNode({ data, adminAddr: addressOf(node.url) })).rejects.toThrow("--admin-addr");
    await startNode({ data });
  });

  test("for a grant socket that is live, or whose path is over 100 bytes", async () => {
    await expect(startNode({ grant: true, grantSocket: socket })).rejects.toThrow("--grant-socket");
    await expect(startNode({ grant: true, grantSocket: join(scratch(), "s".repeat(100)) })).rejects.toThrow("100");
  });

  test("for a data folder that another node is using", async () => {
    await expect(startNode({ data: node.data })).rejects.toThrow("another txco is using");
  });

  test("for a missing, wrong or damaged master key, and never makes one in its place", async () => {
    const first = await startNode();
    await setUpRelease(first.client);
    await first.stop();
    const [{ data }, key, kept] = [first, join(first.data, "master.key"), join(scratch(), "kept.key")];
    renameSync(key, kept);
    await expect(startNode({ data })).rejects.toThrow(/master key .* is missing/);
    expect(existsSync(key)).toBe(false);
    await expect(startNode({ data, secretMasterKey: join(node.data, "master.key") })).rejects.toThrow(/does not open/);
    writeFileSync(key, "short");
    await expect(startNode({ data })).rejects.toThrow(/damaged/);

    const again = await startNode({ data, secretMasterKey: kept });
    expect((await again.client.open((await mintToken(again.client)).token, ["github"])).size).toBe(1);
  });
});

describe("the grant socket", () => {
  test("is mode 0600 in a 0700 folder, and serves no admin route", async () => {
    expect([modeOf(socket), modeOf(dirname(socket))]).toEqual([0o600, 0o700]);
    await fails(node.clientFor({ socketPath: socket }).call("secret/list", {}), "no_route");
    expect((await exchange({ url: node.url, socketPath: socket }, "/metrics", { method: "GET" })).status).toBe(404);
  });

  test("lets `txco sandbox` become a program that holds the values and none of the grant's variables", async () => {
    const { grant, token } = await mintToken(node.client, { budget: 1 });
    const env = { TXCO_RUN: grant.run, TXCO_RUN_GRANT: token, TXCO_GRANT_SOCK: socket, TXCO_BIN: txcoBin };
    const sandbox = (...argv) => txco(["sandbox", "github", "--", ...argv], { env });
    expect((await sandbox("no-such-program")).code).toBe(127);
    expect(await sandbox("sh", "-c", 'echo "$GH_TOKEN"; env | grep TXCO_; exit 3')).toMatchObject({
      code: 3,
      stdout: `${values.GITHUB_PAT}\n`,
    });
    expect((await node.events()).at(-1)).toMatchObject({ type: "SandboxOpened", data: { via: "launcher" } });
    expect(await sandbox("true")).toMatchObject({
      code: 77,
      stderr: expect.stringMatching(/^txco sandbox: github: refused\n/),
    });
  });
});

describe("the admin listener", () => {
  const get = (path) => fetch(node.url + path);

  test("answers health, readiness and metrics with no credential, and names no tenant in them", async () => {
    expect([(await get("/healthz")).status, (await get("/readyz")).status]).toEqual([200, 200]);
    const metrics = await (await get("/metrics")).text();
    expect(metrics).toMatch(/^txco_events_total [1-9]/m);
    expect(metrics).not.toMatch(/"default"|service:release|GITHUB_PAT/);
  });

  test("describes every op in OpenAPI, with its params, result and security", async () => {
    const { openapi, paths } = await (await get("/openapi.json")).json();
    expect(openapi).toMatch(/^3\./);
    const routes = Object.keys(node.features.ops).map((name) => `/v1/tenants/{tenant}/ops/${name}`);
    expect(Object.keys(paths)).toEqual(
      expect.arrayContaining([...routes, "/v1/open", "/v1/tenants/{tenant}/runs/{id}/token"]),
    );
    const { requestBody, responses, security } = paths["/v1/tenants/{tenant}/ops/delegate/mint"].post;
    expect(requestBody.content["application/json"].schema.required).toEqual(["principal", "run", "allow"]);
    expect(responses[200].content["application/json"].schema.properties).toHaveProperty("expires_at");
    expect(security).toEqual([{ credential: [] }]);
  });

  test.each([
    ["secret/list", undefined, 200, undefined],
    ["secret/show", '{"name":"GITHUB_PAT"}', 200, undefined],
    ["secret/show", '\uFEFF{"name":"GITHUB_PAT"}\r\n', 200, undefined],
    ["secret/show", '{"name":', 400, "txco_secret_invalid_arg"],
    ["secret/show", "[]", 400, "txco_secret_invalid_arg"],
    ["secret/list?stack=..", "{}", 400, "txco_secret_invalid_arg"],
    ["secret/reveal", "{}", 404, "no_route"],
  ])("answers %s with the body %j as %i, whatever its content type", async (op, body, status, code) => {
    const headers = { authorization: `Bearer ${node.token}` };
    const answer = await fetch(`${node.url}/v1/tenants/default/ops/${op}`, { method: "POST", headers, body });
    expect([answer.status, (await answer.json()).error?.code]).toEqual([status, code]);
  });
});

describe.skipIf(lacks("openssl"))("TLS", () => {
  async function certificate() {
    const folder = scratch();
    const request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
    await start("openssl", [...request.split(" "), "-keyout", "key.pem", "-out", "cert.pem"], { cwd: folder }).ended;
    return { tlsCert: join(folder, "cert.pem"), tlsKey: join(folder, "key.pem") };
  }

  test("covers both listeners, and the CLI trusts a private CA only through TXCO_CA_FILE", async () => {
    const files = await certificate();
    const secure = await startNode(files);
    const ca = readFileSync(files.tlsCert);
    expect([secure.url, secure.webUrl]).toEqual(times(2, () => expect.stringMatching(/^https:/)));
    expect((await exchange({ url: secure.webUrl, ca }, "/", { method: "GET" })).status).toBe(404);
    expect((await secure.cli(["tenant", "list"], { env: { TXCO_CA_FILE: files.tlsCert } })).code).toBe(0);
    expect(await secure.cli(["tenant", "list"])).toMatchObject({
      code: 69,
      stderr: expect.stringContaining("TXCO_CA_FILE"),
    });
  });

  test("a certificate with no key, another's key, or no content stops start-up and names the flags", async () => {
    const [{ tlsCert }, { tlsKey }] = [await certificate(), await certificate()];
    const empty = join(scratch({ "empty.pem": "" }), "empty.pem");
    for (const files of [{ tlsCert }, { tlsCert, tlsKey }, { tlsCert: empty, tlsKey }]) {
      await expect(startNode(files)).rejects.toThrow("--tls-cert and --tls-key");
    }
  });
});

test("clean shutdown: SIGTERM under load answers what it charged, exits 0, and the next start carries on", async () => {
  const grantSocket = join(scratch(), "own", "grant.sock");
  const env = { TXCO_GRANT: "true", TXCO_GRANT_SOCKET: grantSocket, TXCO_RUN_GRANT_BUDGET_MAX: "5" };
  const server = await startProcess({ env, flags: ["--run-grant-budget-max", "100000"] });
  await setUpRelease(server.client);
  const { grant, token } = await mintToken(server.client, { budget: 100_000 });
  let received = 0;
  const openUntilGone = () => server.client.open(token, ["github"]).then(() => openUntilGone(received++), String);
  const load = Promise.all(times(16, openUntilGone));
  await expect.poll(() => received, patience).toBeGreaterThan(50);
  expect(existsSync(grantSocket)).toBe(true);
  const { code, stderr } = await server.stop();
  await load;
  expect([code, existsSync(grantSocket)]).toEqual([0, false]);
  expect(
    stderr
      .trim()
      .split("\n")
      .filter((line) => JSON.parse(line).level >= 50),
  ).toEqual([]);

  const again = await startNode({ data: server.data });
  expect(again.token).toBe(server.token);
  expect(typesOf(await again.events("_system")).slice(-2)).toEqual(["NodeStopped", "NodeStarted"]);
  expect((await again.client.call("delegate/get", { id: grant.id }, { stack: "release" })).spent.calls).toBe(received);
  expect((await mint(again.client, { run: grant.run })).generation).toBe(2);
});
