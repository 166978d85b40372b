import { expect, test, vi } from "vitest";
import { apiKey, openedBy, trustingTenant } from "../identity/sign-in-support.js";
import { startNode } from "../support/chassis.js";
import { audience } from "../support/issuer.js";
import { lacksCluster, startCluster } from "./cluster.js";

test.skipIf(lacksCluster)("a pod's token signs in, by pasted keys or by discovery under the cluster's CA", async () => {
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
