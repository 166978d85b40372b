import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { signIn } from "../../src/client/index.js";
import { newAuthority } from "../support/certificates.js";
import { startNode } from "../support/chassis.js";
import { startGitHubStandIn } from "../support/github-tokens.js";
import { audience, githubJob, startIssuer } from "../support/issuer.js";
import { start, txco, txcoBin } from "../support/processes.js";
import { lacks, scratch, writeFiles } from "../support/scratch.js";
import { fails, patience } from "../support/tenant.js";
import { ended, newTeam, showEnvironment } from "./support.js";

const job = (issuer) => `{ workload: { issuer: ${issuer}, claims: { repository_id: 4711, ref: refs/heads/main } } }`;

let node;
let team;
let github;
let cluster;
let place;
beforeAll(async () => {
  [node, github, cluster] = await Promise.all([startNode(), startIssuer(), startIssuer()]);
  team = await newTeam(node, {
    tenantFile: `issuers:
  github: { url: "${github.url}", audience: "${node.url}", sign_ins_per_token: 1 }
  cluster: { url: "${cluster.url}", audience: "${audience}", session_ttl: 12s }`,
    staging: "[{ person: ana }]",
    production: `[${job("github")}, ${job("cluster")}]`,
  });
  place = { TXCO_URL: node.url, TXCO_TENANT: team.name, XDG_STATE_HOME: scratch() };
});

const whoami = (env) => txco(["whoami"], { env });
const idToken = () => github.sign({ ...githubJob, aud: node.url });

/** Writes the profile that `txco login` would, with a personal credential in it. */
async function signedIn({ ttl = 3600, home = scratch(), ...changes } = {}) {
  const { id, token, expires_at } = await team.client.call("token/create", { person: "ana", ttl });
  const login = { url: node.url, tenant: team.name, issuer: "sso", credential: id, token, expires_at, ...changes };
  writeFiles(home, { "txco/profile.json": JSON.stringify({ logins: [login] }) });
  return { XDG_CONFIG_HOME: home, XDG_STATE_HOME: home };
}

/** A run that renews every four seconds, and whose program opens its sandbox once `go` is called. */
function startRenewing(env) {
  const gate = join(scratch(), "go");
  const script = `echo started; until [ -e "$0" ]; do sleep 0.1; done; "$TXCO_BIN" sandbox app -- echo opened`;
  const flags = ["--allow", "app", "--renew", "--ttl", "8s"];
  return {
    ...start(txcoBin, ["run", ...flags, "--", "sh", "-c", script, gate], { env }),
    go: () => writeFileSync(gate, ""),
  };
}

async function untilAMintBy(wanted) {
  await expect.poll(async () => wanted((await team.events("RunGrantMinted")).at(-1).actor.id), patience).toBe(true);
}

test("the first of these is used: TXCO_TOKEN, a matching client.json, an ID token, the profile", async () => {
  const file = join(scratch({ token: `\ufeff${await idToken()}\r\n` }), "token");
  const sources = [
    ["TXCO_TOKEN", (await team.as("bo")).env],
    ["client.json", { TXCO_DATA: node.data }],
    ["TXCO_ID_TOKEN", { TXCO_ID_TOKEN: await idToken() }],
    ["TXCO_ID_TOKEN_FILE", { TXCO_ID_TOKEN_FILE: file }],
    ["GitHub Actions", (await startGitHubStandIn(github)).env],
    ["profile.json", await signedIn()],
  ];
  for (const [index, [name]] of sources.entries()) {
    const { stdout, stderr } = await whoami(Object.assign({}, place, ...sources.slice(index).map(([, env]) => env)));
    expect(stdout + stderr).toMatch(new RegExp(`^from .*${name}$`, "m"));
  }
});

test.each(["TXCO_RUN_GRANT", "TXCO_SEAT"])(
  "work that has %s uses neither an ID token nor the profile",
  async (name) => {
    const env = { ...place, ...(await signedIn()), TXCO_ID_TOKEN: await idToken(), [name]: "held" };
    expect(await whoami(env)).toMatchObject(ended(2, "", "TXCO_TOKEN"));
  },
);

describe("a job, with a stand-in for GitHub's token endpoint", () => {
  const showVariables = ["run", "--sandbox", "app", "--", "sh", "-c", "env | cut -d= -f1"];

  test("signs in afresh for each command, for the audience TXCO_URL, and its work cannot", async () => {
    const { env, audiences } = await startGitHubStandIn(github);
    const options = { env: { ...place, ...env, TXCO_ID_AUDIENCE: "" } };
    expect(await txco(["run", "--sandbox", "deploy", ...showEnvironment], options)).toMatchObject(
      ended(0, "PRODUCTION"),
    );
    const inherited = await txco(showVariables, options);
    expect(inherited).toMatchObject(ended(0, "TXCO_RUN_GRANT"));
    expect(inherited.stdout).not.toMatch(/ACTIONS_ID_TOKEN|TXCO_ID_/);
    expect(audiences).toEqual([node.url, node.url]);
  });

  test("that signs in some other way leaves GitHub's variables to its work", async () => {
    const { env } = await startGitHubStandIn(github);
    const { stdout } = await txco(showVariables, { env: { ...place, ...env, TXCO_ID_TOKEN: await idToken() } });
    expect(stdout).toContain("ACTIONS_ID_TOKEN_REQUEST_TOKEN");
    expect(stdout).not.toContain("TXCO_ID_");
  });

  test("on another branch is refused, with a command that names the claim", async () => {
    const { env } = await startGitHubStandIn(github, { ref: "refs/heads/try" });
    const refused = await txco(showVariables, { env: { ...place, ...env } });
    expect(refused.code).toBe(77);
    const [, words] = /txco (audit explain rid_.*)$/m.exec(refused.stderr);
    expect((await node.cli(words.split(" "))).stdout).toMatch(/FAIL.*claim.* ref/);
  });

  test("has its own refusal explained under a new sign-in, and another run of it does not", async () => {
    const place = { url: node.url, tenant: team.name };
    const signInAs = async (claims) => {
      const { token } = await signIn(place, await github.sign({ ...githubJob, aud: node.url, ...claims }));
      return node.clientFor({ ...place, token });
    };
    const asked = { principal: "service:api-staging", run: "try", allow: ["app"] };
    const { rid } = await fails((await signInAs()).call("delegate/mint", asked), "txco_delegate_forbidden");
    expect((await (await signInAs()).call("audit/explain", { rid })).items).toMatchObject([{ verdict: "refuse" }]);
    await fails((await signInAs({ run_id: "9002" })).call("audit/explain", { rid }), "txco_audit_not_found");
  });

  test("is told the audience that was refused, and when GitHub gives no token", async () => {
    const { env } = await startGitHubStandIn(github);
    expect(await whoami({ ...place, ...env, TXCO_ID_AUDIENCE: "other" })).toMatchObject(
      ended(1, "", "audience is other"),
    );
    const denied = await whoami({ ...place, ...env, ACTIONS_ID_TOKEN_REQUEST_TOKEN: "stale" });
    expect(denied).toMatchObject(ended(69, "", "id-token: write"));
  });
});

test("what is no ID token is sent nowhere, and is not repeated", async () => {
  const mistakes = [{ TXCO_ID_TOKEN: node.token }, { TXCO_ID_TOKEN_FILE: node.token }];
  for (const env of mistakes) {
    const result = await whoami({ ...place, ...env });
    expect(result).toMatchObject(ended(2, "", Object.keys(env)[0]));
    expect(result.stderr).not.toContain(node.token);
  }
});

describe("the profile", () => {
  test("is not used for another address, another tenant or a data folder that is named", async () => {
    const env = await signedIn();
    expect(await whoami({ ...env, TXCO_URL: `${node.url}/` })).toMatchObject(ended(0, "ana"));
    expect(await whoami({ ...env, TXCO_URL: node.webUrl })).toMatchObject(ended(2, "", "not signed in here"));
    expect(await whoami({ ...env, TXCO_TENANT: "other" })).toMatchObject(
      ended(69, "", "txco login URL --tenant other"),
    );
    expect(await txco(["whoami", "--data", scratch()], { env })).toMatchObject(ended(69, "", "no chassis has written"));
  });

  test("says how to sign in again once it has expired", async () => {
    const result = await whoami(await signedIn({ expires_at: "2020-01-01T00:00:00Z" }));
    expect(result).toMatchObject(ended(1, "", `run: txco login ${node.url} --tenant ${team.name}`));
  });

  test("is deleted by a logout that the chassis does not take, which says what is left to do", async () => {
    const env = await signedIn({ url: node.webUrl });
    expect(await txco(["logout"], { env })).toMatchObject(ended(1, "", "txco auth token revoke tok_"));
    expect(existsSync(join(env.XDG_CONFIG_HOME, "txco/profile.json"))).toBe(false);
  });
});

test("a program that outlives its sign-in ends with no complaint and no refusal on the record", async () => {
  const home = scratch();
  const env = await signedIn({ home });
  const gate = join(home, "go");
  const script = 'echo started; sleep 4.1; until [ -e "$0" ]; do sleep 0.1; done';
  const run = start(txcoBin, ["run", "--allow", "app", "--ttl", "3s", "--", "sh", "-c", script, gate], { env });
  await run.prints(/started/);
  await team.client.call("token/revoke", { id: (await team.events("CredentialIssued")).at(-1).data.credential });
  const refusals = await team.events("CredentialRefused");
  writeFileSync(gate, "");
  expect(await run.ended).toMatchObject({ code: 0, stderr: "" });
  expect(await team.events("CredentialRefused")).toEqual(refusals);
});

test.skipIf(lacks("openssl"))("txco login trusts an issuer's `ca`, and says what fails at an issuer", async () => {
  const authority = newAuthority();
  const issuer = await startIssuer({ tls: authority.issue("localhost") });
  const ca = JSON.stringify(readFileSync(authority.cert, "utf8"));
  const login = async (more) => {
    const { name } = await newTeam(node, {
      tenantFile: `issuers: { sso: { url: "${issuer.url}", client_id: txco, people: true${more} } }`,
    });
    return txco(["login", node.url, "--tenant", name, "--device"]);
  };
  expect(await login("")).toMatchObject(ended(1, "", "certificate"));
  expect(await login(`, ca: ${ca}`)).toMatchObject(ended(1, "", `at ${issuer.url} failed: it has no device flow`));
});

describe("txco run --renew", () => {
  test("signs in again from the token file as it is by then", async () => {
    const folder = scratch({ token: await cluster.sign(githubJob) });
    const run = startRenewing({ ...place, TXCO_ID_TOKEN_FILE: join(folder, "token") });
    await run.prints(/started/);
    writeFiles(folder, { token: await cluster.sign(githubJob) });
    const signIns = async () => (await team.events("SignedIn")).filter(({ data }) => data.issuer === "cluster");
    const [{ data: first }] = await signIns();
    await untilAMintBy((credential) => credential !== first.credential);
    await team.client.call("token/revoke", { id: first.credential });
    run.go();
    expect(await run.ended).toMatchObject({ code: 0, stdout: "started\nopened\n", stderr: "" });
    expect((await signIns()).at(-1).data.token).not.toEqual(first.token);
  });

  test("takes up a person's new sign-in", async () => {
    const env = await signedIn({ expires_at: new Date(Date.now() + 15_000).toISOString() });
    const run = startRenewing(env);
    await run.prints(/started/);
    await signedIn({ home: env.XDG_CONFIG_HOME });
    const { credential: next } = (await team.events("CredentialIssued")).at(-1).data;
    await untilAMintBy((credential) => credential === next);
    run.go();
    expect(await run.ended).toMatchObject(ended(0, "opened"));
  });
});
