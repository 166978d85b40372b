import { describe, expect, test, vi } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { principal, stack } from "../support/release.js";
import { fails, newTenant, patience, times } from "../support/tenant.js";

const clock = manualClock();
const node = await startNode({ clock });

describe("refused mints", () => {
  test.each([
    ["sandboxes", (index) => ({ allow: [`invented-${index}`] })],
    ["principals", (index) => ({ principal: `service:invented-${index}` })],
    ["parents", (index) => ({ parent: `rgr_invented${index}` })],
  ])("500 with invented %s are one event and a count, and each is told its own cause", async (_what, terms) => {
    const tenant = await newTenant(node);
    const errors = await Promise.all(times(500, (index) => tenant.mint(terms(index)).catch((error) => error)));
    expect(errors[499].message).toMatch(/invented-?499/);
    expect(await tenant.events("MintRefused")).toHaveLength(1);
    clock.advance(5000);
    await vi.waitFor(
      async () => expect(await tenant.events("OpRefusalsRepeated")).toMatchObject([{ data: { count: 499 } }]),
      patience,
    );
  });

  test("another cause or caller is recorded at once, and a cure takes effect at once", async () => {
    const tenant = await newTenant(node);
    const holding = { principal, kind: "secret", name: "GITHUB_PAT" };
    await tenant.call("grant/revoke", holding);
    const other = await tenant.credential({ role: "stack", stack });
    await fails(tenant.mint(), "txco_delegate_exceeds_standing");
    await fails(tenant.mint({ allow: ["none"] }), "txco_delegate_no_sandbox");
    await fails(
      other.client.call("delegate/mint", { principal, run: "r", allow: "github" }),
      "txco_delegate_exceeds_standing",
    );
    expect(await tenant.events("MintRefused")).toHaveLength(3);
    await tenant.call("grant/put", holding);
    expect(await tenant.mint()).toMatchObject({ live: true });
  });
});

describe("of a call's input, only what a rule read is kept", () => {
  async function calling(rules) {
    const files = { "SANDBOXES/pay.yaml": "capabilities: [pay.send]\n", "CAPS/pay.send.yaml": "" };
    const tenant = await newTenant(node, { files, stacks: { _grant: rules } });
    await tenant.call("grant/put", { principal, kind: "capability", name: "pay.send" });
    const { values } = await node.chassis.tenants.get(tenant.name);
    const { token } = await tenant.mintToken({ allow: ["pay"] });
    const call = async (input) =>
      (await tenant.client.present(token, "/v1/cap/pay.send", JSON.stringify({ input }))).status;
    async function kept() {
      expect(await tenant.client.call("audit/replay", {})).toMatchObject({ mismatched: 0, unverifiable: 0 });
      const { evidence } = (await tenant.events("RequestDecided")).at(-1).data.rules;
      return evidence && JSON.parse((await values.read(evidence)).reveal().toString()).input;
    }
    return { call, kept };
  }
  const refuseWhen = (condition) => ({ "1/a.txcl": `WHEN ${condition} EMIT @grant.res.allow = false` });
  const input = { amount: 500, to: [{ bank: "a" }, { bank: "b", note: "n" }], padding: "x".repeat(900_000) };

  test.each([
    ['@grant.name == "pay.send"', undefined],
    ['@grant.name == "pay.send" || @grant.input.padding != ""', undefined],
    ["@grant.input.amount > 100", { amount: 500 }],
    ['@grant.input.absent == ""', {}],
    ['@grant.input.to.1.bank == "b"', { to: { 1: { bank: "b" } } }],
    ['@grant.input.to.1.bank == "b" && @grant.input.to =~ /note/', { to: input.to }],
  ])("WHEN %s", async (condition, read) => {
    const { call, kept } = await calling(refuseWhen(condition));
    expect(await call(input)).toBe(403);
    expect(await kept()).toEqual(read);
  });

  test.each(["@grant", "@grant.input"])("a rule that copies %s has read it all", async (path) => {
    const { call, kept } = await calling({
      "0/copy.txcl": `EMIT .copy = &to_json(${path})`,
      ...refuseWhen(".copy =~ /500/"),
    });
    expect(await call({ amount: 500, other: 1 })).toBe(403);
    expect(await kept()).toEqual({ amount: 500, other: 1 });
  });

  test("a part that is read only once more has been spent is fetched, and never taken for absent", async () => {
    const { call } = await calling(
      refuseWhen("@grant.input.id > 0 && @grant.budget.spent > 0 && @grant.input.amount > 100"),
    );
    const statuses = await Promise.all(times(10, (index) => call({ id: index + 1, amount: 500 })));
    expect(statuses.toSorted()).toEqual([200, ...times(9, () => 403)]);
  });
});
