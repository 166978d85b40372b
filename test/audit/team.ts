import { audience, githubJob, startIssuer } from "../support/issuer.js";
import { setSecret } from "../support/release.js";
import { sandboxFiles } from "../support/tenant.js";

const tenantFile = `
groups:
  platform: { members: [kim, bo] }
roles:
  operator: [{ person: ana }]
pull: { SHARED: any }
`;

export const apiAccess = `
principals:
  service:api:
    sandboxes: [app, deploy]
    actors:
      - { group: platform, sandboxes: [app] }
      - { person: lee, until: 2026-03-10 }
pull: any
editors: [{ person: bo }]
`;

const webAccess = "principals:\n  service:web: { sandboxes: [app], actors: [{ person: kim }] }\npull: any\n";

export const apiFiles = (access = apiAccess) => ({
  "ACCESS.yaml": access,
  ...sandboxFiles({ app: { DB: "DB_DSN", SHARED: "SHARED" }, deploy: { KEY: "DEPLOY_KEY" } }),
});

let tenants = 0;

/** A tenant with four people and two services. `people.kim` is her personal credential, with a client that uses it. */
export async function teamTenant(node, name = `team-${++tenants}`) {
  if (name !== "default") await node.client.call("tenant/create", { name });
  const client = node.clientFor({ tenant: name });
  const holding = ({ id, token }) => {
    const own = node.clientFor({ tenant: name, token });
    let runs = 0;
    const mint = (stack, params) =>
      own.call(
        "delegate/mint",
        { principal: `service:${stack}`, run: `${id}-${++runs}`, allow: ["app"], ...params },
        { stack },
      );
    /** Mints and opens. */
    const run = async (stack, params) => {
      const grant = await mint(stack, params);
      await own.open(await own.handOver(grant.id, { stack }), params?.allow ?? ["app"]);
      return grant;
    };
    return { id, token, client: own, mint, run };
  };
  const credential = async (terms, by = client) => holding(await by.call("token/create", terms));

  const people = {};
  for (const [handle, name] of Object.entries({ ana: "Ana Ruiz", bo: "Bo Chen", kim: "Kim Lee", lee: undefined })) {
    await client.call("person/add", { handle, name, email: `${handle}@example.com` });
    people[handle] = await credential({ person: handle });
  }
  await setSecret(client, "SHARED", "shared-value-0123456789");
  await setSecret(client, "DB_DSN", "api-dsn-0123456789", { stack: "api" });
  await setSecret(client, "DEPLOY_KEY", "deploy-key-0123456789", { stack: "api" });
  await setSecret(client, "WEB_KEY", "web-key-0123456789", { stack: "web" });
  const apply = (stacks) => client.call("stack/apply", { stacks });
  await apply({
    "_sys/tenant": { "TENANT.yaml": tenantFile },
    api: apiFiles(),
    web: { "ACCESS.yaml": webAccess, ...sandboxFiles({ app: { KEY: "WEB_KEY" } }) },
  });
  return {
    ...{ name, client, people, credential, holding, apply },
    ask: (question, params = {}) => client.call(`audit/${question}`, params),
    cli: (args, options) => node.cli(["--tenant", name, ...args], options),
    json: (args) => node.json(["--tenant", name, ...args]),
    events: () => node.events(name),
  };
}

/** Gives the team a CI job that deploys, and an issuer's group `oncall` that runs the app. Both sign in to a stand-in. */
export async function withSignIns(node, { name, apply, holding }, clock) {
  const [github, sso] = await Promise.all([startIssuer({ clock }), startIssuer({ clock })]);
  const issuers = `issuers:
  github: { url: "${github.url}", audience: "${audience}" }
  sso: { url: "${sso.url}", client_id: txco, people: true }`;
  const actors = `actors:
      - { workload: { issuer: github, claims: { repository_id: 4711, ref: refs/heads/main } }, sandboxes: [deploy] }
      - { group: oncall, sandboxes: [app] }`;
  const groups = tenantFile.replace("groups:", "groups:\n  oncall: { issuer: sso, idp_group: eng-oncall }");
  await apply({
    "_sys/tenant": { "TENANT.yaml": issuers + groups },
    api: apiFiles(apiAccess.replace("actors:", actors)),
  });
  const signIn = async (jwt) => {
    const request = {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ token: await jwt }),
    };
    const response = await fetch(`${node.url}/v1/tenants/${name}/sign-in`, request);
    const { credential: id, token } = await response.json();
    return response.ok ? holding({ id, token }) : { rid: response.headers.get("txco-rid") };
  };
  return {
    job: (claims) => signIn(github.sign({ ...githubJob, ...claims })),
    onCall: (handle) =>
      signIn(
        sso.sign({
          aud: "txco",
          sub: handle,
          email: `${handle}@example.com`,
          email_verified: true,
          groups: ["eng-oncall"],
        }),
      ),
  };
}
