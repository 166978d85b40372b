import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Agent, request } from "undici";
import { vi } from "vitest";
import { newAuthority } from "../support/certificates.js";
import { newKey } from "../support/issuer.js";
import { freeAddresses, start } from "../support/processes.js";
import { scratch } from "../support/scratch.js";

export const lacksCluster = ["etcd", "kube-apiserver"].some(
  (program) => spawnSync(program, ["--version"]).status !== 0,
);
export const flags = (given) => Object.entries(given).map(([name, value]) => `--${name}=${value}`);

/** An API server and its etcd, on loopback. It has no nodes, so its pods never start. */
export async function startCluster() {
  const [client, peer, address] = await freeAddresses(3);
  const [authority, signer, admin] = [newAuthority(), newKey("RS256"), randomUUID()];
  const { cert, key } = authority.issue("localhost");
  const folder = scratch({
    "signer.key": signer.privateKey.export({ type: "pkcs8", format: "pem" }),
    "signer.pub": signer.pem,
    "tokens.csv": `${admin},admin,admin,system:masters\n`,
  });
  const port = address.split(":")[1];
  const url = `https://localhost:${port}`;
  start(
    "etcd",
    flags({
      "data-dir": join(folder, "etcd"),
      "listen-client-urls": `http://${client}`,
      "advertise-client-urls": `http://${client}`,
      "listen-peer-urls": `http://${peer}`,
      "initial-advertise-peer-urls": `http://${peer}`,
      "initial-cluster": `default=http://${peer}`,
    }),
  );
  start(
    "kube-apiserver",
    flags({
      "etcd-servers": `http://${client}`,
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "endpoint-reconciler-type": "none",
      "secure-port": port,
      "tls-cert-file": cert,
      "tls-private-key-file": key,
      "token-auth-file": join(folder, "tokens.csv"),
      "authorization-mode": "RBAC",
      "service-account-issuer": url,
      "service-account-jwks-uri": `${url}/openid/v1/jwks`,
      "service-account-key-file": join(folder, "signer.pub"),
      "service-account-signing-key-file": join(folder, "signer.key"),
    }),
  );

  const ca = readFileSync(authority.cert, "utf8");
  const dispatcher = new Agent({ connect: { ca } });
  async function api(path, body) {
    const headers = { authorization: `Bearer ${admin}`, "content-type": "application/json" };
    const answer = await request(url + path, {
      dispatcher,
      headers,
      method: body ? "POST" : "GET",
      body: JSON.stringify(body),
    });
    const text = await answer.body.text();
    if (answer.statusCode > 299) throw new Error(`${path} answered ${answer.statusCode}: ${text}`);
    return path === "/readyz" ? text : JSON.parse(text);
  }
  await vi.waitFor(() => api("/readyz"), { timeout: 150_000, interval: 500 });
  const kubeconfig = join(folder, "kubeconfig");
  const config = {
    clusters: [{ name: "test", cluster: { server: url, "certificate-authority": authority.cert } }],
    users: [{ name: "test", user: { token: admin } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    "current-context": "test",
  };
  writeFileSync(kubeconfig, JSON.stringify({ apiVersion: "v1", kind: "Config", ...config }));
  return { url, ca, api, kubeconfig };
}
