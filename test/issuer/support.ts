import { createRemoteJWKSet, jwtVerify } from "jose";
import { startNode } from "../support/chassis.js";
import { freeAddresses } from "../support/processes.js";

export const audience = "sts.amazonaws.com";

/** A node whose web listener is at its `--issuer-url`. */
export async function issuingNode(settings = {}) {
  const [webAddr] = await freeAddresses(1);
  return startNode({ webAddr, issuerUrl: `http://${webAddr}`, ...settings });
}

export const issuerAt = (url, tenant = "default") => `${url}/v1/issuers/${tenant}`;

/** Verifies as a stranger does, who knows only the issuer's URL. */
export async function verified(token, issuer) {
  const discovery = await (await fetch(`${issuer}/.well-known/openid-configuration`)).json();
  const algorithms = discovery.id_token_signing_alg_values_supported;
  const terms = { issuer, audience, algorithms, requiredClaims: ["exp", "iat", "sub"] };
  return (await jwtVerify(token, createRemoteJWKSet(new URL(discovery.jwks_uri)), terms)).payload;
}

export const [stack, principal] = ["api", "service:api"];

let tenants = 0;

/** A new tenant whose stack `api` has the source `aws`, and the sandbox `app` with a token in a variable. */
export async function tokenTenant(node, files = {}) {
  const name = `issuing-${++tenants}`;
  await node.client.call("tenant/create", { name });
  const client = node.clientFor({ tenant: name });
  const call = (op, params = {}) => client.call(op, params, { stack });
  const apply = (changes) => {
    const all = {
      "SOURCES/aws.yaml": `id_token:\n  audience: ${audience}\npull: any\n`,
      "SANDBOXES/app.yaml": "env:\n  TOKEN: lease:aws\n",
      ...files,
      ...changes,
    };
    const sandboxes = Object.keys(all).flatMap((path) => /^SANDBOXES\/(.*)\.yaml/.exec(path)?.[1] ?? []);
    const access = JSON.stringify({ principals: { [principal]: { sandboxes } } });
    return client.call("stack/apply", { stacks: { [stack]: { "ACCESS.yaml": access, ...all } } });
  };
  await apply({});
  return {
    ...{ name, client, call, apply },
    issuer: issuerAt(node.webUrl, name),
    events: async (type) => (await node.events(name)).filter((event) => (type ?? event.type) === event.type),
    mint: (params = {}) => call("delegate/mint", { principal, run: "nightly", allow: ["app"], ...params }),
    idToken: async ({ id }) =>
      (await client.open(await client.handOver(id, { stack }), ["app"])).get("TOKEN").toString(),
    /** Starts `txco run` in this tenant. */
    run: (args, options) =>
      node.startCli(["run", "--tenant", name, "--stack", stack, "--principal", principal, ...args], options),
  };
}
