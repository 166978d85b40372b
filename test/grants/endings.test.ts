import { describe, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { mintToken, principal, setUpRelease } from "../support/release.js";
import { fails, newTenant, patience, times, typesOf, wholeSeconds } from "../support/tenant.js";

const clock = manualClock();
const node = await startNode({ clock });
const shared = await newTenant(node);
const { call, get, mint, refusal } = shared;
const close = ({ id }, reason) => call("delegate/close", { id, reason });
const revoke = ({ id }) => call("delegate/revoke", { id });

/** A root and four generations below it, each with its token. */
async function tree(root) {
  const chain = [await shared.mintToken({ budget: 1000, ...root })];
  while (chain.length < 5) {
    chain.push(await shared.mintToken({ parent: chain.at(-1).grant.id, budget: 500 - 100 * chain.length }));
  }
  return chain;
}

describe("close and revoke", () => {
  test("close ends a grant with its reason, done by default, and the next request is refused", async () => {
    const { grant, token } = await shared.mintToken();
    await shared.open(token);
    const ended = { live: false, closed_at: wholeSeconds, close_reason: "done", spent: { calls: 1 } };
    expect(await close(grant)).toEqual({ ...grant, ...ended, closed: true });
    expect(await refusal(token)).toBe("closed");
    expect((await close(await mint(), "é".repeat(64))).close_reason).toBe("é".repeat(64));
  });

  test("revoke ends a grant, and the next request is refused", async () => {
    const { grant, token } = await shared.mintToken();
    expect(await revoke(grant)).toEqual({ ...grant, live: false, revoked_at: wholeSeconds, revoked: true });
    expect(await refusal(token)).toBe("revoked");
  });

  test("a second close or revoke answers false, and changes nothing", async () => {
    const [closed, revoked] = [await close(await mint(), "first"), await revoke(await mint())];
    clock.advance(2000);
    expect(await close(closed, "second")).toEqual({ ...closed, closed: false });
    expect(await revoke(revoked)).toEqual({ ...revoked, revoked: false });
  });

  test("close after revoke is false, and revoke after close is true", async () => {
    expect(await close(await revoke(await mint()))).toMatchObject({ closed: false });
    expect(await revoke(await close(await mint()))).toMatchObject({ revoked: true, close_reason: "done" });
  });

  test("an expired grant accepts either", async () => {
    const [first, second] = [await mint({ ttl: 1 }), await mint({ ttl: 1 })];
    clock.advance(1000);
    expect([(await close(first)).closed, (await revoke(second)).revoked]).toEqual([true, true]);
  });

  test("oversized input: a reason over 128 bytes, or of 2 MB, is refused and closes nothing", async () => {
    const grant = await mint();
    await fails(close(grant, "é".repeat(65)), "txco_delegate_invalid_arg", "reason: must be at most 128 bytes");
    await fails(close(grant, "x".repeat(2_000_000)), "txco_delegate_invalid_arg", "limit");
    expect(await get(grant)).toEqual(grant);
  });

  test.each(["get", "close", "revoke"])("only the stack that minted a grant may %s it", async (verb) => {
    const { id } = await mint();
    await fails(call(`delegate/${verb}`, { id }, "web"), "txco_delegate_not_owner", "release");
    await fails(call(`delegate/${verb}`, { id: "rgr_unknown" }), "txco_delegate_not_found");
    await fails(call(`delegate/${verb}`, {}), "txco_delegate_invalid_arg", "id");
    expect(await call(`delegate/${verb}`, { id }, "release/canary")).toMatchObject({ id });
  });

  test("no token is signed for a grant that has ended, or for another stack", async () => {
    const grant = await mint();
    await fails(shared.client.handOver(grant.id, { stack: "web" }), "txco_delegate_not_owner");
    await close(grant);
    await fails(shared.client.handOver(grant.id, { stack: "release" }), "txco_delegate_not_live");
  });
});

describe("a cascade", () => {
  test.each([
    ["closed", "RunGrantClosed", (root) => close(root, "cancelled"), { close_reason: "cancelled" }],
    ["revoked", "RunGrantRevoked", revoke, { revoked_at: wholeSeconds }],
    ["superseded", "RunGrantClosed", ({ run }) => mint({ run }), { close_reason: "superseded" }],
  ])("is one event, and descendants are %s at the same time for the same reason", async (why, type, end, shown) => {
    const [{ grant: root }, ...descendants] = await tree();
    clock.advance(3000);
    const appended = await shared.appendedBy(() => end(root));
    expect(typesOf(appended).filter((appendedType) => appendedType === type)).toHaveLength(1);
    const { closed_at, revoked_at } = await get(root);
    for (const { grant, token } of descendants) {
      const row = await get(grant);
      expect(row).toMatchObject({ live: false, ended_by: root.id, ...shown });
      expect([row.closed_at, row.revoked_at]).toEqual([closed_at, revoked_at]);
      expect(await refusal(token)).toBe(why);
    }
  });

  test("leaves ancestors, siblings and descendants that had ended as they were", async () => {
    const [root, middle, ended] = (await tree()).map(({ grant }) => grant);
    const sibling = await mint({ parent: root.id, budget: 1 });
    const { closed: _, ...before } = await close(ended, "finished early");
    clock.advance(3000);
    await revoke(middle);
    expect([(await get(root)).live, (await get(sibling)).live]).toEqual([true, true]);
    expect(await get(ended)).toEqual(before);
  });

  test("revocation race: a depth-4 tree revoked while children are minted has no live descendant", async () => {
    const chain = (await tree()).map(({ grant }) => grant);
    const mintChildren = () => times(12, (index) => mint({ parent: chain[index % 4].id, budget: 1 }));
    const early = mintChildren();
    await Promise.race(early);
    const racing = [...early, ...mintChildren(), revoke(chain[0]).then(() => chain[1]), ...mintChildren()];
    for (const { value, reason } of await Promise.allSettled(racing)) {
      if (reason) expect(reason.code).toBe("txco_delegate_parent_not_live");
      else expect(await get(value)).toMatchObject({ live: false, revoked_at: wholeSeconds, ended_by: chain[0].id });
    }
  });
});

describe("expiry", () => {
  test("a grant works until its last millisecond, and its genuine token is then refused on the record", async () => {
    const { grant, token } = await shared.mintToken({ ttl: 60 });
    clock.advance(59_999);
    await shared.open(token);
    clock.advance(1);
    expect(await refusal(token)).toBe("expired");
    expect(await get(grant)).toEqual({ ...grant, spent: { calls: 1 }, live: false });
    await fails(mint({ parent: grant.id, budget: 1 }), "txco_delegate_parent_not_live", "expired");
  });

  test("a sweeper records it with no request, once", async () => {
    const tenant = await newTenant(node);
    const grant = await tenant.mint({ ttl: 5 });
    clock.advance(5000);
    await expect.poll(() => tenant.events("RunGrantExpired"), patience).toHaveLength(1);
    expect(await tenant.appendedBy(() => tenant.get(grant))).toEqual([]);
  });

  test("clock: an expired grant is still refused after the clock is set back and the server restarts", async () => {
    const ownClock = manualClock();
    const first = await startNode({ clock: ownClock });
    await setUpRelease(first.client);
    const { token } = await mintToken(first.client, { ttl: 60 });
    ownClock.advance(61_000);
    await fails(first.client.open(token, ["github"]), "refused");
    ownClock.advance(-61_000);
    await first.stop();

    const second = await startNode({ clock: ownClock, data: first.data });
    await fails(second.client.open(token, ["github"]), "refused");
    expect((await second.events()).at(-1).data.reason).toBe("expired");
  });

  test("a grant issued more than 60 s in a node's future is refused there", async () => {
    const { token } = await shared.mintToken();
    clock.advance(-60_000);
    await shared.open(token);
    clock.advance(-1);
    const reason = await refusal(token);
    clock.advance(60_001);
    expect(reason).toBe("clock_skew");
  });
});

describe("delegate/renew", () => {
  test("mints the next generation with what is left of the budget", async () => {
    const { grant, token } = await shared.mintToken({ budget: 3, ttl: 60, node_class: "reviewed" });
    await shared.open(token);
    const renewed = await call("delegate/renew", { id: grant.id });
    expect(renewed).toMatchObject({ run: grant.run, generation: 2, node_class: "reviewed", budget: { calls: 2 } });
    expect(await refusal(token)).toBe("superseded");
  });

  test("never renews after a revoke, or with nothing left", async () => {
    await fails(call("delegate/renew", { id: (await revoke(await mint())).id }), "txco_delegate_not_live");
    const { grant, token } = await shared.mintToken({ budget: 1 });
    await shared.open(token);
    await fails(call("delegate/renew", { id: grant.id }), "txco_delegate_not_live", "budget");
  });

  test("is a mint, so it is refused once the standing grant is gone", async () => {
    const tenant = await newTenant(node);
    const grant = await tenant.mint();
    await tenant.call("grant/revoke", { principal, kind: "secret", name: "GITHUB_PAT" });
    await fails(tenant.call("delegate/renew", { id: grant.id }), "txco_delegate_exceeds_standing");
    expect(await tenant.get(grant)).toEqual(grant);
  });
});

describe("containing an incident", () => {
  const idsOf = ({ items }) => items.map(({ id }) => id).sort();

  test("by secret revokes every live grant that names it, and no other", async () => {
    const tenant = await newTenant(node);
    const [github, db, both] = await Promise.all(
      ["github", "db", ["db", "github"]].map((allow) => tenant.mint({ allow })),
    );
    expect(idsOf(await tenant.call("delegate/contain", { secret: "DB_DSN" }))).toEqual(idsOf({ items: [db, both] }));
    expect(idsOf(await tenant.call("delegate/list", { live: true }))).toEqual([github.id]);
  });

  test("by principal revokes more grants than fit in one decision, and the list pages through them", async () => {
    const tenant = await newTenant(node);
    for (let round = 0; round < 6; round += 1) await Promise.all(times(85, () => tenant.mint()));
    expect((await tenant.call("delegate/contain", { principal })).count).toBe(510);
    const first = await tenant.call("delegate/list");
    const second = await tenant.call("delegate/list", { after: first.next });
    const listed = [...first.items, ...second.items];
    expect([new Set(idsOf({ items: listed })).size, second.next]).toEqual([510, undefined]);
    expect(listed.filter(({ live }) => live)).toEqual([]);
  });

  test.each([{ role: "stack", stack: "release" }, { role: "admin" }])(
    "by credential revokes what that $role credential minted",
    async (terms) => {
      const tenant = await newTenant(node);
      const { id, client } = await tenant.credential(terms);
      const [{ grant }] = [await mintToken(client), await tenant.mint()];
      expect(idsOf(await tenant.call("delegate/contain", { credential: id }))).toEqual([grant.id]);
    },
  );

  test("takes exactly one suspect", async () => {
    for (const suspect of [{}, { principal, secret: "DB_DSN" }]) {
      await fails(call("delegate/contain", suspect), "txco_delegate_invalid_arg");
    }
  });
});
