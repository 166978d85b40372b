import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, test } from "vitest";
import { httpRequest } from "../../src/cli/mcp/http-request.js";
import { Masker } from "../../src/masking/index.js";
import { key, keyed, networkTenant } from "../network/support.js";
import { startNode } from "../support/chassis.js";
import { listening, startOrigin } from "../support/origin.js";
import { txcoBin } from "../support/processes.js";
import { lacks } from "../support/scratch.js";
import { anId, patience } from "../support/tenant.js";
import { connectNewer, connectOlder, runIn } from "./clients.js";

let endlessOpen = 0;

async function answer(request, response) {
  const { method, url, headers } = request;
  if (url === "/v1/bytes") return response.writeHead(404).end(Buffer.of(0xff, 0, 1));
  if (url === "/v1/endless") {
    endlessOpen += 1;
    const more = () => response.write(`a${"é".repeat(65_536)}`);
    return response.on("drain", more).on("close", () => endlessOpen--) && more();
  }
  response.writeHead(201, { "Set-Cookie": "session=earned", "X-Seen": ["a", "b"] });
  const seen = { method, url, known: headers.authorization === `Bearer ${key}`, echo: headers.authorization };
  response.end(JSON.stringify({ ...seen, agent: headers["user-agent"], body: await text(request) }));
}

describe.skipIf(lacks("openssl"))("http_request", async () => {
  const node = await startNode();
  const api = await startOrigin(answer);
  const [open, undeclared] = await Promise.all(
    [1, 2].map(async () => `http://127.0.0.1:${await listening(createServer(answer))}`),
  );
  const allow = ["ANY /v1/*"];
  const tenant = await networkTenant(node, { api: { [api.origin]: keyed(api, { allow }), [open]: {} } });
  const underRun = () =>
    connectOlder([...runIn(tenant), "--allow", "api", "--", txcoBin, "mcp"], { TXCO_DATA: node.data });
  const withToken = async () =>
    connectNewer(["mcp"], { TXCO_URL: node.url, TXCO_RUN_GRANT: (await tenant.work()).token });

  describe.each([
    ["the client of 2025, under txco run", underRun],
    ["the client of 2026, with a run token", withToken],
  ])("from %s", (_, connect) => {
    let call;
    beforeAll(async () => ({ call } = await connect()));
    const request = (url, more) => call("http_request", { url, ...more });

    test("an allowed request gets the key, which the answer never shows, and costs one", async () => {
      const { status, headers, body } = (await request(`${api.origin}/v1/a?b=c`, { method: "post", body: "é" }))
        .structuredContent;
      expect([status, headers["x-seen"], headers["set-cookie"]]).toEqual([201, "a, b", undefined]);
      expect(JSON.parse(body)).toEqual({
        ...{ method: "POST", url: "/v1/a?b=c", body: "é", known: true },
        ...{ echo: expect.stringContaining("[REDACTED]"), agent: expect.stringMatching(/^txco\//) },
      });
      const { spent, network } = (await call("list_access")).structuredContent;
      expect(spent).toEqual({ calls: 1 });
      expect(network).toEqual(expect.arrayContaining([{ origin: api.origin, allow }, { origin: open }]));
    });

    test("a path or an origin that is not declared is refused with a request id, and is not sent", async () => {
      const before = api.seen.length;
      for (const url of [`${api.origin}/admin`, `${api.origin}/v1/../admin`, `${undeclared}/v1/a`]) {
        expect(await request(url)).toMatchObject({
          isError: true,
          structuredContent: { error: { code: "refused", rid: anId("rid") } },
        });
      }
      expect((await request("file:///etc/hostname")).isError).toBe(true);
      expect(api.seen).toHaveLength(before);
    });

    test("an origin with no secret is reached by txco run, and never by the chassis", async () => {
      const { body, error } = (await request(`${open}/`)).structuredContent;
      if (connect === withToken) return expect(error.code).toBe("refused");
      expect(JSON.parse(body)).toMatchObject({ url: "/", known: false });
    });

    test("bytes that are not text come in base64, and an endless answer is cut and closed", async () => {
      expect((await request(`${api.origin}/v1/bytes`)).structuredContent).toMatchObject({
        status: 404,
        body_base64: "/wAB",
      });
      const { body, truncated } = (await request(`${api.origin}/v1/endless`)).structuredContent;
      expect([truncated, /^[aé]+$/.test(body), Math.round(Buffer.byteLength(body) / 1024)]).toEqual([true, true, 256]);
      await expect.poll(() => endlessOpen, patience).toBe(0);
    });
  });
});

test("a load balancer's own error page is reported by its status", async () => {
  const balancer = createServer((_request, response) => response.writeHead(502).end("<html>Bad Gateway</html>"));
  const url = `http://127.0.0.1:${await listening(balancer)}`;
  const asked = httpRequest({ endpoint: { url }, token: "t" }, new Masker(), { url }, new AbortController().signal);
  await expect(asked).rejects.toThrow("the answer (status 502) is not from a txco chassis");
});
