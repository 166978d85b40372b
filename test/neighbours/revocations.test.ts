import { beforeAll, describe, expect, test } from "vitest";
import { grantsPerStepMax, startRevocation } from "../../src/commands/grants/bulk-revocation.js";
import { revokeCredential } from "../../src/commands/identity/credentials.js";
import { newId } from "../../src/system/ids.js";
import { manualClock, startNode } from "../support/chassis.js";
import { mint, mintToken, principal, stack } from "../support/release.js";
import { fails, newTenant, patience, times, typesOf } from "../support/tenant.js";

const many = grantsPerStepMax + 50;
const runner = { role: "runner", stack, principal, allow: ["github"] };

/** A tenant whose runner has more live grants than one step ends. The ones that are answered expire last. */
async function crowded(node) {
  const tenant = await newTenant(node);
  const credential = await tenant.credential(runner);
  for (let round = 0; round < many / 50; round++) await Promise.all(times(50, () => mint(credential.client)));
  const last = [];
  for (let count = 0; count < 4; count++) last.push(await mintToken(credential.client, { ttl: 3600 }));
  const child = await tenant.mintToken({ parent: last[3].grant.id, budget: 1, ttl: 3000 });
  return { tenant, credential, last, child };
}

const liveIn = async (client) => (await client.call("delegate/list", { live: true })).items.map(({ id }) => id);

describe("more live grants than one step ends", () => {
  let node;
  beforeAll(async () => {
    node = await startNode();
  });

  test("are all listed by a containment, even one that its own use ended meanwhile", async () => {
    const { tenant, last } = await crowded(node);
    const { ledger } = await node.chassis.tenants.get(tenant.name);
    const use = { grant: last[0].grant.id, via: "http" };
    const requester = { tenant: await node.chassis.tenants.get(tenant.name), caller: ledger.ownCaller() };
    const used = new Promise((resolve) =>
      ledger.once("commit", () => resolve(node.features.uses.open(requester, use, ["github"]))),
    );
    const { count, items } = await tenant.call("delegate/contain", { principal });
    expect(await used).toMatchObject({ status: "denied", reason: "revoked" });
    expect([count, items.filter(({ live }) => live), await liveIn(tenant.client)]).toEqual([many + 5, [], []]);
  });

  test("have ended with their credential by the time that its revoke is answered", async () => {
    const { tenant, credential, last, child } = await crowded(node);
    const other = await tenant.mint();
    await tenant.call("token/revoke", { id: credential.id });
    expect(await liveIn(tenant.client)).toEqual([other.id]);
    expect(await tenant.get(last[0].grant)).toMatchObject({ live: false, ended_by: credential.id });
    expect(await tenant.get(child.grant)).toMatchObject({ live: false, ended_by: credential.id });
  });
});

test.each([
  ["a principal's", () => startRevocation(newId("rvk"), { principal })],
  ["a credential's", ({ id }) => revokeCredential(id)],
])("%s grants give nothing once their revocation has begun, and it finishes after a restart", async (_, begin) => {
  const clock = manualClock();
  const first = await startNode({ clock });
  const { tenant, credential, last, child } = await crowded(first);
  // The first step alone, as a crash would leave it.
  const { ledger } = await first.chassis.tenants.get(tenant.name);
  await ledger.submit(ledger.ownCaller(), begin(credential));
  expect(await liveIn(tenant.client)).toEqual(expect.arrayContaining([child, ...last].map(({ grant }) => grant.id)));

  const { rid } = await fails(tenant.open(last[0].token), "refused");
  expect(await tenant.refusal(child.token)).toBe("revoked");
  await fails(tenant.call("delegate/renew", { id: last[1].grant.id }), "txco_delegate_not_live");
  await fails(tenant.mint({ parent: last[2].grant.id, budget: 1 }), "txco_delegate_parent_not_live");
  const later = await tenant.mintToken();
  expect(await tenant.open(later.token)).toHaveProperty("GH_TOKEN");
  await first.stop();

  clock.advance(10_000);
  const second = await startNode({ clock, data: first.data });
  const client = second.clientFor({ tenant: tenant.name });
  await expect.poll(() => liveIn(client), { ...patience, interval: 200 }).toEqual([later.grant.id]);
  expect(typesOf(await second.events(tenant.name))).toContain("BulkRevocationFinished");
  expect(await client.call("audit/replay", {})).toMatchObject({ mismatched: 0, unverifiable: 0 });
  const { items } = await client.call("audit/explain", { rid });
  expect(items[0].checks).toContainEqual(expect.objectContaining({ name: "grant", passed: false }));
});

test("a credential at its limit of live grants mints again once one has ended, and may replace or repeat one", async () => {
  const tenant = await newTenant(await startNode({ liveGrantsMax: 2 }));
  const { client } = await tenant.credential(runner);
  const keyed = () => client.call("delegate/mint", { principal, run: "a", allow: "github" }, { idempotencyKey: "a" });
  const [first] = [await keyed(), await mint(client, { run: "b" })];
  await fails(mint(client), "txco_delegate_too_many", "--live-grants-max");
  expect((await keyed()).id).toBe(first.id);
  expect(await mint(client, { run: "b" })).toMatchObject({ generation: 2 });
  expect(await tenant.mint()).toMatchObject({ live: true });
  await client.call("delegate/close", { id: first.id });
  expect(await mint(client)).toMatchObject({ live: true });
});
