// Sign-ins beside Vault's JWT login, and what expired ones leave behind.
import { join } from "node:path";
import { stringify } from "yaml";
import { startNode } from "../test/support/chassis.js";
import { audience, githubJob, startIssuer } from "../test/support/issuer.js";
import { setUpRelease } from "../test/support/release.js";
import { scratch } from "../test/support/scratch.js";
import { atLeast, type Figure } from "./figures.js";
import { compared } from "./growth.js";
import { indexCaughtUp, measure, secretValue, startOurs } from "./ours.js";
import { inTurns } from "./peer.js";
import { hasVault, startVault, type Vault } from "./vault.js";
import type { Load } from "./wrk.js";

const expiredCount = Number(process.env.BENCH_SIGN_INS ?? 100_000);
const stackCount = 200;
const claimsOf = (index: number) => ({ repository_id: `${index % stackCount}`, ref: githubJob.ref });
const times = <Item>(count: number, make: (index: number) => Item) =>
  Array.from({ length: count }, (_, index) => make(index));

/** A tenant in which each stack admits the main branch of a repository of its own. */
function setUp(client, url: string) {
  const stacks = times(stackCount, (index) => {
    const actors = [{ workload: { issuer: "ci", claims: claimsOf(index) } }];
    return [`api-${index}`, { "ACCESS.yaml": stringify({ principals: { [`service:api-${index}`]: { actors } } }) }];
  });
  const tenant = { "TENANT.yaml": stringify({ issuers: { ci: { url, audience, sign_ins_per_token: 1_000_000 } } }) };
  const secrets = { GITHUB_PAT: secretValue };
  return setUpRelease(client, { secrets, stacks: { ...Object.fromEntries(stacks), "_sys/tenant": tenant } });
}

/** A login names its role, so one role that takes every repository spares Vault nothing. */
async function vaultTrusting(url: string): Promise<Vault> {
  const vault = await startVault();
  await vault.api("sys/auth/jwt", { type: "jwt" });
  await vault.api("auth/jwt/config", { jwks_url: `${url}/keys`, bound_issuer: url });
  await vault.api("auth/jwt/role/ci", {
    role_type: "jwt",
    bound_audiences: [audience],
    bound_claims: { repository_owner_id: githubJob.repository_owner_id, ref: githubJob.ref },
    user_claim: "sub",
    token_policies: ["job"],
    token_ttl: "1h",
  });
  return vault;
}

export async function signIns(): Promise<Figure[]> {
  const [issuer, node] = [await startIssuer({ alg: "RS256" }), await startOurs()];
  await setUp(node.client, issuer.url);
  const vault = hasVault ? await vaultTrusting(issuer.url) : undefined;
  console.log(vault ? `The peer is Vault ${vault.version}.` : "Vault was not found; set VAULT_BIN to compare with it.");

  // Both check the signature of every request, so tokens may come round again.
  const exp = Math.floor(Date.now() / 1000) + 3600;
  const tokens = await Promise.all(times(1000, (index) => issuer.sign({ ...githubJob, ...claimsOf(index), exp })));
  const load = (url: string, body: string, connections: number): Load => ({
    url,
    method: "POST",
    header: "",
    tokens,
    body,
    connections,
  });
  const ours = (connections: number) =>
    load(`${node.url}/v1/tenants/default/sign-in`, '{"token":"TOKEN"}', connections);
  const theirs = (connections: number) =>
    vault && load(`${vault.url}/v1/auth/jwt/login`, '{"role":"ci","jwt":"TOKEN"}', connections);
  await measure(node, ours(64), 2);
  await vault?.measure(theirs(64), 2);

  const figures: Figure[] = [];
  for (const connections of [64, 1]) {
    const [value, against] = await inTurns(node, () => ours(connections), vault, theirs(connections));
    figures.push(
      {
        measure: `Sign-ins a second, ${connections} at once`,
        value: value.rate,
        against: against?.rate,
        target: atLeast(3),
      },
      { measure: "  p50 (ms)", value: value.p50Ms, against: against?.p50Ms },
      { measure: "  p99 (ms)", value: value.p99Ms, against: against?.p99Ms },
      { measure: "  the audit index's catch-up, counted above (ms)", value: value.catchUpMs },
    );
  }
  return figures;
}

/** A data folder with this many sign-ins, each by a token of its own, which all expired a day ago. */
async function historyOf(count: number) {
  const clock = () => Date.now() - 25 * 3_600_000;
  const [issuer, node] = [await startIssuer({ clock }), await startNode({ data: join(scratch(), "data"), clock })];
  await setUp(node.client, issuer.url);
  let next = 0;
  const signInUntilDone = async () => {
    for (let index = next++; index < count; index = next++) {
      await node.features.signIns.signIn(
        "default",
        await issuer.sign({ ...githubJob, ...claimsOf(index), run_id: `${index}` }),
      );
    }
  };
  await Promise.all(times(256, signInUntilDone));
  await indexCaughtUp(node);
  await node.stop();
  return node.data;
}

export async function expiredSignIns(): Promise<Figure[]> {
  const which = `with ${expiredCount.toLocaleString("en-US")} expired sign-ins against none`;
  return compared([await historyOf(expiredCount), await historyOf(0)], which);
}
