import { expect } from "vitest";
import { stringify } from "yaml";
import { signIn } from "../../src/client/index.js";
import { audience } from "../support/issuer.js";
import { setSecret } from "../support/release.js";
import { fails, sandboxFiles } from "../support/tenant.js";

export const onMain = { repository_id: "4711", ref: "refs/heads/main" };
export const apiKey = "api-key-0123456789";

export function tenantStack(file) {
  return { "_sys/tenant": { "TENANT.yaml": stringify(file) } };
}

/** The stack `api`, whose principal these actors may act as. */
function apiStack(actors) {
  const access = { principals: { "service:api": { sandboxes: ["app"], actors } }, pull: "any" };
  return { api: { ...sandboxFiles({ app: { KEY: "API_KEY" } }), "ACCESS.yaml": stringify(access) } };
}

let made = 0;

/** A new tenant that trusts `issuer` as `ci`, and lets a job with `claims` act as `service:api`. */
export async function trustingTenant(node, issuer, { ci, claims = onMain, actors, people = [], ...file } = {}) {
  const name = `trusting-${++made}`;
  await node.client.call("tenant/create", { name });
  const client = node.clientFor({ tenant: name });
  for (const person of people) await client.call("person/add", person);
  await setSecret(client, "API_KEY", apiKey, { stack: "api" });
  const tenantFile = { ...file, issuers: { ci: { url: issuer.url, audience, ...ci }, ...file.issuers } };
  const stacks = { ...tenantStack(tenantFile), ...apiStack(actors ?? [{ workload: { issuer: "ci", claims } }]) };
  await client.call("stack/apply", { stacks });

  const signInWith = async (token, at = node) => signIn({ url: at.url, tenant: name }, await token);
  return {
    name,
    client,
    tenantFile,
    /** Each of these takes a token, or the promise of one. */
    signIn: signInWith,
    clientOf: async (token) => node.clientFor({ tenant: name, token: (await signInWith(token)).token }),
    /** Expects a 401, and answers what an auditor is told of it. */
    async refusal(token) {
      const { rid, status, message } = await fails(signInWith(token), "txco_signin_unauthorized");
      expect([status, message]).toEqual([
        401,
        `the sign-in was refused; an auditor sees why with: txco audit explain ${rid}`,
      ]);
      return { rid, ...(await client.call("audit/explain", { rid })).items[0] };
    },
    events: async (type) => (await node.events(name)).filter((event) => (type ?? event.type) === event.type),
  };
}

/** The secret that a signed-in client gets from the stack `api`. */
export async function openedBy(client) {
  const terms = { principal: "service:api", run: "deploy", allow: ["app"] };
  const { id } = await client.call("delegate/mint", terms, { stack: "api" });
  const env = await client.open(await client.handOver(id, { stack: "api" }), ["app"]);
  return env.get("KEY").toString();
}
