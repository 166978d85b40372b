import { hash } from "node:crypto";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { ledgerJson, newPath, newStore, times } from "../fleet/support.js";
import { manualClock, startNode, startProcess } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { setUpRelease, stack } from "../support/release.js";
import { drivers } from "../support/stores.js";

const clock = manualClock();
let node;

beforeAll(async () => {
  node = await startNode({ clock });
  await setUpRelease(node.client);
  await node.client.call("tenant/create", { name: "other" });
});

function post(path, body, headers = {}, { url } = node) {
  return fetch(`${url}/console/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
}

async function linkCode(client = node.client) {
  return (await client.call("console/link", {})).path.split("#code=")[1];
}

/** Signs in as the page does. `headers` is what the page then sends. */
async function signIn(proof, tenant = "default", on = node) {
  const response = await post(`${tenant}/sign-in`, proof, { "txco-console-key": "" }, on);
  const setCookie = response.headers.get("set-cookie");
  const headers = { cookie: setCookie?.split(";")[0], "txco-console-key": (await response.json()).key };
  return { status: response.status, setCookie, headers };
}

async function traceStatus(headers, tenant = "default") {
  return (await post(`${tenant}/ops/audit/trace`, {}, headers)).status;
}

function credential(params, tenant = "default") {
  return node.clientFor({ tenant }).call("token/create", { role: "auditor", ...params });
}

test("the page holds no data, and comes with a strict policy", async () => {
  for (const path of ["/console", "/console/", "/console/default/trace?run=a"]) {
    const response = await fetch(node.url + path);
    expect(await response.text()).toContain('<script type="module" src="/console/main.js">');
    expect(response.headers.get("referrer-policy")).toBe("no-referrer");
    const policy = response.headers.get("content-security-policy");
    expect(policy).toMatch(/^default-src 'none'; .*frame-ancestors 'none'/);
    expect(new Set(policy.split("; ").flatMap((part) => part.split(" ").slice(1)))).toEqual(
      new Set(["'none'", "'self'", "'script'"]),
    );
  }
});

test("a link signs in one browser, even when several race", async () => {
  const code = await linkCode();
  const tries = await Promise.all([1, 2, 3].map(() => signIn({ code })));
  expect(tries.map(({ status }) => status).sort()).toEqual([200, 401, 401]);
  const { setCookie, headers } = tries.find(({ status }) => status === 200);
  expect(setCookie).toMatch(
    /^txco_console_\d+=\w{64}; Path=\/console\/default\/; Max-Age=43200; HttpOnly; SameSite=Strict$/,
  );
  expect(await traceStatus(headers)).toBe(200);
});

test("a link lasts five minutes, and a session twelve hours", async () => {
  const [early, late] = [await linkCode(), await linkCode()];
  clock.advance(299_000);
  const { headers } = await signIn({ code: early });
  clock.advance(1000);
  expect((await signIn({ code: late })).status).toBe(401);
  clock.advance(43_198_000);
  expect(await traceStatus(headers)).toBe(200);
  clock.advance(1000);
  expect(await traceStatus(headers)).toBe(401);
});

test("the cookie is Secure when the page came over TLS", async () => {
  const headers = { "txco-console-key": "", origin: "https://audit.example.com" };
  const response = await post("default/sign-in", { code: await linkCode() }, headers);
  expect(response.headers.get("set-cookie")).toMatch(/; Secure$/);
});

test("a form on another site cannot sign a browser in", async () => {
  expect((await post("default/sign-in", { code: await linkCode() })).status).toBe(403);
});

test("neither the cookie nor the page's key is enough alone, and signing out ends both", async () => {
  const { headers } = await signIn({ code: await linkCode() });
  expect(await traceStatus({})).toBe(401);
  expect(await traceStatus({ cookie: headers.cookie })).toBe(401);
  expect(await traceStatus({ "txco-console-key": headers["txco-console-key"] })).toBe(401);
  expect(await traceStatus(headers)).toBe(200);
  await post("default/sign-out", {}, headers);
  expect(await traceStatus(headers)).toBe(401);
});

test("even an admin's session reaches only ops that read, and nothing under /v1", async () => {
  const { headers } = await signIn({ code: await linkCode() });
  const before = (await node.events()).length;
  const [reached, votes] = [[], []];
  for (const op of Object.keys(node.features.ops)) {
    const api = await fetch(`${node.url}/v1/tenants/default/ops/${op}`, { method: "POST", headers, body: "{}" });
    expect(api.status, op).toBe(401);
    const { error } = await (await post(`default/ops/${op}`, {}, headers)).json();
    if (error?.code !== "no_route") (error?.message.includes("only people vote") ? votes : reached).push(op);
  }
  expect(votes).toEqual(["approval/approve", "approval/deny"]);
  expect(reached.sort().join(" ")).toBe(
    "agent/list agent/status agent/teams approval/list approval/show audit/activity audit/explain audit/exposure " +
      "audit/findings audit/holdings audit/incident audit/people audit/runs audit/timeline audit/trace audit/tree " +
      "feed/list ledger/checkpoint ledger/prove ledger/status person/show witness/list",
  );
  expect(new Set((await node.events("default", before)).map(({ type }) => type))).toEqual(new Set(["AuditQueried"]));
});

test("a session, a link and an auditor's credential are each for one tenant", async () => {
  const { token } = await credential({}, "other");
  expect((await signIn({ token })).status).toBe(401);
  const { headers } = await signIn({ token: ` ${token}\n` }, "other");
  expect(await traceStatus(headers, "other")).toBe(200);
  expect(await traceStatus(headers)).toBe(401);
  expect((await post("default/audit/report", { from: "@0", to: "now" }, headers)).status).toBe(401);

  expect((await signIn({ code: await linkCode() }, "other")).status).toBe(401);
  const admin = await signIn({ token: node.token });
  expect(await traceStatus(admin.headers, "other")).toBe(401);
  expect(await traceStatus(admin.headers, "_system")).toBe(400);
});

test("a stack's credential neither signs in nor gets a link", async () => {
  const { token } = await credential({ role: "stack", stack });
  expect((await signIn({ token })).status).toBe(403);
  await expect(linkCode(node.clientFor({ token }))).rejects.toMatchObject({ status: 403 });
});

test.each(["auditor", "admin"])("revoking an %s's credential ends its sessions and links", async (role) => {
  const { id, token } = await credential({ role });
  const client = node.clientFor({ token });
  const [{ headers }, code] = [await signIn({ code: await linkCode(client) }), await linkCode(client)];
  const { position } = await node.client.call("audit/trace", { last: 1 });
  const following = post("default/ops/audit/trace", { from: `@${position + 1}`, wait: 20 }, headers);
  await node.client.call("token/revoke", { id });
  await node.client.call("secret/generate", { name: `AFTER_${role}` });
  expect((await following).status).toBe(401);
  expect(await traceStatus(headers)).toBe(401);
  expect((await signIn({ code })).status).toBe(401);
});

test("a link is no session, and the store cannot move a session to another secret or tenant", async () => {
  const { links, sessions } = node.features.consoleSessions;
  const code = await linkCode();
  expect(await sessions.find(code, "default")).toBeUndefined();
  const { store } = node.chassis.storage;
  const idOf = (secret) => `link_${hash("sha256", secret)}`;
  const bytes = await store.get("default", "sealed", idOf(code));
  await store.put("default", "sealed", { id: idOf("chosen"), bytes });
  await store.put("other", "sealed", { id: idOf(code), bytes });
  expect([await links.find("chosen", "default"), await links.find(code, "other")]).toEqual([undefined, undefined]);
  expect(await links.find(code, "default")).toMatchObject({ actor: { kind: "admin" } });
});

test("rotating a tenant's keys ends its sessions and links", async () => {
  const [{ headers }, code] = [await signIn({ token: node.token }), await linkCode()];
  await node.client.call("ledger/rotate-keys", {});
  expect([await traceStatus(headers), (await signIn({ code })).status]).toEqual([401, 401]);
  expect((await signIn({ code: await linkCode() })).status).toBe(200);
});

test("a store that is put back to before a sign-out does not bring the session back", async () => {
  const first = await startNode();
  const { token } = await first.client.call("token/create", { role: "auditor" });
  const { headers } = await signIn({ token }, "default", first);
  await first.stop();
  const [file, older] = [join(first.data, "ledger.db"), newPath("older.db")];
  copyFileSync(file, older);
  const second = await startNode({ data: first.data });
  const statusOn = async (on) => (await post("default/visitor", {}, headers, on)).status;
  expect(await statusOn(second)).toBe(200);
  await post("default/sign-out", {}, headers, second);
  await second.stop();

  copyFileSync(older, file);
  await ledgerJson(first, ["restore"]);
  const restored = await startNode({ data: first.data });
  await restored.client.call("tenant/resume", { name: "default" });
  expect(await statusOn(restored)).toBe(401);
});

test.for(drivers)("on $name, of many that race for a link on two nodes, one signs in", async (driver, { skip }) => {
  skip(driver.skip);
  const settings = { store: await newStore(driver), secretMasterKey: newPath("master.key") };
  const nodes = [await startNode(settings), await startNode(settings)];
  for (const { client } of [...nodes, ...nodes]) {
    const code = await linkCode(client);
    const tries = await times(8, (index) => signIn({ code }, "default", nodes[index % 2]));
    expect(tries.map(({ status }) => status).sort()).toEqual([200, ...Array(7).fill(401)]);
  }
  await Promise.all(nodes.map(({ stop }) => stop()));
});

test("txco console prints a link, and no secret of the session is logged or stored", async () => {
  const served = await startProcess();
  const { stdout } = await served.cli(["console"]);
  const link = new URL(stdout);
  expect(link.origin + link.pathname + link.search).toBe(`${served.url}/console/default/`);
  const code = link.hash.replace("#code=", "");
  const { headers } = await signIn({ code }, "default", served);
  expect((await post("default/ops/audit/findings", {}, headers, served)).status).toBe(200);
  const { stderr: log } = await served.stop();

  const leaks = new LeakScanner();
  leaks.watch("code", code);
  leaks.watch("cookie", headers.cookie.split("=")[1]);
  leaks.watch("key", headers["txco-console-key"]);
  expect(log).toContain("/console/:tenant/sign-in");
  expect([...leaks.findIn("log", log), ...leaks.findInFolder(served.data)]).toEqual([]);
});
