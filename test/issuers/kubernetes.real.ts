import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Agent, request } from "undici";
import { expect, test, vi } from "vitest";
import { apiKey, openedBy, trustingTenant } from "../identity/sign-in-support.js";
import { newAuthority } from "../support/certificates.js";
import { startNode } from "../support/chassis.js";
import { audience, newKey } from "../support/issuer.js";
import { freeAddresses, start } from "../support/processes.js";
import { scratch } from "../support/scratch.js";

const missing = ["etcd", "kube-apiserver"].some((program) => spawnSync(program, ["--version"]).status !== 0);
const flags = (given) => Object.entries(given).map(([name, value]) => `--${name}=${value}`);

/** An API server and its etcd, on loopback. It has no nodes, so its pods never start. */
async function startCluster() {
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
  return { url, ca, api };
}

test.skipIf(missing)("a pod's token signs in, by pasted keys or by discovery under the cluster's CA", async () => {
  const [{ url, ca, api }, node] = await Promise.all([startCluster(), startNode()]);
  console.log(`Kubernetes ${(await api("/version")).gitVersion}`);
  const prod = "/api/v1/namespaces/prod";
  await api("/api/v1/namespaces", { metadata: { name: "prod" } });
  const account = await api(`${prod}/serviceaccounts`, { metadata: { name: "api" } });
  await api(`${prod}/serviceaccounts`, { metadata: { name: "other" } });
  const spec = { serviceAccountName: "api", containers: [{ name: "api", image: "none" }] };
  const pod = await api(`${prod}/pods`, { metadata: { name: "api-0" }, spec });
  const tokenOf = async (name, asked) =>
    (await api(`${prod}/serviceaccounts/${name}/token`, { spec: { audiences: [audience], ...asked } })).status.token;
  const podToken = () => tokenOf("api", { boundObjectRef: { apiVersion: "v1", kind: "Pod", name: "api-0" } });
  const claims = { "/kubernetes.io/serviceaccount/uid": account.metadata.uid };
  const trusting = (ci) => trustingTenant(node, { url }, { ci, claims });

  const pasted = await trusting({ keys: await api("/openid/v1/jwks") });
  expect(await openedBy(await pasted.clientOf(podToken()))).toBe(apiKey);
  expect((await pasted.events("SignedIn"))[0].data.claims).toEqual([
    { name: "/kubernetes.io/namespace", value: "prod" },
    { name: "/kubernetes.io/pod/name", value: "api-0" },
    { name: "/kubernetes.io/pod/uid", value: pod.metadata.uid },
    { name: "/kubernetes.io/serviceaccount/name", value: "api" },
    { name: "/kubernetes.io/serviceaccount/uid", value: account.metadata.uid },
    { name: "sub", value: "system:serviceaccount:prod:api" },
  ]);
  expect((await pasted.refusal(tokenOf("other"))).summary).toContain("the claim /kubernetes.io/serviceaccount/uid");
  expect(await pasted.refusal(tokenOf("api", { audiences: [] }))).toMatchObject({ reason: "wrong_audience" });

  expect((await (await trusting({ ca })).refusal(podToken())).summary).toContain("answered 403");
  const apiGroup = "rbac.authorization.k8s.io";
  await api(`/apis/${apiGroup}/v1/clusterrolebindings`, {
    metadata: { name: "public-discovery" },
    roleRef: { apiGroup, kind: "ClusterRole", name: "system:service-account-issuer-discovery" },
    subjects: [{ apiGroup, kind: "Group", name: "system:unauthenticated" }],
  });
  const discovering = await trusting({ ca });
  await vi.waitFor(() => discovering.signIn(podToken()), { timeout: 30_000, interval: 1000 });
});
