import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { peopleIssuers } from "../../src/client/index.js";
import { begin, whole } from "../network/support.js";
import { newAuthority } from "../support/certificates.js";
import { startNode } from "../support/chassis.js";
import { audience, githubJob, newKey, startIssuer } from "../support/issuer.js";
import { newKeyPair } from "../support/key-pairs.js";
import { LeakScanner } from "../support/leaks.js";
import { anId, fails, times, wholeSeconds } from "../support/tenant.js";
import { apiKey, openedBy, trustingTenant } from "./sign-in-support.js";

const [node, issuer] = await Promise.all([startNode(), startIssuer()]);
const sso = { url: issuer.url, client_id: "txco", people: true };

/** Signs in, and answers the claims that were recorded, as `name=value`. */
async function recorded(tenant, claims) {
  await tenant.signIn(issuer.sign(claims));
  return (await tenant.events("SignedIn")).at(-1).data.claims.map(({ name, value }) => `${name}=${value}`);
}

test("a job exchanges its token for a credential, and opens its sandbox with it", async () => {
  const tenant = await trustingTenant(node, issuer);
  const answer = await tenant.signIn(issuer.sign(githubJob));
  expect(answer).toEqual({ token: expect.any(String), credential: anId("tok"), expires_at: wholeSeconds });

  expect(await openedBy(node.clientFor({ tenant: tenant.name, token: answer.token }))).toBe(apiKey);
});

test("a job has its own refused network request explained, and another job does not", async () => {
  const tenant = await trustingTenant(node, issuer);
  const job = await tenant.clientOf(issuer.sign(githubJob));
  const terms = { principal: "service:api", run: "deploy", allow: ["app"] };
  const { id } = await job.call("delegate/mint", terms, { stack: "api" });
  const token = await job.handOver(id, { stack: "api" });
  const { rid } = await whole(await begin({ url: node.url }, token, issuer.url, "GET /"));

  expect((await job.call("audit/explain", { rid })).items).toMatchObject([{ kind: "use", reason: "origin_not_named" }]);
  const other = await tenant.clientOf(issuer.sign({ ...githubJob, run_id: "9002" }));
  await fails(other.call("audit/explain", { rid }), "txco_audit_not_found");
});

test("only the issuers for people are listed, and an unknown tenant has none", async () => {
  const tenant = await trustingTenant(node, issuer, { issuers: { sso } });
  expect(await peopleIssuers({ url: node.url, tenant: tenant.name })).toEqual([
    { name: "sso", url: issuer.url, client_id: "txco", scopes: ["openid", "email", "profile"] },
  ]);
  expect(await peopleIssuers({ url: node.url, tenant: "nobody" })).toEqual([]);
});

test("the same job on another branch is refused, and explain names the claim", async () => {
  const tenant = await trustingTenant(node, issuer);
  const refusal = await tenant.refusal(issuer.sign({ ...githubJob, ref: "refs/heads/a-strangers-words" }));
  expect(refusal).toMatchObject({ reason: "no_entry", summary: expect.stringMatching(/the claim ref\.$/) });
  expect(JSON.stringify(await tenant.events())).not.toContain("a-strangers-words");
});

describe("an issuer's keys", () => {
  test.each(["RS256", "PS384", "ES256", "EdDSA"])("may be %s, pasted as a JWK or in PEM", async (alg) => {
    const [key, other] = [newKey(alg), newKey(alg)];
    const asked = issuer.requests.length;
    for (const keys of [{ keys: [other.jwk, key.jwk] }, [other.pem, key.pem]]) {
      const tenant = await trustingTenant(node, issuer, { ci: { keys } });
      await tenant.signIn(issuer.sign(githubJob, { key }));
      await tenant.signIn(issuer.sign(githubJob, { key, header: { kid: undefined } }));
      expect(await tenant.refusal(issuer.sign(githubJob))).toMatchObject({ reason: "bad_signature" });
    }
    expect(issuer.requests).toHaveLength(asked);
  });

  test("that are private, damaged or weak are refused when they are applied, and so is a damaged ca", async () => {
    const { pem, jwk, privateKey } = newKey();
    const weak = newKeyPair("rsa", { modulusLength: 1024 }).publicKey.export({ format: "jwk" });
    for (const [ci, told] of [
      [{ keys: [privateKey.export({ format: "jwk" })] }, "never paste a private one"],
      [{ keys: [privateKey.export({ type: "pkcs8", format: "pem" })] }, "never paste a private one"],
      [{ keys: [pem.replace(/\n.{8}/, "\n")] }, "cut short"],
      [{ keys: [{ ...jwk, y: undefined }] }, "cut short"],
      [{ keys: [weak] }, "under 2048 bits"],
      [{ ca: "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n" }, "cut short"],
    ]) {
      await fails(trustingTenant(node, issuer, { ci }), "txco_stack_invalid_arg", told);
    }
  });

  test("come from jwks_url with no discovery, once for many sign-ins", async () => {
    const own = await startIssuer();
    const iss = "https://kubernetes.default.svc";
    const tenant = await trustingTenant(node, own, { ci: { url: iss, jwks_url: `${own.url}/keys` } });
    await Promise.all(times(3, () => tenant.signIn(own.sign({ ...githubJob, iss }))));
    const asked = own.requests.length;
    await Promise.all(times(20, () => tenant.signIn(own.sign({ ...githubJob, iss }))));
    expect(own.requests).toEqual(times(asked, () => "/keys"));
  });

  test("come over TLS only from a host that its ca vouches for", async () => {
    const [authority, stranger] = [newAuthority(), newAuthority("Another authority")];
    const own = await startIssuer({ tls: authority.issue("localhost") });
    const trusting = ({ cert }) => trustingTenant(node, own, { ci: { ca: cert && readFileSync(cert, "utf8") } });
    await (await trusting(authority)).signIn(own.sign(githubJob));
    for (const wrong of [stranger, {}]) {
      expect(await (await trusting(wrong)).refusal(own.sign(githubJob))).toMatchObject({ reason: "keys_unavailable" });
    }

    own.answer = (_request, response) =>
      response.end(JSON.stringify({ issuer: own.url, jwks_uri: `${issuer.url}/keys` }));
    const downgraded = await (await trusting(authority)).refusal(issuer.sign({ ...githubJob, iss: own.url }));
    expect(downgraded.summary).toContain("not https://");
  });
});

test("issuers that share a url are told apart by audience", async () => {
  const tenant = await trustingTenant(node, issuer, { issuers: { other: { url: issuer.url, audience: "other" } } });
  await tenant.signIn(issuer.sign({ ...githubJob, aud: ["unrelated", audience] }));
  const refusal = await tenant.refusal(issuer.sign({ ...githubJob, aud: "other" }));
  expect(refusal.summary).toContain("a token of other was refused");
});

describe("a sign-in records", () => {
  test("the claims that entries match on and those that name a GitHub job, and no others", async () => {
    const tenant = await trustingTenant(node, issuer, { claims: { repository_owner_id: 65, workflow: "dep*" } });
    const { actor, repository_owner, ref_type, ...kept } = githubJob;
    const expected = Object.entries(kept).map(([name, value]) => `${name}=${value}`);
    expect((await recorded(tenant, githubJob)).sort()).toEqual(expected.sort());
  });

  test("no email from a GitLab job", async () => {
    const tenant = await trustingTenant(node, issuer, { claims: { project_id: 20, ref_protected: true } });
    const job = { project_id: "20", ref_protected: "true", pipeline_id: "574", job_id: "302", user_login: "ana" };
    const emails = { user_email: "ana@example.com", sub: "ana@example.com", ref: "fix/ana@example.com" };
    expect(await recorded(tenant, { ...job, ...emails })).toEqual([
      "job_id=302",
      "pipeline_id=574",
      "project_id=20",
      "ref_protected=true",
    ]);
  });

  test("what a JSON Pointer names, and of a list only the items that an entry names", async () => {
    const claims = { "/kubernetes.io/namespace": "prod", "/a~1b/ok": true, teams: ["ops", "sre"], build: 7 };
    const tenant = await trustingTenant(node, issuer, { claims });
    const given = {
      "kubernetes.io": { namespace: "prod", pod: { name: "api-0" } },
      "a/b": { ok: true },
      teams: [...times(500, (index) => `team-${index}`), "sre"],
      build: 7,
    };
    expect(await recorded(tenant, given)).toEqual([
      "/a~1b/ok=true",
      "/kubernetes.io/namespace=prod",
      "/kubernetes.io/pod/name=api-0",
      "build=7",
      "teams=sre",
    ]);
  });

  test("a claim that an entry needs before a long list that a wildcard matches", async () => {
    const tenant = await trustingTenant(node, issuer, { claims: { teams: "team-*", repository_id: 4711 } });
    const claims = await recorded(tenant, { ...githubJob, teams: times(500, (index) => `team-${index}`) });
    expect(claims).toHaveLength(64);
    expect(claims).toEqual(expect.arrayContaining(["repository_id=4711", "teams=team-0", "run_id=9001"]));
  });

  test.each([
    ["holds an email", "refs/heads/ana@example.com"],
    ["is too long", `refs/heads/${"x".repeat(600)}`],
    ["is an object", { toString: "refs/heads/main" }],
  ])("no claim that %s, so that claim does not match", async (_why, ref) => {
    const tenant = await trustingTenant(node, issuer, { claims: { repository_id: 4711, ref: "refs/heads/*" } });
    expect(await tenant.refusal(issuer.sign({ ...githubJob, ref }))).toMatchObject({ reason: "no_entry" });
  });
});

describe("a person", () => {
  const account = { aud: "txco", sub: "account-0123456789", email: "Ana.Lopez@example.com", email_verified: true };
  const withPeople = () =>
    trustingTenant(node, issuer, {
      issuers: { sso },
      groups: { platform: { issuer: "sso", idp_group: "eng" } },
      people: [{ handle: "ana", email: "ana.lopez@example.com" }],
    });
  const lastSignIn = async (tenant) => (await tenant.events("SignedIn")).at(-1).data;

  test("is linked by a verified email once, and known by iss and sub from then on", async () => {
    const tenant = await withPeople();
    for (const email_verified of [false, "false", undefined]) {
      expect((await tenant.refusal(issuer.sign({ ...account, email_verified }))).summary).toContain(
        "no verified email",
      );
    }
    await tenant.signIn(issuer.sign(account));
    await tenant.signIn(issuer.sign({ ...account, email: "renamed@example.com" }));
    expect(await lastSignIn(tenant)).toMatchObject({ person: "ana" });
    expect(await tenant.refusal(issuer.sign({ ...account, sub: "another" }))).toMatchObject({
      reason: "unknown_person",
    });
  });

  test("is made by a group that the files name, and only that group is recorded", async () => {
    const tenant = await withPeople();
    await tenant.signIn(issuer.sign({ aud: "txco", sub: "2", name: "Bo", groups: ["chess", "eng"] }));
    const { person, idp_groups } = await lastSignIn(tenant);
    expect([person, idp_groups]).toEqual([expect.stringMatching(/^p-[0-9a-f]{12}$/), ["eng"]]);
    expect(await tenant.client.call("person/show", { person })).toMatchObject({ name: "Bo" });
  });

  test("who is disabled stays refused after the ledger's keys are rotated", async () => {
    const tenant = await withPeople();
    await tenant.signIn(issuer.sign(account));
    await tenant.client.call("person/disable", { person: "ana" });
    await tenant.client.call("ledger/rotate-keys", {});
    const again = issuer.sign({ ...account, email: undefined, groups: ["eng"] });
    expect(await tenant.refusal(again)).toMatchObject({ reason: "person_disabled" });
  });

  test("needs a sub, and a token that was issued to this client", async () => {
    const tenant = await withPeople();
    expect((await tenant.refusal(issuer.sign({ ...account, sub: undefined }))).summary).toContain("claim sub");
    const others = issuer.sign({ ...account, aud: ["txco", "wiki"], azp: "wiki" });
    expect((await tenant.refusal(others)).summary).toContain("claim azp");
  });

  test("and a job leave sign-ins that replay, among refusals", async () => {
    const tenant = await withPeople();
    await openedBy(await tenant.clientOf(issuer.sign(githubJob)));
    for (const claims of [account, { aud: "txco", sub: "2", groups: "eng" }]) await tenant.signIn(issuer.sign(claims));
    for (const claims of [
      { aud: "txco", sub: "3" },
      { ...githubJob, ref: "x" },
    ])
      await tenant.refusal(issuer.sign(claims));
    const replayed = await tenant.client.call("audit/replay", {});
    expect(replayed).toMatchObject({ decisions: 5, matched: 5 });
  });

  test("leaves no token, email or sub in the data folder", async () => {
    const [tenant, leaks] = [await withPeople(), new LeakScanner()];
    const idToken = await issuer.sign({ ...account, sub: leaks.plant("the sub") });
    leaks.watch("the ID token", idToken.split(".")[1]);
    leaks.watch("the email", "ana.lopez@example.com");
    leaks.watch("the credential", (await tenant.signIn(idToken)).token);
    await tenant.client.call("audit/trace", {});
    expect(leaks.findInFolder(node.data)).toEqual([]);
  });
});

test("a request that is no sign-in is told what is wrong with it", async () => {
  const post = async (body) => {
    const answer = await fetch(`${node.url}/v1/tenants/default/sign-in`, { method: "POST", body });
    return [answer.status, (await answer.json()).error.message];
  };
  expect(await post("")).toEqual([400, expect.stringContaining("token: is required")]);
  expect(await post(JSON.stringify({ token: "x".repeat(70_000) }))).toEqual([400, expect.stringContaining("65536")]);
});

test("a token may have the line ending of the file that it came from", async () => {
  const tenant = await trustingTenant(node, issuer, { ci: { sign_ins_per_token: 1 } });
  const token = await issuer.sign({ ...githubJob, jti: undefined });
  await tenant.signIn(`${token}\r\n`);
  await fails(tenant.signIn(token), "txco_signin_unauthorized");
});
