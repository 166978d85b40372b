import { spawnSync } from "node:child_process";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freeAddresses, start } from "../test/support/processes.js";
import { scratch, writeFiles } from "../test/support/scratch.js";
import { secretValue } from "./ours.js";
import { type Load, wrk } from "./wrk.js";

export const vaultBin = process.env.VAULT_BIN ?? "vault";
export const hasVault = spawnSync("sh", ["-c", 'command -v "$0"', vaultBin]).status === 0;

export type Vault = Awaited<ReturnType<typeof startVault>>;

/** One Vault node on loopback: raft storage, a file audit device, and one KV version 1 secret. */
export async function startVault() {
  const home = scratch({ "raft/.keep": "" });
  const [address, cluster_address] = await freeAddresses(2);
  const url = `http://${address}`;
  const config = {
    disable_mlock: true,
    api_addr: url,
    cluster_addr: `https://${cluster_address}`,
    storage: { raft: { path: join(home, "raft"), node_id: "peer" } },
    listener: { tcp: { address, cluster_address, tls_disable: true } },
  };
  writeFiles(home, { "vault.json": JSON.stringify(config) });
  // With no D-Bus address of its own, Vault's keyring code looks for a desktop session.
  const env = { HOME: home, VAULT_ADDR: url, DBUS_SESSION_BUS_ADDRESS: "disabled" };
  const bare = Object.entries({ ...env, PATH: process.env.PATH }).map(([name, value]) => `${name}=${value}`);
  const server = start("env", ["-i", ...bare, vaultBin, "server", `-config=${join(home, "vault.json")}`]);

  let root = "";
  const api = async (path: string, body?: object, token = root) => {
    const request = { method: body ? "POST" : "GET", headers: { "x-vault-token": token }, body: JSON.stringify(body) };
    const response = await fetch(`${url}/v1/${path}`, request);
    if (!response.ok) throw new Error(`Vault answered ${path} with ${response.status}`);
    return response.status === 204 ? undefined : response.json();
  };
  const answers = async (path: string, tries = 150) =>
    api(path).catch((error) => (tries > 0 ? sleep(200).then(() => answers(path, tries - 1)) : Promise.reject(error)));

  await answers("sys/seal-status");
  const { root_token, keys } = await api("sys/init", { secret_shares: 1, secret_threshold: 1 });
  root = root_token;
  await api("sys/unseal", { key: keys[0] });
  const { version } = await answers("sys/health");
  const auditLog = join(home, "audit.log");
  await api("sys/audit/file", { type: "file", options: { file_path: auditLog } });
  await api("sys/mounts/kv", { type: "kv", options: { version: "1" } });
  await api("kv/app", { value: secretValue });
  const policy = { path: { "kv/app": { capabilities: ["read"] }, "auth/token/create": { capabilities: ["update"] } } };
  await api("sys/policies/acl/job", { policy: JSON.stringify(policy) });

  const terms = { policies: ["job"], ttl: "1h" };
  const load = (path: string, method: string, tokens: string[], connections: number, body?: string): Load => {
    return { url: `${url}/v1/${path}`, method, header: "X-Vault-Token", tokens, connections, body };
  };
  return {
    version,
    url,
    api,
    env,
    process: server,
    /** A token with a use limit is Vault's nearest thing to a budget: each read must be counted durably. */
    async tokens(count: number, num_uses = 1_000_000_000) {
      const made = Array.from({ length: count }, () => api("auth/token/create", { ...terms, num_uses }));
      return (await Promise.all(made)).map(({ auth }) => auth.client_token as string);
    },
    reading: (tokens: string[], connections: number) => load("kv/app", "GET", tokens, connections),
    minting: (tokens: string[], connections: number) =>
      load("auth/token/create", "POST", tokens, connections, JSON.stringify(terms)),
    async measure(what: Load, duration?: number) {
      truncateSync(auditLog);
      const { requests, seconds, p50Ms, p99Ms } = await wrk(what, duration);
      return { rate: requests / seconds, p50Ms, p99Ms };
    },
  };
}
