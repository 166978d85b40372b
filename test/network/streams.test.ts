import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { describe, expect, test, vi } from "vitest";
import { openRequestLimits } from "../../src/features/network/network.js";
import { spareFromRequestTimeout } from "../../src/features/network/routes.js";
import { manualClock, startNode } from "../support/chassis.js";
import { listening, startPlainOrigin } from "../support/origin.js";
import { patience, times, values } from "../support/tenant.js";
import { begin, keyed, networkTenant, whole } from "./support.js";

const clock = manualClock();
const node = await startNode({ clock });
const mebibyte = Buffer.alloc(1024 * 1024, "-");

/** A grant for an origin that leaves each answer to the test. */
async function setUp(at = node, params = {}) {
  const waiting = [];
  const { origin } = await startPlainOrigin((request, response) => waiting.push({ request, response }));
  const tenant = await networkTenant(at, { api: { [origin]: keyed({}) } });
  const work = await tenant.work({ budget: 1000, ...params });
  const arrival = () => vi.waitUntil(() => waiting.shift(), patience);
  /** Opens a stream, and answers both of its ends. */
  async function stream({ start } = work, options = {}) {
    const starting = start("GET /", options);
    const { response } = await arrival();
    response.flushHeaders();
    const { body } = await starting;
    body.on("error", () => {});
    const passes = async (event) => {
      response.write(event);
      expect(String((await once(body, "data"))[0])).toBe(event);
    };
    const isCut = () =>
      Promise.all([expect(finished(body.resume())).rejects.toThrow(), response.destroyed || once(response, "close")]);
    return { response, body, passes, isCut };
  }
  return { ...tenant, ...work, origin, waiting, arrival, stream };
}

/** Resolves with the count once it has stopped rising. */
async function settled(count) {
  for (let before; ; await sleep(300)) {
    if (before === count() && before > 0) return before;
    before = count();
  }
}

test("each event of a stream passes before the next is sent, even one that ends as the secret begins", async () => {
  const { passes } = await (await setUp()).stream();
  for (const event of ['data: {"n":1}\n\n', "data: yes\n\n", "data: sk_live\n\n", ": ping\r\n\r\n"])
    await passes(event);
});

test("an upload streams, with the answer flowing back meanwhile", async () => {
  const { start, arrival } = await setUp();
  const upload = new PassThrough();
  upload.write("first ");
  const starting = start("POST /", { body: upload });
  const { request, response } = await arrival();
  request.pipe(response);
  const { body } = await starting;
  expect(String((await once(body, "data"))[0])).toBe("first ");
  upload.end("second");
  expect(await text(body)).toBe("second");
});

test("an origin with gigabytes to send gets only as far as the work reads, and so does an upload", async () => {
  const { stream, start, arrival } = await setUp();
  const endless = () => {
    const read = () => {
      source.sent += 1;
      setImmediate(() => source.push(mebibyte));
    };
    const source = Object.assign(new Readable({ read }), { sent: 0 });
    return source;
  };
  const [download, upload] = [endless(), endless()];
  const { response, body } = await stream();
  download.pipe(response);
  const uploading = start("POST /", { body: upload });
  const { request } = await arrival();
  // What is in between is the sockets' buffers.
  for (const source of [download, upload]) expect(await settled(() => source.sent)).toBeLessThan(100);
  body.destroy();
  await once(response, "close");
  request.destroy();
  expect((await uploading).fromOrigin).toBe(false);
  for (const source of [download, upload]) source.destroy();
});

test("a compressed answer is unpacked only as fast as it is read", async () => {
  const { start, arrival } = await setUp();
  const starting = start("GET /");
  const twoGigabytes = Buffer.concat(Array(2048).fill(gzipSync(mebibyte)));
  const before = process.memoryUsage().arrayBuffers;
  (await arrival()).response.writeHead(200, { "content-encoding": "gzip" }).end(twoGigabytes);
  const { body } = await starting;
  await settled(() => body.socket.bytesRead);
  expect(process.memoryUsage().arrayBuffers - before).toBeLessThan(200 * mebibyte.length);
  body.destroy();
});

test("an answer that the origin cuts short does not look whole, nor does such an upload", async () => {
  const { stream, start, arrival } = await setUp();
  const { response, passes, isCut } = await stream();
  await passes("half.");
  response.destroy();
  await isCut();

  const upload = new PassThrough();
  upload.write("half.");
  const starting = start("POST /", { body: upload });
  const { request } = await arrival();
  upload.destroy();
  await expect(text(request)).rejects.toThrow();
  await starting;
});

test("origins that hang take one grant's share and no more, and delay no release", async () => {
  const tenant = await setUp();
  const { start, send, waiting, work, open, mintToken } = tenant;
  const hanging = times(openRequestLimits.shareMax, () => start("GET /"));
  await vi.waitUntil(() => waiting.length === hanging.length, patience);
  expect(await send("GET /")).toMatchObject({ status: 429, headers: { "retry-after": "1" } });
  expect(await open((await mintToken()).token)).toEqual({ GH_TOKEN: values.GITHUB_PAT });
  const held = waiting.splice(0);
  await (await tenant.stream(await work())).passes("another grant.");

  for (const { response } of held) response.end();
  await Promise.all(hanging.map(async (answer) => whole(await answer)));
  await (await tenant.stream()).passes("room again.");
});

test("a stalled origin is given up on, before its answer or inside it", async () => {
  const { send, stream, arrival } = await setUp(await startNode({ networkIdleTimeout: "1s" }));
  const sending = send("GET /");
  await arrival();
  await (await stream()).isCut();
  expect(await sending).toMatchObject({ status: 504, text: expect.stringContaining("origin_timeout") });
});

describe("an open stream is cut", () => {
  test.each([
    ["a close", ({ call, grant }) => call("delegate/close", { id: grant.id })],
    ["a revoke", ({ call, grant }) => call("delegate/revoke", { id: grant.id })],
    ["a new mint of its run", ({ work, grant }) => work({ run: grant.run })],
    ["a suspension", ({ name }) => node.client.call("tenant/suspend", { name })],
    ["its expiry", () => clock.advance(3_600_000)],
  ])("by %s", async (_cause, end) => {
    const tenant = await setUp();
    const { isCut } = await tenant.stream();
    const unanswered = tenant.send("GET /");
    await tenant.arrival();
    await end(tenant);
    await isCut();
    expect(await unanswered).toMatchObject({ status: 502, text: expect.stringContaining("the run grant ended") });
  });

  test("by its parent's end", async () => {
    const { call, grant, work, stream } = await setUp();
    const { isCut } = await stream(await work({ parent: grant.id, budget: 1 }));
    await call("delegate/revoke", { id: grant.id });
    await isCut();
  });

  test("not by a renewal, but by the end of the renewed grant", async () => {
    const { call, grant, stream } = await setUp(node, { ttl: 60 });
    const { passes, isCut } = await stream();
    let { id } = grant;
    for (const _twice of [1, 2]) {
      clock.advance(40_000);
      ({ id } = await call("delegate/renew", { id }));
      await passes("still here.");
    }
    await call("delegate/revoke", { id });
    await isCut();
    expect(await call("audit/replay", {}, null)).toMatchObject({ mismatches: [] });
  });

  test("by a revoke on another node, and by its own node's shutdown", async () => {
    const first = await startNode();
    const shared = {
      store: `sqlite:${join(first.data, "ledger.db")}`,
      secretMasterKey: join(first.data, "master.key"),
    };
    const second = await startNode(shared);
    const { call, grant, work, stream } = await setUp(first);
    const [revoked, stopped] = [await stream(undefined, { via: second }), await stream(await work(), { via: second })];
    await call("delegate/revoke", { id: grant.id });
    await revoked.isCut();
    await stopped.passes("still here.");
    await second.stop();
    await stopped.isCut();
  });
});

test("a refused upload is left unread, so that it can be put again", async () => {
  const { token, origin } = await setUp();
  const body = Readable.from([mebibyte]);
  expect((await begin({ url: node.url }, token, origin, "POST /../x", { body })).status).toBe(403);
  expect(body.readableDidRead).toBe(false);
});

test("only an allowed upload may outlast a listener's limit on a request's arrival", async () => {
  const server = createServer({ requestTimeout: 0, headersTimeout: 0, connectionsCheckingInterval: 20 });
  server.on("clientError", (_error, socket) => socket.destroy());
  const spared = spareFromRequestTimeout(server);
  server.on("request", (request, response) => {
    if (request.url === "/allowed") spared.add(request.socket);
    request.pipe(response);
  });
  const port = await listening(server);
  const slowly = async (path) => {
    const request = httpRequest({ host: "127.0.0.1", port, path, method: "POST" }).on("error", () => {});
    request.write("first ");
    return { request, answer: text((await once(request, "response"))[0]) };
  };
  const allowed = await slowly("/allowed");
  const other = await slowly("/other");
  // The limit is set only now, so that it cannot end a request before the listener has seen which one it is.
  server.requestTimeout = 1;
  await expect(other.answer).rejects.toThrow();
  allowed.request.end("second");
  expect(await allowed.answer).toBe("first second");
});
