import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { proxyFor } from "../../src/client/proxy.js";
import { startNode } from "../support/chassis.js";
import { start, txco } from "../support/processes.js";
import { lacks, scratch } from "../support/scratch.js";

test.each([
  ["https://a.test", { HTTPS_PROXY: "p:1" }, "http://p:1"],
  ["https://a.test", { HTTPS_PROXY: "p:1", https_proxy: "https://q:2" }, "https://q:2"],
  ["https://a.test", { http_proxy: "p:1" }, undefined],
  ["http://a.test", { HTTP_PROXY: "p:1", HTTPS_PROXY: "p:1" }, undefined],
  ["http://a.test", { ALL_PROXY: "p:1" }, "http://p:1"],
  ["http://x.a.test", { ALL_PROXY: "p:1", NO_PROXY: "b.test, A.test" }, undefined],
  ["http://a.test", { ALL_PROXY: "p:1", no_proxy: ".a.test" }, undefined],
  ["http://xa.test", { ALL_PROXY: "p:1", NO_PROXY: "a.test," }, "http://p:1"],
  ["http://a.test", { ALL_PROXY: "p:1", NO_PROXY: "*" }, undefined],
  ["http://192.0.2.9", { ALL_PROXY: "p:1", NO_PROXY: "a.test,192.0.2.0/24" }, undefined],
  ["http://192.0.2.9", { ALL_PROXY: "p:1", NO_PROXY: "192.0.2.0/29,2.9,192.0.2.9/99" }, "http://p:1"],
  ["http://localhost:8081", { ALL_PROXY: "socks5://p:1" }, undefined],
  ["http://[::1]:8081", { ALL_PROXY: "p:1" }, undefined],
])("%s with %j goes through %s", (target, env, proxy) => expect(proxyFor(new URL(target), env)?.origin).toBe(proxy));

describe("with a real proxy", async () => {
  // Every name leads to loopback, so that no lookup leaves this machine.
  const folder = scratch({
    "hosts.cjs": `const dns = require("node:dns"), { lookup } = dns;
      dns.lookup = (_name, ...rest) => lookup("127.0.0.1", ...rest);`,
  });
  const files = { tlsCert: join(folder, "cert.pem"), tlsKey: join(folder, "key.pem") };
  const names = "subjectAltName=DNS:chassis.test,IP:127.0.0.1";
  const making = `req -x509 -newkey ed25519 -nodes -subj /CN=test -addext ${names} -keyout key.pem -out cert.pem`;
  if (lacks("openssl")) return test.skip("needs openssl");
  await start("openssl", making.split(" "), { cwd: folder }).ended;
  const [secure, plain] = [await startNode(files), await startNode()];

  async function startProxy({ scheme = "http", status = 200 } = {}) {
    const seen = [];
    const see = ({ method, url, headers }) => seen.push([method, url, headers["proxy-authorization"]]);
    const keys = { cert: readFileSync(files.tlsCert), key: readFileSync(files.tlsKey) };
    const server = scheme === "http" ? createServer() : createTlsServer(keys);
    server.on("request", (asked, answer) => {
      see(asked);
      const { port, pathname: path } = new URL(asked.url);
      const onward = { host: "127.0.0.1", port, path, method: asked.method, headers: asked.headers };
      asked.pipe(request(onward, (got) => got.pipe(answer.writeHead(got.statusCode, got.headers))));
    });
    server.on("connect", (asked, socket) => {
      see(asked);
      socket.on("error", () => {}).write(`HTTP/1.1 ${status} Status\r\n\r\n`);
      const onward = connect(Number(asked.url.split(":")[1]), "127.0.0.1").on("error", () => {});
      socket.pipe(onward).pipe(socket);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    return { seen, url: `${scheme}://ana:p%40ss@127.0.0.1:${server.address().port}` };
  }

  function list(node, env, host = "chassis.test") {
    const unset = Object.keys(process.env).filter((name) => /_proxy$/i.test(name));
    const place = { TXCO_URL: node.url.replace("127.0.0.1", host), TXCO_TOKEN: node.token };
    const base = { NODE_OPTIONS: `--require ${folder}/hosts.cjs`, SSL_CERT_FILE: files.tlsCert, ...place };
    return txco(["tenant", "list"], {
      env: { ...Object.fromEntries(unset.map((name) => [name, ""])), ...base, ...env },
    });
  }
  const listed = { code: 0, stdout: expect.stringContaining("default") };
  const login = `Basic ${btoa("ana:p@ss")}`;

  test.each(["http", "https"])("HTTPS_PROXY tunnels through an %s proxy, trusting SSL_CERT_FILE", async (scheme) => {
    const { url, seen } = await startProxy({ scheme });
    expect(await list(secure, { HTTPS_PROXY: url })).toMatchObject(listed);
    expect(seen).toEqual([["CONNECT", `chassis.test:${new URL(secure.url).port}`, login]]);
  });

  test("http_proxy is asked for the whole URL", async () => {
    const { url, seen } = await startProxy();
    expect(await list(plain, { http_proxy: url })).toMatchObject(listed);
    expect(seen).toEqual([["POST", expect.stringMatching(/^http:\/\/chassis\.test:\d+\/v1\//), login]]);
  });

  test("loopback, and what NO_PROXY names, are reached directly", async () => {
    const { url, seen } = await startProxy();
    expect(await list(secure, { HTTPS_PROXY: url }, "127.0.0.1")).toMatchObject(listed);
    expect(await list(secure, { HTTPS_PROXY: url, NO_PROXY: "chassis.test" })).toMatchObject(listed);
    expect(seen).toEqual([]);
  });

  test("the chassis's certificate is still checked inside the tunnel", async () => {
    const { url } = await startProxy();
    const refused = (cause) => ({ code: 69, stderr: expect.stringMatching(cause) });
    expect(await list(secure, { HTTPS_PROXY: url }, "other.test")).toMatchObject(refused(/altnames/));
    expect(await list(secure, { HTTPS_PROXY: url, SSL_CERT_FILE: "" })).toMatchObject(refused(/self-signed/));
  });

  test("a proxy that refuses or cannot be used is named, without its password", async () => {
    const { url } = await startProxy({ status: 407 });
    for (const [HTTPS_PROXY, cause] of [
      [url, /the proxy http:\/\/127.0.0.1:\d+ answered 407/],
      [url.replace("http", "socks5"), /HTTPS_PROXY is not an http/],
    ]) {
      const { code, stderr } = await list(secure, { HTTPS_PROXY });
      expect([code, stderr, stderr.includes("ana:")]).toEqual([69, expect.stringMatching(cause), false]);
    }
  });
});
