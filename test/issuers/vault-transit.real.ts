import { existsSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { hasVault, startVault, vaultBin } from "../../bench/vault.js";
import { open, secretValue } from "../fleet/support.js";
import { startNode, startProcess } from "../support/chassis.js";
import { start, txcoBin } from "../support/processes.js";
import { mintToken, setUpRelease } from "../support/release.js";
import { scratch } from "../support/scratch.js";

const manual = readFileSync(new URL("../../docs/guides/keys.md", import.meta.url), "utf8");
const section = manual.slice(manual.indexOf("## The master key in a KMS"));
const [newKey, serving, moving] = [...section.matchAll(/```sh\n(.*?)```/gs)].map(([, script]) => script);
const command = /COMMAND='(.*)'/.exec(serving)[1];

test.skipIf(!hasVault)("Vault's transit engine holds the master key, by the manual's commands", async () => {
  const [vault, first] = await Promise.all([startVault(), startNode()]);
  await setUpRelease(first.client);
  await first.stop();
  const { data } = first;
  const tokenFor = async (name, policy) => {
    await vault.api(`sys/policies/acl/${name}`, { policy });
    return (await vault.api("auth/token/create", { policies: [name] })).auth.client_token;
  };
  const admin = await tokenFor("admin", 'path "*" { capabilities = ["create", "read", "update", "sudo"] }');
  const own = await tokenFor("txco", 'path "transit/decrypt/txco" { capabilities = ["update"] }');
  const PATH = [dirname(vaultBin), dirname(txcoBin), process.env.PATH].join(":");
  const env = { ...vault.env, PATH, VAULT_TOKEN: own, TXCO_DATA: data, TXCO_MASTER_KEY_COMMAND: command };
  const [moved, fresh] = [scratch(), scratch()];
  const asAdmin = async (script, cwd) => {
    const ended = await start("sh", ["-ec", script], { env: { ...env, VAULT_TOKEN: admin }, cwd }).ended;
    expect(ended).toMatchObject({ code: 0 });
  };
  const releases = async (node) => (await open(node, (await mintToken(node.client)).token)).value;

  await asAdmin(newKey, fresh);
  await asAdmin(moving, moved);
  rmSync(join(data, "master.key"));
  await vault.api("transit/keys/txco/rotate", {});
  const second = await startProcess({ data, env, cwd: moved });
  expect(await releases(second)).toBe(secretValue);
  await second.stop();

  await asAdmin(`txco ledger rotate-master-key --new-key-command 'cd ${fresh}; ${command}'`, moved);
  await expect(startProcess({ data, env, cwd: moved })).rejects.toThrow("does not open the ledger");
  const third = await startProcess({ data, env, cwd: fresh });

  await vault.api("sys/seal", {});
  expect(await releases(third)).toBe(secretValue);
  await third.stop();
  await expect(startProcess({ data, env, cwd: fresh })).rejects.toThrow("--master-key-command printed no key");
  expect(existsSync(join(data, "master.key"))).toBe(false);
});
