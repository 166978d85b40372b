import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { fairSlots } from "../../src/runtime/fair-slots.js";
import { startNode } from "../support/chassis.js";
import { audience, startIssuer } from "../support/issuer.js";
import { txco } from "../support/processes.js";
import { scratch } from "../support/scratch.js";
import { newTenant, times, values } from "../support/tenant.js";

const rate = 10;
const grantSocket = join(scratch(), "grant.sock");
let node;
let tenant;
beforeAll(async () => {
  node = await startNode({ credentialRate: rate, grantRate: rate, addressRate: rate, grant: true, grantSocket });
  tenant = await newTenant(node);
});

async function post(path, headers = {}, body = {}) {
  const response = await fetch(node.url + path, { method: "POST", headers, body: JSON.stringify(body) });
  return { status: response.status, retryAfter: response.headers.get("retry-after"), body: await response.json() };
}

const callWith = (token, op, params) =>
  post(`/v1/tenants/${tenant.name}/ops/${op}?stack=release`, { authorization: `Bearer ${token}` }, params);
const openWith = (token) => post("/v1/open", { "txco-run-grant": token }, { sandboxes: ["github"] });

/** Sends until one is refused for its rate, and answers that one. */
async function flood(send) {
  for (;;) {
    const refused = (await Promise.all(times(2 * rate, send))).find(({ status }) => status === 429);
    if (refused) return refused;
  }
}

async function throttled(name) {
  const metrics = await (await fetch(`${node.url}/metrics`)).text();
  return Number(new RegExp(`txco_throttled_total{rate="${name}"} (\\d+)`).exec(metrics)[1]);
}

test("a credential past its rate gets 429, and no other credential does", async () => {
  const [busy, quiet] = await Promise.all(times(2, () => tenant.credential({ role: "operator" })));
  expect(await flood(() => callWith(busy.token, "stack/list"))).toMatchObject({
    retryAfter: "1",
    body: { error: { code: "txco_stack_rate_limited", message: expect.stringContaining("--credential-rate") } },
  });
  expect((await callWith(quiet.token, "stack/list")).status).toBe(200);
  expect(await throttled("credential")).toBeGreaterThan(0);
});

test("a revocation is never throttled", async () => {
  const [{ token }, { id }] = [await tenant.credential({ role: "operator" }), await tenant.mint()];
  await flood(() => callWith(token, "stack/list"));
  const answers = await Promise.all(times(3 * rate, () => callWith(token, "delegate/revoke", { id })));
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200]));
});

test("a credential that has ended has a rate for its revocations too", async () => {
  const [ended, { id }] = [await tenant.credential({ role: "operator" }), await tenant.mint()];
  await tenant.call("token/revoke", { id: ended.id });
  expect(await flood(() => callWith(ended.token, "delegate/revoke", { id }))).toMatchObject({ retryAfter: "1" });
});

test("a grant past its rate is charged nothing, and the client waits it out", async () => {
  const { grant, token } = await tenant.mintToken({ budget: 1000 });
  const before = await throttled("grant");
  const opened = await Promise.all(times(2 * rate + 1, () => tenant.open(token)));
  expect(opened).toEqual(times(2 * rate + 1, () => ({ GH_TOKEN: values.GITHUB_PAT })));
  expect((await tenant.get(grant)).spent.calls).toBe(opened.length);
  expect(await flood(() => openWith(token))).toMatchObject({ retryAfter: "1", body: { ok: false } });
  expect(await throttled("grant")).toBeGreaterThan(before);
});

test("the launcher waits out a 429", async () => {
  const { token } = await tenant.mintToken({ budget: 1000 });
  const { grant } = node.chassis.rates;
  // Used up just as the launcher's first request arrives, however long that took to start.
  grant.take = (id) => {
    delete grant.take;
    times(2 * rate, () => grant.count(id));
    return grant.take(id);
  };
  const before = await throttled("grant");
  const env = { TXCO_RUN_GRANT: token, TXCO_GRANT_SOCK: grantSocket };
  const { stdout } = await txco(["sandbox", "github", "--", "printenv", "GH_TOKEN"], { env });
  expect([stdout, await throttled("grant")]).toEqual([`${values.GITHUB_PAT}\n`, before + 1]);
});

test("bad tokens from an address get 429, and lock out none of its good ones", async () => {
  const issuer = await startIssuer();
  const issuers = `issuers:\n  ci: { url: "${issuer.url}", audience: "${audience}" }\n`;
  const access = "principals:\n  service:ci:\n    sandboxes: [none]\n    actors:\n";
  const ci = {
    "ACCESS.yaml": `${access}      - workload: { issuer: ci, claims: { sub: job } }\n`,
    "SANDBOXES/none.yaml": "values: { A: b }\n",
  };
  await tenant.call("stack/apply", { stacks: { "_sys/tenant": { "TENANT.yaml": issuers }, ci } });
  const signIn = (token) => post(`/v1/tenants/${tenant.name}/sign-in`, {}, { token });
  const [credential, run] = [await tenant.credential({ role: "operator" }), await tenant.mintToken()];
  for (const [send, good] of [
    [(token) => callWith(token, "stack/list"), credential.token],
    [openWith, run.token],
    [signIn, await issuer.sign({ sub: "job" })],
  ]) {
    await flood(() => send("forged"));
    expect((await send(good)).status).toBe(200);
  }
});

test("an anonymous route has a rate, and the probes have none", async () => {
  const get = async (url) => {
    const response = await fetch(url);
    await response.arrayBuffer();
    return response;
  };
  for (const url of [`${node.url}/openapi.json`, `${node.webUrl}/page`])
    expect((await flood(() => get(url))).headers.get("retry-after")).toBe("1");
  expect((await Promise.all(times(3 * rate, () => get(`${node.url}/healthz`)))).every(({ ok }) => ok)).toBe(true);
});

test("every route that takes a token turns a stranger away before its body has arrived", async () => {
  const { url } = await startNode();
  const { paths } = await (await fetch(`${url}/openapi.json`)).json();
  const guarded = Object.keys(paths).filter((path) => paths[path].post?.security);
  expect(guarded).toEqual(expect.arrayContaining(["/v1/open", "/v1/cap/{name}", "/v1/access"]));
  for (const path of [...guarded, "/console/default/ops/audit/trace"]) {
    const headers = { "content-length": 1000, "content-type": "application/json" };
    const unfinished = request(url + path.replace(/{\w+}/g, "default"), { method: "POST", headers });
    unfinished.write("{");
    const [{ statusCode }] = await once(unfinished, "response", { signal: AbortSignal.timeout(20_000) }).catch(() =>
      expect.unreachable(`${path} waited for the body`),
    );
    unfinished.destroy();
    expect([401, 403], path).toContain(statusCode);
  }
});

describe("a node's slots", () => {
  const fill = (slots, name) => times(1000, () => slots.enter(name)).filter(Boolean);

  test("are all for a tenant that is alone, and later ones still find some", () => {
    const slots = fairSlots(256, 64);
    expect(["a", "b", "c", "d"].map((name) => fill(slots, name).length)).toEqual([256, 32, 16, 8]);
  });

  test("end up shared equally, even if the first tenant asks first each time", () => {
    const slots = fairSlots(256, 64);
    const held = { a: fill(slots, "a"), b: fill(slots, "b") };
    for (let round = 0; round < 300; round++) {
      held.a.shift()();
      for (const name of ["a", "b"]) held[name].push(...fill(slots, name));
    }
    expect([held.a.length, held.b.length]).toEqual([128, 128]);
  });
});
