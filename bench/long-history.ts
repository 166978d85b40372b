import { existsSync } from "node:fs";
import { join } from "node:path";
import { issueToken } from "../src/commands/grants/run-grants.js";
import { newId } from "../src/system/ids.js";
import { startNode } from "../test/support/chassis.js";
import { setUpRelease } from "../test/support/release.js";
import { scratch } from "../test/support/scratch.js";
import { indexCaughtUp, secretValue } from "./ours.js";

const stack = "estate";
const principals = 1000;
const secrets = 1000;
const holdingsEach = 20;
const periodMs = 90 * 86_400_000;
const jobsAtOnce = 250;

const principalAt = (index: number) => `service:s${index % principals}`;
const secretAt = (index: number) => `SECRET_${index % secrets}`;
const sandboxAt = (index: number) => `box-${index % secrets}`;
const upTo = (count: number) => Array.from({ length: count }, (_, index) => index);

/**
 * A data folder whose ledger has at least `events` events, over 90 days: 1,000 principals that each hold 20 of 1,000
 * secrets, then jobs that mint, open two sandboxes and close. It is kept under BENCH_KEEP, if that is set.
 */
export async function longHistory(events: number) {
  const data = join(process.env.BENCH_KEEP ?? scratch(), `history-${events}`);
  if (existsSync(data)) return data;
  const end = Date.now() - 60_000;
  let now = end - periodMs;
  const node = await startNode({ data, clock: () => now });
  const { chassis, features } = node;
  const tenant = await chassis.tenants.get("default");
  const [admin] = (await node.client.call("token/list", {})).items;
  const caller = (asStack?: string) => ({
    rid: newId("rid", now),
    actor: { kind: "admin", id: admin.id, stack: asStack },
  });
  const call = (op: string, params: object, asStack?: string) =>
    features.call(op, params, { tenant: "default", caller: caller(asStack) });

  const files = upTo(secrets).map((at) => [`SANDBOXES/${sandboxAt(at)}.yaml`, `env:\n  KEY: secret:${secretAt(at)}\n`]);
  await setUpRelease(node.client, {
    secrets: { GITHUB_PAT: secretValue },
    stacks: { [stack]: Object.fromEntries(files) },
  });
  for (const at of upTo(secrets)) {
    await call("secret/generate", { name: secretAt(at) });
    await call("secret/policy", { name: secretAt(at), pull: at % 50 === 0 ? "none" : "reviewed" });
  }
  for (const at of upTo(principals)) {
    const principal = principalAt(at);
    await call("principal/create", { principal }, stack);
    const put = (next: number) => call("grant/put", { principal, kind: "secret", name: secretAt(at + next) }, stack);
    await Promise.all(upTo(holdingsEach).map(put));
  }

  const job = async (number: number) => {
    const first = number + (Math.floor(number / principals) % (holdingsEach - 1));
    const allow = [sandboxAt(first), sandboxAt(first + 1)];
    const terms = { principal: principalAt(number), run: `job-${number}`, allow, node_class: "reviewed" };
    const { id } = await call("delegate/mint", terms, stack);
    const { tokenId } = await tenant.ledger.submit(caller(stack), issueToken(id, "handover"));
    for (const sandbox of allow) {
      const requester = { tenant, caller: { rid: newId("rid", now), actor: { kind: "run", id } } };
      await features.uses.open(requester, { grant: id, via: "http", token_id: tokenId }, [sandbox]);
    }
    await call("delegate/close", { id }, stack);
  };
  for (let jobs = 0; tenant.ledger.size < events; jobs += jobsAtOnce) {
    now = Math.round(end - periodMs * (1 - tenant.ledger.size / events));
    await Promise.all(upTo(jobsAtOnce).map((at) => job(jobs + at)));
  }
  await indexCaughtUp(node);
  await node.stop();
  return data;
}
