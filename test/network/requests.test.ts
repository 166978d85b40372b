import { text } from "node:stream/consumers";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { newAuthority } from "../support/certificates.js";
import { manualClock, startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { startOrigin } from "../support/origin.js";
import { principal, setSecret } from "../support/release.js";
import { lacks } from "../support/scratch.js";
import { patience, times, typesOf } from "../support/tenant.js";
import { begin, key, keyed, networkTenant, whole } from "./support.js";

describe.skipIf(lacks("openssl"))("a request through the chassis", async () => {
  const clock = manualClock();
  const node = await startNode({ clock });
  const ok = (_request, response) => response.end("ok");
  let handle = ok;
  const server = await startOrigin((request, response) => handle(request, response));
  const { origin } = server;

  /** A tenant and a grant for the origin, which answers as `answer` does. */
  async function setUp(settings, answer = ok, setup = {}) {
    handle = answer;
    server.seen.length = 0;
    const tenant = await networkTenant(node, { api: { [origin]: keyed(server, settings) } }, setup);
    return { ...tenant, ...(await tenant.work({ budget: 100 })) };
  }

  test("is on the record before it leaves, with its entry and nothing else of it", async () => {
    let recorded;
    const work = await setUp({ allow: ["POST /repos/acme/*"] }, async (request, response) => {
      recorded = typesOf(await work.events()).slice(-3);
      response.writeHead(201, { "x-reply": "café" }).end(await text(request));
    });
    const scanner = new LeakScanner();
    const [path, query, header, body] = ["path", "query", "header", "body"].map((part) => scanner.plant(part));
    scanner.watch("the key", key);
    const headers = { Authorization: "Bearer txco-placeholder", "X-Note": header };
    const answer = await work.send(`POST /repos/acme/${path}?q=${query}`, { headers, body: Buffer.from(body) });

    expect(answer).toMatchObject({ status: 201, text: body });
    expect(server.seen).toMatchObject([
      { url: `/repos/acme/${path}?q=${query}`, headers: { authorization: `Bearer ${key}`, "x-note": header } },
    ]);
    expect(recorded).toEqual(["RequestDecided", "BudgetCharged", "NetworkCalled"]);
    const [called] = await work.events("NetworkCalled");
    expect([called.rid, called.data]).toEqual([
      answer.rid,
      {
        ...{ grant: work.grant.id, via: "http", token_id: expect.any(String), principal, run: work.grant.run },
        ...{ sandbox: "api", scope: "tenant", name: "API_KEY", version: 1 },
        ...{ origin, method: "POST", entry: "POST /repos/acme/*" },
      },
    ]);
    expect(scanner.findIn("the ledger", await work.events())).toEqual([]);
  });

  test("is not sent if it cannot be recorded", async () => {
    const { send, data } = await setUp();
    const append = vi.spyOn(node.chassis.storage.store, "append").mockRejectedValue(new Error("the disk is full"));
    onTestFinished(() => append.mockRestore());
    const sending = send("GET /");
    await vi.waitFor(() => expect(append).toHaveBeenCalled(), patience);
    expect((await sending).status).toBe(503);
    expect([server.seen, await data("NetworkCalled")]).toEqual([[], []]);
  });

  test("is not sent, nor charged, if its secret cannot be read", async () => {
    const { name, send, data, get, grant } = await setUp();
    const { value } = (await data("SecretVersionStored")).at(-1);
    await node.chassis.storage.store.erase(name, "sealed", value.id);
    expect([(await send("GET /")).status, server.seen, (await get(grant)).spent]).toEqual([503, [], { calls: 0 }]);
  });

  test.each([
    [{ header: "X-Api-Key", format: "{}" }, "k$&y-0123456789\r\n", { "x-api-key": "k$&y-0123456789" }],
    [{ basic: "me" }, "pass word", { authorization: `Basic ${btoa("me:pass word")}` }],
  ])("carries the current version as %j says", async (settings, value, headers) => {
    const { client, send } = await setUp(settings);
    await send("GET /");
    await setSecret(client, "API_KEY", value);
    await send("GET /", { headers: { "x-API-key": "the work's own" } });
    expect(server.seen[1].headers).toMatchObject(headers);
  });

  test("fails without quoting a secret that no header can hold", async () => {
    const { client, send } = await setUp();
    await setSecret(client, "API_KEY", "first-line\r\nX-Second: line");
    const answer = await send("GET /");
    expect([answer.status, server.seen]).toEqual([502, []]);
    expect(answer.text).toMatch(/holds a line break/);
    expect(answer.text).not.toContain("first-line");
  });

  test("is refused if its path differs once decoded, and otherwise goes exactly as it came", async () => {
    const { send } = await setUp({ allow: ["GET /acme/*", "ANY /exact"] });
    const tails = [
      "../x",
      "%2e%2e/x",
      ".%2E/x",
      "..%2fx",
      "..;/x",
      "%252e%252e/x",
      "a\\..\\x",
      "a%5c..",
      "a%2Fb",
      "/x",
      "./x",
      "%00",
      "%zz",
      "%c0%ae",
      "a#b",
      "é",
    ];
    const refused = [
      ...tails.map((tail) => `/acme/${tail}`),
      "//other.test/acme/x",
      "/%61cme/x",
      "/acme",
      "/acmex/",
      "/exact/",
      "/EXACT",
      "*",
      "https://other.test/acme/x",
    ];
    for (const path of refused) expect([path, (await send(`GET ${path}`)).status]).toEqual([path, 403]);
    for (const line of ["TRACE /exact", "CONNECT /exact", "HEAD /acme/x"]) expect((await send(line)).status).toBe(403);
    const sent = ["/acme/", "/acme/a%20b/%c3%A9", "/acme/v1..v2/.github", "/acme/100%25", "/exact?next=../..//x"];
    for (const path of sent) await send(`GET ${path}`);
    expect(server.seen.map(({ url }) => url)).toEqual(sent);
  });

  test("may hold encoded slashes where the origin takes them, but no way out", async () => {
    const { send } = await setUp({ allow: ["GET /projects/acme%2Fsite/*"], encoded_slashes: true });
    expect((await send("GET /projects/acme%2Fsite/files/src%2Fa.ts")).status).toBe(200);
    expect((await send("GET /projects/acme%2Fsite/..%2Fother")).status).toBe(403);
  });

  test("cannot name another host, method or path in a header, nor hide a second request in its body", async () => {
    const { send } = await setUp({ allow: ["GET /a"] }, async (request, response) => response.end(await text(request)));
    const second = "DELETE /b HTTP/1.1\r\nHost: localhost\r\n\r\n";
    const rerouting = { "X-HTTP-Method-Override": "DELETE", "X-Original-URL": "/b", "X-Forwarded-Host": "other.test" };
    const headers = {
      Host: "other.test",
      "Content-Length": "0",
      "Transfer-Encoding": "identity",
      "Accept-Encoding": "gzip",
      ...rerouting,
    };
    expect((await send("GET /a", { headers, body: Buffer.from(second) })).text).toBe(second);
    expect(server.seen.map((each) => each.headers)).toEqual([
      {
        ...{ host: new URL(origin).host, connection: "keep-alive", "content-length": `${second.length}` },
        ...{ authorization: `Bearer ${key}`, "accept-encoding": "identity" },
      },
    ]);
  });

  test("follows no redirect, and passes on no cookie and no header in txco's name", async () => {
    const headers = {
      location: `${origin}/next`,
      "set-cookie": "session=1",
      "alt-svc": "h3=:443",
      "txco-rid": "rid_forged",
    };
    const { send } = await setUp({}, (_request, response) => response.writeHead(307, headers).end());
    const answer = await send("GET /");
    expect([answer.status, answer.headers.location, server.seen.length]).toEqual([307, headers.location, 1]);
    expect(JSON.stringify(answer.headers)).not.toMatch(/session=1|h3=|forged/);
  });

  test("goes to no origin whose certificate does not verify, whatever the environment says", async () => {
    vi.stubEnv("NODE_TLS_REJECT_UNAUTHORIZED", "0");
    onTestFinished(() => void vi.unstubAllEnvs());
    const authority = newAuthority();
    const misnamed = await startOrigin(ok, { host: "other.test", authority });
    const network = { [origin]: keyed({}), [`https://localhost:${misnamed.port}`]: keyed(misnamed) };
    const { send } = await (await networkTenant(node, { api: network })).work();
    server.seen.length = 0;
    expect(await Promise.all(Object.keys(network).map((each) => send("GET /", { origin: each })))).toMatchObject([
      { status: 502, text: expect.stringContaining("UNABLE_TO_VERIFY_LEAF_SIGNATURE") },
      { status: 502, text: expect.stringContaining("ERR_TLS_CERT_ALTNAME_INVALID") },
    ]);
    expect([...server.seen, ...misnamed.seen]).toEqual([]);
  });

  test("needs a genuine token and a well-formed head", async () => {
    const { token } = await setUp();
    const status = async (...given) => (await whole(await begin({ url: node.url }, ...given))).status;
    expect(await status("forged", origin, "GET /")).toBe(403);
    expect(await status(token, `${origin}/`, "GET /")).toBe(400);
    expect(await status(token, origin, "GET /", { headers: { "X-A": "1\r\nX-B: 2" } })).toBe(400);
    expect(server.seen).toEqual([]);
  });

  describe("whose answer holds the secret", () => {
    const said = ({ headers }) => `you sent ${headers.authorization}!`;
    const compressed = (coding, compress) => (request, response) =>
      response.writeHead(200, { "content-encoding": coding }).end(compress(said(request)));

    test.each([
      ["its body", (request, response) => response.end(said(request))],
      ["gzip", compressed("gzip", gzipSync)],
      ["deflate", compressed("deflate", deflateSync)],
      ["brotli", compressed("br", brotliCompressSync)],
      [
        "many pieces",
        async (request, response) => {
          for (const char of said(request))
            await new Promise((resolve) => response.write(char, () => setImmediate(resolve)));
          response.end();
        },
      ],
    ])("in %s has it masked, and counts as received", async (_form, answer) => {
      const { send, events } = await setUp({}, answer);
      const { text, headers, rid } = await send("GET /");
      expect([text, headers["content-encoding"]]).toEqual(["you sent Bearer [REDACTED]!", undefined]);
      expect([undefined, `${text.length}`]).toContain(headers["content-length"]);
      expect(await events("SecretEchoed")).toMatchObject([{ rid, data: { name: "API_KEY", version: 1, origin } }]);
    });

    test.each([
      ["capitals", (text) => text.toUpperCase()],
      ["UTF-16", (text) => Buffer.from(text, "utf16le")],
    ])("in %s has it masked and recorded too", async (_form, retold) => {
      const { send, data } = await setUp({}, (request, response) => response.end(retold(said(request))));
      expect((await send("GET /")).text.replaceAll("\0", "")).toMatch(/^you sent bearer \[REDACTED]!$/i);
      expect(await data("SecretEchoed")).toHaveLength(1);
    });

    test("in a header, or in the Basic form however short it is, has it masked too", async () => {
      const { client, send, data } = await setUp({ basic: "me" }, (request, response) =>
        response.writeHead(204, { "x-echo": said(request), "x-pin42": "1" }).end(),
      );
      await setSecret(client, "API_KEY", "pin42");
      const { headers } = await send("GET /");
      expect([headers["x-echo"], headers["x-pin42"]]).toEqual(["you sent Basic [REDACTED]!", undefined]);
      expect(await data("SecretEchoed")).toHaveLength(1);
    });

    test.each([
      { "content-encoding": "zstd" },
      { "content-encoding": "gzip, gzip" },
      { "transfer-encoding": "compress, chunked" },
    ])("under %j is not passed on", async (headers) => {
      const { send } = await setUp({}, (request, response) => response.writeHead(200, headers).end(said(request)));
      expect(await send("GET /")).toMatchObject({ status: 502, text: expect.stringContaining("cannot be masked") });
    });

    test("is not passed on until the echo is on the record", async () => {
      const { send } = await setUp({}, (request, response) => {
        const append = vi.spyOn(node.chassis.storage.store, "append").mockRejectedValue(new Error("the disk is full"));
        onTestFinished(() => append.mockRestore());
        response.end(said(request));
      });
      expect(await send("GET /")).toMatchObject({ status: 502, text: expect.not.stringContaining("you sent") });
    });
  });

  describe("under _grant", () => {
    const ruled = (settings, rule) => setUp(settings, ok, { stacks: { _grant: { "100/rule.txcl": rule } } });

    test("a rule reads the decoded path, and only then is it kept, sealed", async () => {
      const rule = `WHEN @grant.verb == "use" && @grant.http.origin == "${origin}" && @grant.http.method == "DELETE" && @grant.http.path == "/repos/main-line"
        EMIT @grant.res.allow = false`;
      const { send, data, call } = await ruled({}, rule);
      const lines = ["GET /repos/main-line", "DELETE /repos/%6dain-line?x=1", "DELETE /repos/a-topic"];
      const statuses = [];
      for (const line of lines) statuses.push((await send(line)).status);
      expect(statuses).toEqual([200, 403, 200]);
      const decided = await data("RequestDecided");
      expect(decided.map(({ rules }) => rules.evidence !== undefined)).toEqual([false, true, true]);
      // An id can hold any few letters by chance, but no hyphen.
      expect(JSON.stringify(decided)).not.toMatch(/-topic|ain-/);
      expect(await call("audit/replay", {}, null)).toMatchObject({ mismatches: [], unverified: [] });
    });

    test("a rule that allows everything opens no path outside the list", async () => {
      const { send } = await ruled({ allow: ["GET /a"] }, "EMIT @grant.res.allow = true");
      expect([(await send("GET /b")).status, (await send("GET /a", { origin: "https://other.test" })).status]).toEqual([
        403, 403,
      ]);
    });

    test("refusals are counted by origin and reason, but each request is decided", async () => {
      const { send, data } = await ruled(
        { allow: ["GET /a/*"] },
        'WHEN @grant.http.path == "/a/bad" EMIT @grant.res.allow = false',
      );
      const first = await send("GET /a/bad");
      expect([first.status, JSON.parse(first.text).error]).toEqual([403, { code: "refused" }]);
      expect((await send("GET /a/good")).status).toBe(200);
      expect((await send("GET /a/bad")).rid).toBe(first.rid);
      await Promise.all(times(5, (n) => send(`GET /b/${n}`)));
      await Promise.all(times(4, (n) => send("GET /", { origin: `https://invented-${n}.test` })));
      expect((await data("NetworkRefused")).map(({ reason }) => reason)).toEqual([
        "rule",
        "path_not_listed",
        "origin_not_named",
      ]);

      clock.advance(6000);
      const counts = async () =>
        (await data("RefusalsRepeated")).map(({ reason, origin, count }) => [reason, origin, count]);
      await expect.poll(counts, patience).toEqual([
        ["rule", origin, 1],
        ["path_not_listed", origin, 4],
        ["origin_not_named", undefined, 3],
      ]);
    });
  });
});
