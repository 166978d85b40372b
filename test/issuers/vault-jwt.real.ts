import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { hasVault, startVault, vaultBin } from "../../bench/vault.js";
import { issuingNode, tokenTenant } from "../issuer/support.js";
import { start } from "../support/processes.js";

const manual = readFileSync(new URL("../../docs/guides/identity-tokens.md", import.meta.url), "utf8");
const recipe = manual.slice(manual.indexOf("## Vault"));
const [source, sandbox] = [...recipe.matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text);
const [setUp, login] = [...recipe.matchAll(/```sh\n(.*?)```/gs)].map(([, script]) => script);

test.skipIf(!hasVault)("Vault accepts a run's token at its JWT login, by the manual's recipe", async () => {
  const [vault, node] = await Promise.all([startVault(), issuingNode()]);
  const tenant = await tokenTenant(node, {
    "SOURCES/vault.yaml": source,
    "SANDBOXES/vault.yaml": sandbox,
  });
  await vault.api("sys/policies/acl/admin", {
    policy: 'path "*" { capabilities = ["create", "read", "update", "sudo"] }',
  });
  const { client_token } = (await vault.api("auth/token/create", { policies: ["admin"] })).auth;
  const env = { ...vault.env, PATH: `${dirname(vaultBin)}:${process.env.PATH}` };
  const script = setUp.replace("https://txco.example.com/v1/issuers/default", tenant.issuer);
  expect(await start("sh", ["-ec", script], { env: { ...env, VAULT_TOKEN: client_token } }).ended).toMatchObject({
    code: 0,
  });

  const [, flags, inRun] = /txco run (.*) -- sh -c '(.*)'/s.exec(login);
  const logsIn = async (run) => {
    const ended = await tenant.run([...flags.split(" "), "--run", run, "--", "sh", "-c", inRun], { env }).ended;
    expect(ended).toMatchObject({ code: 0 });
    const { data } = await vault.api("auth/token/lookup-self", undefined, ended.stdout.trim());
    expect(data).toMatchObject({ policies: ["api", "default"], meta: { run } });
  };
  await logsIn("first");
  await tenant.client.call("ledger/rotate-keys", {});
  await logsIn("rotated");
  await tenant.client.call("issuer/replace-keys", {});
  await logsIn("replaced");

  const refused = (jwt) => expect(vault.api("auth/jwt/login", { role: "api", jwt })).rejects.toThrow("400");
  // For another audience; and for this one, from another tenant.
  await refused(await tenant.idToken(await tenant.mint()));
  const other = await tokenTenant(node, { "SOURCES/aws.yaml": source.replace("reviewed", "any") });
  await refused(await other.idToken(await other.mint()));
});
