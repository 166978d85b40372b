import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createLocalJWKSet, decodeProtectedHeader, jwtVerify } from "jose";
import { expect, test } from "vitest";
import { copyLedgers } from "../../src/ledger/maintenance/copy.js";
import { rotateMasterKey } from "../../src/ledger/maintenance/master-key.js";
import { restoreLedgers } from "../../src/ledger/maintenance/restore-stores.js";
import { settingsSchema } from "../../src/runtime/settings.js";
import { eventually, newPath, newStore, postgres, sqlite } from "../fleet/support.js";
import { manualClock, startNode } from "../support/chassis.js";
import { fails, times } from "../support/tenant.js";
import { audience, issuerAt, issuingNode, verified } from "./support.js";

const issuerUrl = "https://txco.example.com";
const hourMs = 3_600_000;

const show = (node) => node.client.call("issuer/show", {});
const rotate = (node) => node.client.call("ledger/rotate-keys", {});
const fetchKeys = (url, tenant?) => fetch(`${issuerAt(url, tenant)}/.well-known/jwks.json`);
const published = async (node) => (await fetchKeys(node.webUrl)).json();
const kids = ({ keys }) => keys.map(({ kid }) => kid);
const verifies = (token, jwks) => jwtVerify(token, createLocalJWKSet(jwks));

async function sign(node, tenant = "default") {
  const iat = Math.floor(Date.now() / 1000);
  const claims = { sub: "api/service:api", aud: audience, iat, exp: iat + 600 };
  return (await node.features.issuer.sign(await node.chassis.tenants.get(tenant), claims)).reveal().toString();
}

test("anyone gets discovery and keys from either listener, and no such request makes a key", async () => {
  const node = await issuingNode();
  await node.client.call("tenant/create", { name: "acme" });
  const issuer = issuerAt(node.webUrl, "acme");
  const empty = await fetchKeys(node.webUrl, "acme");
  expect([await empty.json(), empty.headers.get("cache-control")]).toEqual([{ keys: [] }, "no-store"]);
  expect((await node.events("acme")).map(({ type }) => type)).toEqual(["LedgerCreated"]);
  for (const name of ["nobody", "_system", "a%00b"]) expect((await fetchKeys(node.webUrl, name)).status).toBe(404);

  const token = await sign(node, "acme");
  expect(await verified(token, issuer)).toMatchObject({ iss: issuer });
  const answer = await fetchKeys(node.url, "acme");
  expect(answer.headers.get("cache-control")).toBe("public, max-age=300");
  const key = { kty: "RSA", use: "sig", alg: "RS256", kid: expect.any(String), n: expect.any(String), e: "AQAB" };
  expect(await answer.json()).toEqual({ keys: [key, key] });
  await expect(verifies(token, (await show(node)).jwks)).rejects.toThrow("no applicable key");
});

test.skipIf(postgres.skip)(
  "a request for keys leaves a tenant at rest, unless another node has changed it",
  async () => {
    const shared = { store: await newStore(postgres), secretMasterKey: newPath("master.key"), issuerUrl };
    const [asked, other] = [await startNode({ ...shared, tenantIdleTimeout: "0" }), await startNode(shared)];
    const isOpen = () => asked.chassis.tenants.open.some(({ name }) => name === "default");
    const first = kids((await show(other)).jwks);
    expect(kids(await published(asked))).toEqual(first);
    await eventually(() => expect(isOpen()).toBe(false));
    expect([kids(await published(asked)), isOpen()]).toEqual([first, false]);

    const { jwks } = await other.client.call("issuer/replace-keys", {});
    expect(kids(await published(asked))).toEqual(kids(jwks));
  },
);

test("an export outlasts a rotation, and an old key is published until its tokens have expired", async () => {
  const clock = manualClock();
  const node = await startNode({ issuerUrl: `${issuerUrl}/static/`, clock });
  const out = newPath("site");
  const { issuer } = await node.json(["issuer", "export", "--out", out]);
  expect(issuer).toBe(issuerAt(`${issuerUrl}/static`));
  const exported = (url) => JSON.parse(readFileSync(join(out, url.slice(`${issuerUrl}/static`.length)), "utf8"));
  const jwks = exported(exported(`${issuer}/.well-known/openid-configuration`).jwks_uri);
  expect(jwks).toEqual(await published(node));

  const [first, second] = kids(jwks);
  const before = await sign(node);
  await rotate(node);
  const after = await sign(node);
  expect([before, after].map((token) => decodeProtectedHeader(token).kid)).toEqual([first, second]);
  await verifies(after, jwks);
  await eventually(async () => expect(kids(await published(node))).toEqual([second, expect.any(String), first]));
  expect((await node.cli(["issuer", "show"])).stdout).toMatch(/signing.*\n.*next.*\n.*retired +2026-03-03T10:10:00Z/);

  clock.advance(24 * hourMs);
  await verifies(before, await published(node));
  clock.advance(hourMs);
  expect(kids(await published(node))).not.toContain(first);
});

test("replacing the keys withdraws all of them at once, and the trace says who did it", async () => {
  const node = await issuingNode();
  const retired = await sign(node);
  await rotate(node);
  const [signing, earlier] = [await sign(node), kids(await show(node))];
  const { keys } = await node.json(["issuer", "replace-keys"]);
  expect(keys.map(({ kid, state }) => earlier.includes(kid) || state)).toEqual(["signing", "next"]);
  const issuer = issuerAt(node.webUrl);
  for (const token of [retired, signing]) await expect(verified(token, issuer)).rejects.toThrow("no applicable key");
  await verified(await sign(node), issuer);
  expect(JSON.stringify(await node.client.call("audit/trace", {}))).toContain("withdrew every key of the issuer");
});

test("nodes that are first used at the same moment agree on the keys", async () => {
  const shared = { store: await newStore(sqlite), secretMasterKey: newPath("master.key"), issuerUrl };
  const nodes = [await startNode(shared), await startNode(shared)];
  const tokens = await Promise.all(times(20, (index) => sign(nodes[index % 2])));
  const [one, other] = await Promise.all(nodes.map(published));
  expect(one).toEqual(other);
  expect(one.keys).toHaveLength(2);
  expect(new Set(tokens.map((token) => decodeProtectedHeader(token).kid))).toEqual(new Set([one.keys[0].kid]));
});

test("a ledger of the first format gets keys, which outlast a new master key, a backup, a restore and a copy", async () => {
  const data = newPath("data");
  cpSync(new URL("../fixtures/format-1/data", import.meta.url), data, { recursive: true });
  const first = await startNode({ data, issuerUrl });
  const { jwks } = await show(first);
  await first.stop();

  const secretMasterKey = newPath("second.key");
  await rotateMasterKey({ data }, secretMasterKey);
  const second = await startNode({ data, secretMasterKey, issuerUrl });
  const backup = newPath("backup");
  await second.json(["ledger", "backup", "--out", backup]);

  const elsewhere = { data: newPath("data"), secretMasterKey };
  await restoreLedgers(elsewhere, { backup, progress() {} });
  const store = await newStore(sqlite);
  await copyLedgers(elsewhere, store, () => {});
  const last = await startNode({ ...elsewhere, store, issuerUrl });
  expect(await published(last)).toEqual(jwks);
  await verifies(await sign(last), jwks);
});

test("without --issuer-url nothing is published, and the ops name the flag", async () => {
  const node = await startNode();
  expect((await fetchKeys(node.url)).status).toBe(404);
  for (const op of ["issuer/show", "issuer/replace-keys"])
    await fails(node.client.call(op, {}), "txco_issuer_disabled", "--issuer-url");
  expect((await node.events()).map(({ type }) => type)).toEqual(["LedgerCreated"]);
});

test.each([
  ["txco.example.com", "https://"],
  ["http://txco.example.com", "loopback"],
  ["https://ana:pw@txco.example.com", "password"],
  ["https://txco.example.com/?a=1", "query"],
  ["https://txco.example.com/v1/issuers/default", "leave out"],
])("--issuer-url %s is refused", (given, cause) => {
  expect(settingsSchema.safeParse({ issuerUrl: given }).error.issues[0].message).toContain(cause);
});
