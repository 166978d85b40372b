import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request as httpRequest } from "node:http";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";
import { describe, expect, onTestFinished, test } from "vitest";
import { Masker } from "../../src/masking/index.js";
import { listOrigins, sendThroughChassis } from "../../src/proxy/chassis-link.js";
import { startGateway } from "../../src/proxy/gateway.js";
import { startNode } from "../support/chassis.js";
import { listening, startOrigin, startPlainOrigin } from "../support/origin.js";
import { lacks } from "../support/scratch.js";
import { key, keyed, networkTenant } from "./support.js";

describe.skipIf(lacks("openssl"))("the gateway", async () => {
  const node = await startNode();
  const ok = (_request, response) => response.end("ok");
  const [api, other, undeclared] = [await startOrigin(ok), await startOrigin(ok), await startPlainOrigin(ok)];
  const echo = `127.0.0.1:${await listening(createServer({ allowHalfOpen: true }, (socket) => socket.on("error", () => {}).pipe(socket)))}`;
  const network = {
    [api.origin]: keyed(api, { base_url: "API_URL" }),
    [other.origin]: keyed(other),
    [`https://${echo}`]: {},
  };
  const tenant = await networkTenant(node, { api: network });
  const [apiHost, otherHost] = [api, other].map(({ origin }) => new URL(origin).host);

  async function setUp({ isolated = false } = {}) {
    for (const { seen } of [api, other, undeclared]) seen.length = 0;
    const { token, grant } = await tenant.work();
    const endpoint = { url: node.url };
    const hasEnded = () =>
      listOrigins(endpoint, token).then(
        () => false,
        () => true,
      );
    const gateway = await startGateway({
      origins: await listOrigins(endpoint, token),
      send: (request) => sendThroughChassis(endpoint, token, request),
      masker: new Masker(),
      inherited: {},
      ...(isolated && { advertisedPort: 3128, confinedUntil: hasEnded }),
    });
    onTestFinished(gateway.close);
    const { variables, socketPath } = gateway;
    const proxy = new URL(variables.HTTPS_PROXY);
    const dial = () => connect(socketPath ? { path: socketPath } : { host: "127.0.0.1", port: Number(proxy.port) });
    const login = { "proxy-authorization": `Basic ${btoa(`${proxy.username}:${proxy.password}`)}` };

    async function get(path, headers, socket = dial()) {
      const [response] = await once(httpRequest({ path, headers, createConnection: () => socket }).end(), "response");
      await text(response);
      return response.statusCode;
    }
    async function tunnel(path, headers = login) {
      const [response, socket] = await once(
        httpRequest({ method: "CONNECT", path, headers, createConnection: dial }).end(),
        "connect",
      );
      return { status: response.statusCode, headers: response.headers, socket: socket.on("error", () => {}) };
    }
    async function inTunnel(path, headers, servername = "localhost") {
      const { socket } = await tunnel(apiHost);
      const ca = readFileSync(variables.NODE_EXTRA_CA_CERTS);
      return get(path, headers, connectTls({ socket, ca, servername, checkServerIdentity: () => undefined }));
    }
    return { grant, variables, login, get, tunnel, inTunnel };
  }

  test("takes a request in a tunnel, in absolute form or by base URL alike", async () => {
    const { variables, login, get, inTunnel } = await setUp();
    const base = new URL(variables.API_URL);
    const statuses = [
      await inTunnel("/a", { host: apiHost }),
      await get(`${api.origin}/b`, { ...login, host: apiHost }),
      await get(`${base.pathname}/c`, { host: otherHost }),
      await get(`${base.href}?d`, { ...login, host: base.host }),
    ];
    expect(statuses).toEqual([200, 200, 200, 200]);
    const sent = { host: apiHost, authorization: `Bearer ${key}` };
    expect(api.seen).toMatchObject(["/a", "/b", "/c", "/?d"].map((url) => ({ url, headers: sent })));
    expect(JSON.stringify(api.seen)).not.toMatch(new RegExp(`proxy-|txco-|${base.pathname.split("/")[1]}`));
    expect(await get(`${api.origin}/a/%2e%2e/b`, { ...login, host: apiHost })).toBe(403);
  });

  test("refuses a Host, a server name or an address that disagrees with the tunnel", async () => {
    const { login, get, inTunnel } = await setUp();
    const statuses = [
      await inTunnel("/", { host: otherHost }),
      await inTunnel("/", { host: `${otherHost}@${apiHost}` }),
      await inTunnel("/", { host: apiHost }, "other.test"),
      await inTunnel(`${other.origin}/`, { host: apiHost }),
      await get(`${api.origin}/`, { ...login, host: otherHost }),
    ];
    expect([statuses, api.seen, other.seen]).toEqual([Array(5).fill(421), [], []]);
  });

  test("serves nobody who lacks its key", async () => {
    const { variables, get, tunnel } = await setUp();
    expect(await tunnel(apiHost, {})).toMatchObject({
      status: 407,
      headers: { "proxy-authenticate": 'Basic realm="txco"' },
    });
    expect((await tunnel(echo, { "proxy-authorization": `Basic ${btoa("txco:guess")}` })).status).toBe(407);
    expect(await get(`${api.origin}/`, { host: apiHost })).toBe(407);
    expect(await get(new URL(variables.API_URL).pathname.replace(/\w+/, "guess"), {})).toBe(403);
    expect(api.seen).toEqual([]);
  });

  test("says that a WebSocket cannot carry a secret", async () => {
    const { inTunnel } = await setUp();
    expect(await inTunnel("/", { host: apiHost, connection: "upgrade", upgrade: "websocket" })).toBe(501);
  });

  test("tunnels any bytes to an origin with no secret, and plain http to an undeclared one", async () => {
    const { login, get, tunnel } = await setUp();
    const { socket } = await tunnel(echo);
    expect(await text(socket.end("\0any bytes"))).toBe("\0any bytes");
    expect(await get(`${undeclared.origin}/a/../b`, { ...login, host: new URL(undeclared.origin).host })).toBe(200);
    expect(undeclared.seen).toMatchObject([{ url: "/a/../b" }]);
  });

  test("for isolated work, refuses undeclared origins on the record, and cuts its tunnels when the grant ends", async () => {
    const { grant, variables, login, get, tunnel, inTunnel } = await setUp({ isolated: true });
    expect(variables.API_URL).toMatch(/^http:\/\/127\.0\.0\.1:3128\//);
    expect(await inTunnel("/", { host: apiHost })).toBe(200);
    const { host } = new URL(undeclared.origin);
    const { status, headers } = await tunnel(host);
    expect([status, await get(`${undeclared.origin}/`, { ...login, host }), undeclared.seen]).toEqual([403, 403, []]);
    expect((await tenant.events("NetworkRefused")).at(-1)).toMatchObject({
      rid: headers["txco-rid"],
      data: { origin: `https://${host}`, reason: "origin_not_named" },
    });

    const { socket } = await tunnel(echo);
    const cut = once(socket.resume(), "close");
    await tenant.call("delegate/revoke", { id: grant.id });
    await cut;
    expect((await tunnel(echo)).status).toBe(403);
  });
});
