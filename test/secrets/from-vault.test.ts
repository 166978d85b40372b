import { expect, test } from "vitest";
import { newAuthority } from "../support/certificates.js";
import { startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { setSecret } from "../support/release.js";
import { lacks } from "../support/scratch.js";
import { fails, times } from "../support/tenant.js";
import { startVaultStandIn } from "../support/vault-stand-in.js";
import { importingTenant } from "./vault-support.js";

const node = await startNode();
const scanner = new LeakScanner();
const [token, value] = [scanner.plant("the token"), scanner.plant("a value")];
const answering = (status, body, headers) => (response) => response.writeHead(status, headers).end(body);

async function importing(secrets, options) {
  const vault = await startVaultStandIn(secrets, options);
  return { vault, ...(await importingTenant(node, scanner, { VAULT_ADDR: vault.url, VAULT_TOKEN: `${token}\r\n` })) };
}

test("a dry run shows each field's name, and the import stores them under those names", async () => {
  const { run, stored, vault } = await importing({
    api: { "api-key": value, unset: null },
    "api/db #1/café": answering(200, '{"data":{"data":{"id":12345678901234567890,"hosts":["a"]}}}'),
  });
  const dry = await run(["team/kv/api", "--dry-run", "--stack", "api"], { VAULT_NAMESPACE: "acme/prod" });
  expect(dry.stdout).toMatch(/team\/kv\/api#api-key +API_KEY +stack:api +new/);
  expect(dry.stderr).toContain("team/kv/api#unset is empty, and is skipped");
  expect(await stored()).toEqual({});
  for (const { headers } of vault.requests)
    expect(headers).toMatchObject({ "x-vault-token": token, "x-vault-namespace": "acme/prod" });

  expect(JSON.parse((await run(["team/kv/api", "--json", "dev"])).stdout)).toMatchObject({ count: 3, dry_run: false });
  expect(await stored()).toEqual({ API_KEY: value, DB_1_CAFE_ID: "12345678901234567890", DB_1_CAFE_HOSTS: '["a"]' });
});

test("one run names every problem and stores nothing, and the flags that it suggests cure them", async () => {
  const { run, stored, name } = await importing({
    "app/a": { "b-c": value, "b.c": "other", taken: value, huge: "x".repeat(65_537) },
    "app/2fa": { "\u001b[2J": value },
    "app/deleted": answering(404, '{"data":{"data":null,"metadata":{"destroyed":true}}}'),
    "app/private": answering(403, JSON.stringify({ errors: [token] })),
  });
  const client = node.clientFor({ tenant: name });
  await setSecret(client, "A_TAKEN", "before");
  const { code, stderr } = await run(["team/kv/app", "--skip", "team/kv/app/typo"]);
  expect([code, ...stderr.trimEnd().split("\n")]).toEqual([
    1,
    expect.stringContaining("--skip team/kv/app/typo matches nothing"),
    expect.stringContaining("team/kv/app/deleted is deleted"),
    expect.stringContaining("give it read on team/kv/data/app/private"),
    expect.stringContaining("team/kv/app/2fa#\\u001b[2J would be 2FA_2J, which is no secret's name"),
    expect.stringContaining("team/kv/app/a#b-c and team/kv/app/a#b.c would both be A_B_C"),
    expect.stringContaining("team/kv/app/a#huge is over 65536 bytes"),
    expect.stringContaining("A_TAKEN, which is stored already"),
    "txco: nothing was imported",
  ]);
  const racing = ["FREE", "A_TAKEN"].map((name) => ({ name, value_base64: btoa(value) }));
  await fails(client.call("secret/import", { secrets: racing, only_new: true }), "txco_secret_conflict");
  expect(await stored()).toEqual({ A_TAKEN: "before" });

  const skips = ["deleted", "private", "2fa", "a#huge"].flatMap((path) => ["--skip", `team/kv/app/${path}`]);
  await run(["team/kv/app", ...skips, "--rename", "team/kv/app/a#b.c=OTHER", "--replace"]);
  expect(await stored()).toEqual({ A_B_C: value, A_TAKEN: value, OTHER: "other" });
});

test("the token does not follow a redirect to another server", async () => {
  const other = await startVaultStandIn({ api: { key: value } });
  const { run } = await importing({ api: answering(307, "", { location: `${other.url}/v1/team/kv/data/api` }) });
  expect(await run(["team/kv/api"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`redirects to ${other.url}`),
  });
  expect(other.requests).toEqual([]);
});

test.each([
  [
    "an answer that is cut short",
    { api: answering(200, `{"data":{"data":{"key":"${value}`) },
    "not one that Vault gives",
  ],
  ["too many fields", { api: Object.fromEntries(times(501, (n) => [`k${n}`, value])) }, "more than 500 fields"],
  ["too many paths", Object.fromEntries(times(2001, (n) => [`api/${n}`, {}])), "more than 2000 secrets and folders"],
])("%s stores nothing", async (_what, secrets, message) => {
  const { run, stored } = await importing(secrets);
  expect(await run(["team/kv/api"])).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  expect(await stored()).toEqual({});
});

test.skipIf(lacks("openssl"))("a private authority is trusted only through VAULT_CACERT", async () => {
  const authority = newAuthority();
  const { run, vault, stored } = await importing({ api: { key: value } }, { tls: authority.issue("localhost") });
  expect(await run(["team/kv/api"])).toMatchObject({ code: 69, stderr: expect.stringContaining("VAULT_CACERT") });
  expect(vault.requests).toEqual([]);
  await run(["team/kv/api"], { VAULT_CACERT: authority.cert });
  expect(await stored()).toEqual({ KEY: value });
});
