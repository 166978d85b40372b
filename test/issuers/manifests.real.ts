import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { start } from "../support/processes.js";
import { lacks, scratch } from "../support/scratch.js";
import { flags, lacksCluster, startCluster } from "./cluster.js";

const missing = lacksCluster || lacks("kubectl") || lacks("kube-controller-manager");
const guide = readFileSync(new URL("../../docs/guides/deploying.md", import.meta.url), "utf8");

test.skipIf(missing)("a restricted namespace takes the guide's commands, and its controller's pods", async () => {
  const { api, kubeconfig } = await startCluster();
  console.log(`Kubernetes ${(await api("/version")).gitVersion}`);
  const controllers = "statefulset,serviceaccount";
  start("kube-controller-manager", flags({ kubeconfig, controllers, "leader-elect": false, "secure-port": 0 }));
  const cwd = scratch();
  cpSync(new URL("../../deploy", import.meta.url), join(cwd, "deploy"), { recursive: true });
  const shell = (script) => start("bash", ["-ec", script], { cwd, env: { KUBECONFIG: kubeconfig, HOME: cwd } }).ended;
  const list = async (kind) => (await api(`/api/v1/namespaces/txco/${kind}`)).items;

  const [, steps] = /^```sh\n(kubectl apply .*?)^```/ms.exec(guide);
  const followed = await shell(steps);
  expect(followed.code, followed.stderr).toBe(0);
  const strictly = "kubectl apply --validate=strict --warnings-as-errors";
  expect(await shell(`${strictly} -k deploy/kubernetes`)).toMatchObject({ code: 0, stderr: "" });
  const names = async (kind) => (await list(kind)).map(({ metadata }) => metadata.name);
  const pods = ["txco-0", "txco-1", "txco-postgres-0"];
  await vi.waitFor(async () => expect(await names("pods")).toEqual(pods), { timeout: 120_000, interval: 500 });
  expect(await names("persistentvolumeclaims")).toEqual(pods.map((pod) => `data-${pod}`));

  const secrets = Object.fromEntries((await list("secrets")).map(({ metadata, data }) => [metadata.name, data]));
  for (const { spec } of await list("pods")) {
    const [{ env, volumeMounts }] = spec.containers;
    const files = spec.volumes.flatMap(({ name, secret }) => {
      const { mountPath } = volumeMounts.find((mount) => mount.name === name);
      return secret ? Object.keys(secrets[secret.secretName]).map((key) => `${mountPath}/${key}`) : [];
    });
    for (const { value, valueFrom } of env) {
      if (valueFrom) expect(secrets[valueFrom.secretKeyRef.name]).toHaveProperty(valueFrom.secretKeyRef.key);
      else if (value.startsWith("/etc/")) expect(files).toContain(value);
    }
  }

  // The server would have objected.
  const changed = (edit) =>
    shell(`kubectl kustomize deploy/kubernetes | sed '${edit}' | ${strictly} --dry-run=server -f -`);
  expect((await changed("s/runAsNonRoot: true/runAsNonRoot: false/")).stderr).toContain('PodSecurity "restricted');
  expect((await changed("s/livenessProbe/livelinessProbe/")).stderr).toContain("unknown field");
});
