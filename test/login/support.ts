import { expect } from "vitest";
import { setSecret } from "../support/release.js";

const secrets = { staging: "staging-dsn-0123456789", production: "production-dsn-0123456789" };

/** A program that prints whose secret it got, which masking would hide. */
export const showEnvironment = ["--", "sh", "-c", 'echo "${DSN%%-*}" | tr a-z A-Z'];

/** The stack `api-ENV`, with the sandboxes `app` and `deploy`, and these actors (a YAML list). */
function apiStack(environment, actors) {
  const access = `principals:\n  service:api-${environment}:\n    sandboxes: [app, deploy]\n    actors: ${actors}\npull: any\n`;
  const sandbox = "env:\n  DSN: secret:DSN\n";
  return { "SANDBOXES/app.yaml": sandbox, "SANDBOXES/deploy.yaml": sandbox, "ACCESS.yaml": access };
}

let tenants = 0;

/** A new tenant with the people ana and bo, and the stacks api-staging and api-production. */
export async function newTeam(node, { staging = "[]", production = "[]", tenantFile, stacks } = {}) {
  const name = `team-${++tenants}`;
  await node.client.call("tenant/create", { name });
  const client = node.clientFor({ tenant: name });
  for (const handle of ["ana", "bo"]) await client.call("person/add", { handle, email: `${handle}@example.com` });
  await client.call("stack/apply", {
    stacks: {
      "api-staging": apiStack("staging", staging),
      "api-production": apiStack("production", production),
      ...(tenantFile && { "_sys/tenant": { "TENANT.yaml": tenantFile } }),
      ...stacks,
    },
  });
  for (const [stack, value] of Object.entries(secrets))
    await setSecret(client, "DSN", value, { stack: `api-${stack}` });
  return {
    name,
    client,
    events: async (type) => (await node.events(name)).filter((event) => event.type === type),
    /** A personal credential: the variables that use it, and a client that does. */
    async as(person) {
      const { token } = await client.call("token/create", { person });
      const env = { TXCO_URL: node.url, TXCO_TENANT: name, TXCO_TOKEN: token };
      return { env, client: node.clientFor({ tenant: name, token }) };
    },
  };
}

export function ended(code, stdout = "", stderr = "") {
  return { code, stdout: expect.stringContaining(stdout), stderr: expect.stringContaining(stderr) };
}
