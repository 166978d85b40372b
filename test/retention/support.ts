import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { scratch } from "../support/scratch.js";
import { patience } from "../support/tenant.js";

export const dayMs = 86_400_000;
export const withRetention = (text) => ({ "_sys/tenant": { "TENANT.yaml": `retention: { ${text} }\n` } });
export const retain = (client, text) => client.call("stack/apply", { stacks: withRetention(text) });

/** The ids that the events of a tenant have ordered erased, once there are `count` and all are recorded as gone. */
export async function erased(node, tenant, count) {
  const ofType = async (wanted) => (await node.events(tenant)).filter(({ type }) => type === wanted);
  const gone = async () => (await ofType("SealedValuesErased")).flatMap(({ data }) => data.values);
  await expect.poll(gone, patience).toHaveLength(count);
  return gone();
}

export const stored = (node, tenant, id) => node.chassis.storage.store.get(tenant, "sealed", id);

/** The page of a review of the last 40 days. */
export async function review(node, tenant) {
  const out = join(scratch(), "review");
  await node.json(["audit", "report", "--from", "40d", "--to", "0s", "--out", out, "--tenant", tenant]);
  return readFileSync(join(out, "report.html"), "utf8");
}
