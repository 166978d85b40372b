import { expect, test } from "vitest";
import { peopleIssuers } from "../../src/client/index.js";
import { startNode } from "../support/chassis.js";
import { githubJob, startIssuer } from "../support/issuer.js";
import { anId, fails, wholeSeconds } from "../support/tenant.js";
import { apiKey, trustingTenant } from "./sign-in-support.js";

const [node, issuer] = await Promise.all([startNode(), startIssuer()]);
const sso = { url: issuer.url, client_id: "txco", people: true };

test("a job exchanges its token for a credential, and opens its sandbox with it", async () => {
  const tenant = await trustingTenant(node, issuer);
  const answer = await tenant.signIn(issuer.sign(githubJob));
  expect(answer).toEqual({ token: expect.any(String), credential: anId("tok"), expires_at: wholeSeconds });

  const job = node.clientFor({ tenant: tenant.name, token: answer.token });
  const terms = { principal: "service:api", run: "deploy", allow: ["app"] };
  const { id } = await job.call("delegate/mint", terms, { stack: "api" });
  const env = await job.open(await job.handOver(id, { stack: "api" }), ["app"]);
  expect(env.get("KEY").toString()).toBe(apiKey);
  await fails(tenant.signIn(issuer.sign({ ...githubJob, ref: "refs/heads/fork" })), "txco_signin_unauthorized");
});

test("only the issuers for people are listed, and an unknown tenant has none", async () => {
  const tenant = await trustingTenant(node, issuer, { issuers: { sso } });
  expect(await peopleIssuers({ url: node.url, tenant: tenant.name })).toEqual([
    { name: "sso", url: issuer.url, client_id: "txco", scopes: ["openid", "email", "profile"] },
  ]);
  expect(await peopleIssuers({ url: node.url, tenant: "nobody" })).toEqual([]);
});

test("a person's first sign-in links their verified email", async () => {
  const tenant = await trustingTenant(node, issuer, {
    issuers: { sso },
    people: [{ handle: "ana", email: "ana@example.com" }],
  });
  await tenant.signIn(issuer.sign({ aud: "txco", sub: "1", email: "Ana@example.com", email_verified: true }));
  expect((await tenant.events("SignedIn")).map(({ data }) => data.person)).toEqual(["ana"]);
});
