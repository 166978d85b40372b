import { createHmac } from "node:crypto";
import { describe, expect, test, vi } from "vitest";
import { signIn } from "../../src/client/index.js";
import { failureCoolDownMs, keysAgeMsMax, keysRefreshMs } from "../../src/features/identity/oidc/issuer-keys.js";
import { unrecordedRefusalsMax } from "../../src/runtime/unrecorded-refusals.js";
import { manualClock, startNode } from "../support/chassis.js";
import { audience, githubJob, newKey, startIssuer } from "../support/issuer.js";
import { mintToken, setUpRelease } from "../support/release.js";
import { fails, patience, times, typesOf } from "../support/tenant.js";
import { tenantStack, trustingTenant } from "./sign-in-support.js";

const clock = manualClock();
const [node, issuer] = await Promise.all([startNode({ clock }), startIssuer({ clock })]);
const seconds = () => Math.floor(clock() / 1000);
const encoded = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const job = (claims, options) => issuer.sign({ ...githubJob, ...claims }, options);

async function counted(outcome) {
  const text = await (await fetch(`${node.url}/metrics`)).text();
  return Number(new RegExp(`^txco_sign_ins_total{outcome="${outcome}"} (\\d+)$`, "m").exec(text)[1]);
}

async function withHeader(header, sign) {
  const signed = `${encoded(header)}.${(await job()).split(".")[1]}`;
  return `${signed}.${sign(signed)}`;
}

/** An ECDSA signature (r, s) has a twin (r, n - s) that is as valid. */
function withTwinSignature(token) {
  const order = 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551n;
  const [header, payload, signature] = token.split(".");
  const bytes = Buffer.from(signature, "base64url");
  bytes.write((order - BigInt(`0x${bytes.toString("hex", 32)}`)).toString(16).padStart(64, "0"), 32, "hex");
  return `${header}.${payload}.${bytes.toString("base64url")}`;
}

describe("a bad token gets 401, is counted and explained, and adds nothing to the ledger", async () => {
  const tenant = await trustingTenant(node, issuer, {
    issuers: { sso: { url: issuer.url, client_id: "txco", people: true } },
  });
  const stranger = await startIssuer({ clock });
  const forger = { ...newKey(), kid: issuer.keys[0].kid };
  const withHmac = (text) => createHmac("sha256", issuer.keys[0].pem).update(text).digest("base64url");
  const ownKeys = { jku: `${stranger.url}/keys`, x5u: `${stranger.url}/keys`, jwk: stranger.keys[0].jwk };
  const altered = async () =>
    (await job()).replace(/\.[^.]+/, `.${encoded({ ...githubJob, iss: issuer.url, aud: audience })}`);

  test.each([
    ["no JWT", () => "hello", "malformed", "not a signed JWT"],
    ["an empty one", () => "", "malformed", "not a signed JWT"],
    ["a credential of the chassis", () => node.token, "malformed", "not a signed JWT"],
    ["an unsigned one", () => withHeader({ alg: "none" }, () => ""), "malformed", 'alg is "none"'],
    ["an HMAC with the public key", () => withHeader({ alg: "HS256" }, withHmac), "malformed", 'alg is "HS256"'],
    [
      "a header of odd types",
      () => withHeader({ alg: "ES256", kid: {}, crit: 1 }, () => "AA"),
      "bad_signature",
      "no key",
    ],
    ["a notice of logout", () => job({}, { header: { typ: "logout+jwt" } }), "malformed", "typ"],
    ["another key under the issuer's kid", () => job({}, { key: forger }), "bad_signature", "no key of the issuer ci"],
    [
      "one that brings its own key",
      () => job({}, { key: stranger.keys[0], header: ownKeys }),
      "bad_signature",
      "no key",
    ],
    ["an altered one", altered, "bad_signature", "no key"],
    ["a forged person's", () => job({ aud: "txco" }, { key: forger }), "bad_signature", "the issuer sso"],
    ["an expired one", () => job({ exp: seconds() }), "expired", "claim exp passed at 2026-03-02T10:00:00"],
    ["one that expired long ago", () => job({ exp: 1 }), "expired", "claim exp"],
    ["one with no exp", () => job({ exp: undefined }), "bad_claim", "claim exp is absent"],
    ["one that is not yet valid", () => job({ nbf: seconds() + 61 }), "bad_claim", "claim nbf"],
    ["another issuer's", () => stranger.sign(githubJob), "unknown_issuer", `claim iss is "${stranger.url}"`],
    ["one whose iss is an email", () => job({ iss: "ana@example.com" }), "unknown_issuer", "iss is not shown"],
    [
      "a chassis's identity token",
      () => job({ iss: `${node.url}/v1/issuers/default` }),
      "unknown_issuer",
      "own tokens",
    ],
    ["one for another service", () => job({ aud: "vault" }), "wrong_audience", 'claim aud is "vault"'],
    ["one with no aud", () => job({ aud: undefined }), "wrong_audience", "claim aud is absent"],
  ])("%s", async (_what, token, reason, told) => {
    const [events, count] = [(await tenant.events()).length, await counted(reason)];
    expect(await tenant.refusal(token())).toMatchObject({
      reason,
      unrecorded: true,
      summary: expect.stringContaining(told),
    });
    expect(typesOf((await tenant.events()).slice(events))).toEqual(["AuditQueried"]);
    expect(await counted(reason)).toBe(count + 1);
    expect(stranger.requests).toEqual([]);
  });

  test("and the CLI says that it has no event", async () => {
    const { rid } = await tenant.refusal(job({ aud: "vault" }));
    const { stdout } = await node.cli(["--tenant", tenant.name, "audit", "explain", rid]);
    expect(stdout).toMatch(/^Refused \(wrong_audience\).*\n\(no event\) .*memory of one node.*TXCO_ID_AUDIENCE/s);
  });
});

test("an unknown tenant and _system answer as any other does", async () => {
  for (const tenant of ["nobody", "_system", "Not a name"]) {
    await fails(signIn({ url: node.url, tenant }, await job()), "txco_signin_unauthorized", "the sign-in was refused");
  }
});

test("only the tenant's reviewers are told of its latest unrecorded refusals", async () => {
  const tenant = await trustingTenant(node, issuer);
  const { rid } = await tenant.refusal("hello");
  await fails(node.client.call("audit/explain", { rid }), "txco_audit_not_found");
  await fails((await tenant.clientOf(job())).call("audit/explain", { rid }), "txco_audit_not_found");
  await Promise.allSettled(times(unrecordedRefusalsMax, () => node.features.signIns.signIn(tenant.name, "hello")));
  await fails(tenant.client.call("audit/explain", { rid }), "txco_audit_not_found", "memory of the node");
});

describe("sign_ins_per_token", () => {
  test("holds when the uses race, and across a rotation of the ledger's keys", async () => {
    const tenant = await trustingTenant(node, issuer, { ci: { sign_ins_per_token: 3 } });
    const token = await job();
    await Promise.allSettled(times(20, () => tenant.signIn(token)));
    await tenant.client.call("ledger/rotate-keys", {});
    expect(await tenant.refusal(token)).toMatchObject({ reason: "used_up", unrecorded: true });
    expect(await tenant.events("SignedIn")).toHaveLength(3);
    expect(await tenant.events("SignInRefused")).toEqual([]);
  });

  test("counts by jti, or else by all but the signature", async () => {
    const tenant = await trustingTenant(node, issuer, { ci: { sign_ins_per_token: 1 } });
    await tenant.signIn(job({ jti: "once" }));
    expect(await tenant.refusal(job({ jti: "once", run_id: "2" }))).toMatchObject({ reason: "used_up" });
    const token = await job({ jti: undefined });
    await tenant.signIn(token);
    expect(await tenant.refusal(withTwinSignature(token))).toMatchObject({ reason: "used_up" });
  });
});

test("a flood of valid tokens that nothing admits makes one event for each reason, and stores no sealed value", async () => {
  const tenant = await trustingTenant(node, issuer, {
    issuers: { sso: { url: issuer.url, client_id: "txco", people: true } },
  });
  const append = vi.spyOn(node.chassis.storage.store, "append");
  const tokens = times(30, (n) =>
    n % 2 ? job({ repository_id: `${n}` }) : job({ aud: "txco", sub: `${n}`, name: "A" }),
  );
  await Promise.allSettled(tokens.map((token) => tenant.signIn(token)));
  expect((await tenant.events("SignInRefused")).map(({ data }) => data.reason).sort()).toEqual([
    "no_entry",
    "unknown_person",
  ]);
  expect(append.mock.calls.flatMap(([, commit]) => commit.sealed)).toEqual([]);
  append.mockRestore();

  // The answer names the first request of the window, and the log names the repeat's own.
  const repeat = await job({ repository_id: "1" });
  expect((await tenant.refusal(repeat)).summary).toContain("claim repository_id");
  await fails(node.features.signIns.signIn(tenant.name, repeat, "rid_repeat"), "unauthorized");
  expect((await tenant.client.call("audit/explain", { rid: "rid_repeat" })).items).toMatchObject([
    { reason: "no_entry" },
  ]);
});

describe("an issuer", () => {
  async function trusted() {
    const own = await startIssuer({ clock });
    return { own, tenant: await trustingTenant(node, own) };
  }
  const saying = (body) => (_request, response) => response.end(typeof body === "string" ? body : JSON.stringify(body));
  function endless(_request, response) {
    const more = () => response.write(" ".repeat(65_536), (error) => error ?? more());
    more();
  }

  test.each([
    ["that fails", (_request, response) => response.writeHead(500).end(), "answered 500"],
    ["that hangs up", (request) => request.socket.destroy(), "failed (UND_ERR_SOCKET)"],
    ["that redirects", (_request, response) => response.writeHead(302, { location: issuer.url }).end(), "not followed"],
    ["that sends a page", saying("<html>"), "is not a discovery document"],
    ["that passes for another", saying({ issuer: issuer.url, jwks_uri: `${issuer.url}/keys` }), "another issuer"],
    ["that never stops sending", endless, "sent over 262144 bytes"],
  ])("%s signs nobody in, and is left alone for a while", async (_what, answer, told) => {
    const { own, tenant } = await trusted();
    own.answer = answer;
    for (let tries = 0; tries < 3; tries++) {
      const refusal = await tenant.refusal(own.sign(githubJob));
      expect(refusal).toMatchObject({ reason: "keys_unavailable", summary: expect.stringContaining(told) });
    }
    expect(own.requests).toHaveLength(1);
  });

  test("that is silent delays no release and no other issuer, and its sign-ins work once it is back", async () => {
    const own = await startIssuer({ clock });
    const tenant = await trustingTenant(node, issuer, { issuers: { slow: { url: own.url, audience } } });
    await setUpRelease(tenant.client);
    own.answer = () => {};
    const waiting = Promise.all(times(20, () => tenant.refusal(own.sign(githubJob))));
    await vi.waitFor(() => expect(own.requests).toHaveLength(1), patience);
    await tenant.client.open((await mintToken(tenant.client)).token, ["github"]);
    await tenant.signIn(job());
    for (const { summary } of await waiting) expect(summary).toContain("did not answer within 5000 ms");
    expect(own.requests).toHaveLength(1);

    own.answer = undefined;
    clock.advance(failureCoolDownMs);
    expect(await tenant.refusal(own.sign(githubJob))).toMatchObject({ reason: "no_entry" });
  });

  test("that rotates its keys twice in a row has every new token taken, and no old one", async () => {
    const { own, tenant } = await trusted();
    const old = await own.sign(githubJob);
    await tenant.signIn(old);
    for (let rotation = 0; rotation < 2; rotation++) {
      own.keys = [newKey()];
      await tenant.signIn(own.sign(githubJob));
    }
    expect(await tenant.refusal(old)).toMatchObject({ reason: "bad_signature" });
  });

  test("is asked once for a crowd of tokens with keys that it does not have", async () => {
    const { own, tenant } = await trusted();
    await tenant.signIn(own.sign(githubJob));
    const forged = await Promise.all(times(50, (kid) => own.sign(githubJob, { header: { kid: `${kid}` } })));
    const ends = await Promise.allSettled(forged.map((token) => node.features.signIns.signIn(tenant.name, token)));
    expect(new Set(ends.map(({ reason }) => reason?.code))).toEqual(new Set(["unauthorized"]));
    expect(own.requests.filter((path) => path === "/keys")).toHaveLength(2);
  });

  test("that is down has its known keys used for a while, and no longer", async () => {
    const { own, tenant } = await trusted();
    await tenant.signIn(own.sign(githubJob));
    own.answer = (_request, response) => response.writeHead(503).end();
    clock.advance(keysRefreshMs);
    await tenant.signIn(own.sign(githubJob));
    await vi.waitFor(() => expect(own.requests).toHaveLength(3), patience);
    clock.advance(keysAgeMsMax - keysRefreshMs);
    expect(await tenant.refusal(own.sign(githubJob))).toMatchObject({ reason: "keys_unavailable" });
  });

  test("whose keys are replaced in the file while a token is being checked does not sign that token in", async () => {
    const { own, tenant } = await trusted();
    const asked = new Promise((resolve) => (own.answer = (_request, _response, asUsual) => resolve(asUsual)));
    const refusal = tenant.refusal(own.sign(githubJob));
    const answer = await asked;
    const ci = { ...tenant.tenantFile.issuers.ci, keys: [newKey().pem] };
    await tenant.client.call("stack/apply", { stacks: tenantStack({ issuers: { ci } }) });
    own.answer = undefined;
    answer();
    expect(await refusal).toMatchObject({ reason: "bad_signature" });
  });
});

test("a sign-in lasts its session_ttl, and is then no longer listed", async () => {
  const tenant = await trustingTenant(node, issuer, { ci: { session_ttl: "10m" } });
  const client = await tenant.clientOf(job());
  const listed = async () =>
    (await tenant.client.call("token/list", {})).items.filter(({ role }) => role === "workload");
  clock.advance(599_999);
  expect(await listed()).toMatchObject([{ issuer: "ci", live: true }]);
  clock.advance(1);
  expect(await listed()).toEqual([]);
  await fails(client.call("person/whoami", {}), "txco_person_unauthorized");
});

test("past a thousand tokens that wait for an issuer's keys, the next is turned away at once", async () => {
  const own = await startIssuer({ clock });
  const tenant = await trustingTenant(node, own, { ci: { sign_ins_per_token: 1 } });
  const asked = new Promise((resolve) => (own.answer = (_request, response) => resolve(response)));
  const token = await own.sign(githubJob);
  const waiting = Promise.allSettled(times(1000, () => node.features.signIns.signIn(tenant.name, token)));
  await fails(node.features.signIns.signIn(tenant.name, token), "unavailable", "waiting for an issuer's keys");
  (await asked).writeHead(500).end();
  expect(new Set((await waiting).map(({ reason }) => reason?.code))).toEqual(new Set(["unauthorized"]));
});
