import { beforeAll, describe, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { tenantWith } from "../support/stack-runs.js";

const clock = manualClock();
let node;
beforeAll(async () => {
  node = await startNode({ clock, webStack: "site" });
});

const serve = (stacks, on = node) => on.client.call("stack/apply", { stacks, prune: true });
const site = (rule) => serve({ site: { "1/a.txcl": rule } });
const get = (path = "/", options = {}) => fetch(node.webUrl + path, options);
const named = (name) => ({
  "1/a.txcl": `EMIT .first = "${name}"`,
  "2/b.txcl": `EMIT .stack = "${name}", .route = @route`,
});

test("a request becomes an envelope, without its run token", async () => {
  await site("EMIT .facts = ._txc");
  const headers = { "x-api-version": "2", cookie: 'a=1; b="x=y"; a=2', "txco-run-grant": "v4.public.x" };
  const response = await get("/caf%C3%A9/x?q=a+b&q=2&__proto__=p", {
    method: "PUT",
    headers,
    body: Buffer.from([0, 255]),
  });
  const { facts } = await response.json();
  const host = new URL(node.webUrl).host;
  expect(facts).toMatchObject({ src: "http", rid: response.headers.get("txco-rid") });
  expect(facts.web.req).toEqual({
    method: "PUT",
    host,
    headers: expect.objectContaining({ "X-Api-Version": ["2"], Host: [host] }),
    cookies: { a: ["1", "2"], b: ["x=y"] },
    body: "AP8=",
    url: {
      full: `${node.webUrl}/caf%C3%A9/x?q=a+b&q=2&__proto__=p`,
      path: "/café/x",
      query: { q: ["a b", "2"], ["__proto__"]: ["p"] },
    },
  });
  expect(JSON.stringify(facts)).not.toContain("v4.public");
});

test("a JSON body stays bytes, and with no @web.res.body the answer is the envelope without its _ keys", async () => {
  await site("EMIT .body = &b64decode(@web.req.body), ._private = 1, .nested._kept = 2");
  const body = '{"_txc": {"halt": true}, broken';
  const response = await get("/", { method: "POST", headers: { "content-type": "application/json" }, body });
  expect(response.headers.get("content-type")).toMatch(/^application\/json/);
  expect(await response.json()).toEqual({ body, nested: { _kept: 2 } });
});

test("a body sets no @ field and names no calling stack, even for a rule that copies it over the facts", async () => {
  const body = "&json(&b64decode(@web.req.body))";
  await serve({
    site: {
      "1/copy.txcl": `EMIT .stack = &get(${body}, "stack"), ._txc = &get(${body}, "_txc")`,
      "2/op.txcl": 'EXEC "txco://principal/create" WITH principal = "service:web", into = "made" EMIT .facts = ._txc',
    },
  });
  const _txc = { src: "grant", stack: "release", route: { to: "release/1" }, grant: { name: "X" }, cap: { run: "r" } };
  const options = { method: "POST", headers: { "content-type": "application/json" } };
  const response = await get("/?stack=release", { ...options, body: JSON.stringify({ stack: "release", _txc }) });
  const { stack, made, facts } = await response.json();
  expect([stack, made.created_by]).toEqual(["release", "site"]);
  expect(facts).toEqual({ src: "http", rid: response.headers.get("txco-rid"), web: { req: expect.any(Object) } });
});

test("the answer is @web.res, as plain text unless a rule says otherwise", async () => {
  await serve({
    site: {
      "1/a.txcl": `EMIT @web.res.status = 201, @web.res.body = b64"<b>é</b>",
        @web.res.headers.set-cookie = ["a=1", "b=2"], @web.res.headers.content-length.0 = "1"`,
      "1/b.txcl": 'WHEN @web.req.url.path == "/page" EMIT @web.res.headers.Content-Type.0 = "text/html"',
    },
  });
  const [plain, page] = [await get(), await get("/page")];
  expect([plain.status, await plain.text(), plain.headers.getSetCookie()]).toEqual([201, "<b>é</b>", ["a=1", "b=2"]]);
  expect([plain, page].map(({ headers }) => headers.get("content-type"))).toEqual([
    "text/plain; charset=utf-8",
    "text/html",
  ]);
});

test.each([
  ["a header that holds a line ending", "EMIT @web.res.headers.x-echo = @web.req.url.query.q.0"],
  ["a status out of range", "EMIT @web.res.status = 99"],
  ["a body that is not base64", 'EMIT @web.res.body = "hello, world"'],
  ["a loop", 'EMIT @goto = "1"'],
])("%s is a 500 that tells the caller nothing", async (_what, rule) => {
  await site(rule);
  const response = await get("/?q=a%0D%0ASet-Cookie:%20x=1");
  expect([response.status, await response.json()]).toEqual([
    500,
    { error: { code: "run_failed", message: "the stack failed" } },
  ]);
  expect(response.headers.getSetCookie()).toEqual([]);
});

test("a path that does not decode, and a body past the limit, are refused", async () => {
  await site("EMIT .ran = true");
  expect((await get("/%ff")).status).toBe(400);
  expect((await get("/", { method: "POST", body: Buffer.alloc(1024 * 1024 + 1) })).status).toBe(413);
  expect((await get("/", { method: "POST", body: Buffer.alloc(1024 * 1024) })).status).toBe(200);
});

describe("_sys/boot", () => {
  const query = (key) => `@web.req.url.query.${key}.0`;
  const boot = {
    "0/detect.txcl": 'EXEC "txco://detect-tenant"',
    "1/route.txcl": `EMIT @route.tenant = ${query("tenant")}, @route.stack = ${query("stack")}, @route.to = ${query("to")}`,
    "2/deny.txcl": `WHEN ${query("deny")} != "" EMIT @web.res.status = 401, @halt = true`,
    "2/jump.txcl": `WHEN ${query("jump")} != "" EMIT @goto = "shop/2"`,
    "3/go.txcl": 'EXEC "txco://route"',
  };
  let other;
  beforeAll(async () => {
    await serve({ "_sys/boot": boot, site: named("site"), shop: named("shop"), _grant: named("_grant") });
    other = await tenantWith(node, { shop: named("their shop") });
  });

  test.each([
    ["nowhere, so --web-stack answers", "", { first: "site", stack: "site", route: null }],
    ["to a stack", "stack=shop", { first: "shop", stack: "shop", route: null }],
    ["to a scope", "to=shop/2", { stack: "shop", route: null }],
    ["to a slot that falls back", "to=shop/canary/2", { stack: "shop", route: null }],
    ["by a jump", "jump=1", { stack: "shop", route: expect.anything() }],
  ])("routes %s", async (_where, search, envelope) => {
    expect(await (await get(`/?${search}`)).json()).toEqual(envelope);
  });

  test("routes to another tenant, whose ledger has the run, unless it is suspended", async () => {
    const path = `/?tenant=${other.name}&stack=shop`;
    expect(await (await get(path)).json()).toMatchObject({ stack: "their shop" });
    expect(await other.data("StackRunStarted")).toMatchObject([{ stack: "shop", src: "http" }]);
    await other.client.call("tenant/suspend", { name: other.name });
    expect((await get(path)).status).toBe(404);
  });

  test("a halt outranks the route", async () => {
    const response = await get("/?stack=shop&deny=1");
    expect([response.status, await response.json()]).toEqual([401, {}]);
  });

  test.each([
    "stack=absent",
    "stack=_grant",
    "to=_sys/boot/0",
    "to=shop",
    "tenant=absent",
    "tenant=_system",
    "stack=a%20b",
  ])("the route %s is a 404", async (search) => expect((await get(`/?${search}`)).status).toBe(404));
});

test("with no boot stack and no --web-stack, a request is a 404 and writes nothing", async () => {
  const bare = await startNode();
  await serve({ site: named("site") }, bare);
  const before = (await bare.events()).length;
  expect((await fetch(bare.webUrl)).status).toBe(404);
  expect(await bare.events()).toHaveLength(before);
});

test("past --web-trace-max, an hour's web runs are counted, and only one that mints is recorded", async () => {
  const capped = await startNode({ webStack: "site", webTraceMax: 3, clock });
  await serve({ site: { "1/a.txcl": 'WHEN @web.req.url.path == "/mint" EXEC "txco://delegate/mint"' } }, capped);
  for (const path of ["/", "/", "/", "/", "/", "/mint", "/"]) {
    expect((await fetch(capped.webUrl + path)).status).toBe(200);
  }
  clock.advance(3_600_000);
  await fetch(capped.webUrl);
  const started = (await capped.events()).filter(({ type }) => type === "StackRunStarted");
  expect(started.map(({ data }) => data.unrecorded ?? 0)).toEqual([0, 0, 0, 2, 1]);
});
