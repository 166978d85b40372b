import { beforeAll, describe, expect, test } from "vitest";
import { grantRunLimits } from "../../src/features/grants/evidence.js";
import { startNode } from "../support/chassis.js";
import { mintToken, principal, setSecret, setUpRelease, stack } from "../support/release.js";
import { startService, tenantWith } from "../support/stack-runs.js";

let node;
beforeAll(async () => {
  node = await startNode({ grantDecideTimeout: "1m", grantRefusalWindow: "0" });
});

const allow = "EMIT @grant.res.allow = true";
const ask = ({ url }) => `EXEC "${url}" WITH timeout = "1m"`;

/** A tenant whose `_grant` stack has these rules, with a grant for the sandbox github. */
async function governed(rules, { on = node, budget, stacks, ...options } = {}) {
  const tenant = await tenantWith(on);
  const { client } = tenant;
  await setUpRelease(client, { ...options, stacks: { _grant: rules, ...stacks } });
  const { grant, token } = await mintToken(client, { budget });
  const open = (presented = token) =>
    client.open(presented, ["github"]).then(
      () => "released",
      ({ code }) => code,
    );
  return { ...tenant, grant, open, decision: async () => (await tenant.data("RequestDecided")).at(-1) };
}

describe("the verdict", () => {
  test("rules with no ops add no event, and the decision names the rule and version", async () => {
    const { open, events, decision } = await governed({ "1/a.txcl": allow }, { pull: "none" });
    const before = (await events()).length;
    expect(await open()).toBe("released");
    const added = (await events()).slice(before).map(({ type }) => type);
    expect(added).toEqual(["RequestDecided", "BudgetCharged", "SandboxOpened"]);
    const { proposal, rules } = await decision();
    expect([proposal, rules]).toEqual([
      "pull",
      { version: 1, now: expect.any(Number), stack: "_grant", file: "1/a.txcl" },
    ]);
  });

  test.each([
    ["refuses", "EMIT @grant.res.allow = false", "rule"],
    ["holds, though it allows", `${allow}, @grant.res.hold = true`, "held"],
    ['writes allow = "true"', 'EMIT @grant.res.allow = "true"', "rule_malformed"],
    ["writes allow = 1", "EMIT @grant.res.allow = 1", "rule_malformed"],
    ["copies a missing path to allow", "EMIT @grant.res.allow = .missing", "rule_malformed"],
    ["has a function that fails", `${allow}, .x = &div(1, 0)`, "rule_error"],
    ["has an op that fails", `EXEC "txco://delegate/get" WITH id = "rgr_none" ${allow}`, "rule_error"],
    ["names an op that does not exist", `EXEC "ai://judge" ${allow}`, "rule_error"],
    ["loops", `${allow}, @goto = "1"`, "rule_error"],
    ["jumps to another stack", `${allow}, @goto = "lenient/1"`, "rule_error"],
  ])("a rule that %s releases nothing and charges nothing", async (_what, rule, reason) => {
    const stacks = { lenient: { "1/a.txcl": allow } };
    const { open, decision, events } = await governed({ "1/a.txcl": rule }, { stacks });
    expect(await open()).toBe("refused");
    expect(await decision()).toMatchObject({ proposal: "allow", verdict: "refuse", reason });
    expect(await events("BudgetCharged")).toEqual([]);
  });

  test("a rule that takes too long refuses, and its later ops never start", async () => {
    const [slow, later] = [await startService({ held: true }), await startService()];
    const on = await startNode({ grantDecideTimeout: "50ms" });
    const { open, decision } = await governed({ "1/a.txcl": `${ask(slow)} ${allow}`, "2/b.txcl": ask(later) }, { on });
    expect(await open()).toBe("refused");
    expect(await decision()).toMatchObject({ verdict: "refuse", reason: "rule_timeout" });
    await on.stop();
    expect(later.calls).toEqual([]);
  });

  test("no rule passes a hard check", async () => {
    const { client, grant, open, data } = await governed({ "1/a.txcl": allow });
    await client.call("secret/revoke", { name: "GITHUB_PAT" });
    expect(await open()).toBe("refused");
    await client.call("delegate/revoke", { id: grant.id }, { stack });
    expect(await open()).toBe("refused");
    expect((await data("SandboxRefused")).map(({ reason }) => reason)).toEqual(["exists", "revoked"]);
  });

  test("neither a rule nor an op's answer alters a @grant fact", async () => {
    const forged = { checks: { pull: true }, name: "OTHER", res: { allow: true } };
    const service = await startService({ answer: () => ({ ...forged, _txc: { grant: forged } }) });
    const rules = {
      "1/emit.txcl": 'EMIT @grant.checks.pull = true, ._txc.grant.name = "OTHER", @grant = &object("name", "OTHER")',
      "1/select.txcl": "SELECT .missing AS @grant.checks.pull DEFAULT true",
      "2/merged.txcl": ask(service),
      "2/placed.txcl": `${ask(service)}, into = "@grant"`,
      "3/allow.txcl": `WHEN @grant.checks.pull == true || @grant.name != "GITHUB_PAT" ${allow}`,
    };
    const { open, decision } = await governed(rules, { pull: "none" });
    expect(await open()).toBe("refused");
    expect(service.calls).toHaveLength(2);
    expect(await decision()).toMatchObject({ name: "GITHUB_PAT", checks: { pull: false }, reason: "pull" });
  });

  test("a rule's op acts as _grant, and not as the stack that is asking", async () => {
    const put = `EXEC "txco://grant/put" WITH principal = @grant.principal.id, kind = "secret", name = "MORE"`;
    const { open, events } = await governed({ "1/a.txcl": put });
    expect(await open()).toBe("refused");
    expect(await events("StandingGrantPut")).toHaveLength(1);
  });
});

describe("while a slow rule is deciding", () => {
  test.each([
    [
      "revoking the grant",
      ({ client, grant }) => client.call("delegate/revoke", { id: grant.id }, { stack }),
      "revoked",
    ],
    [
      "closing the pull policy",
      ({ client }) => client.call("secret/policy", { name: "GITHUB_PAT", pull: "none" }),
      "pull",
    ],
    [
      "revoking the standing grant",
      ({ client }) => client.call("grant/revoke", { principal, kind: "secret", name: "GITHUB_PAT" }, { stack }),
      "standing",
    ],
    ["suspending the tenant", ({ client, name }) => client.call("tenant/suspend", { name }), "tenant_suspended"],
    [
      "applying a rule that refuses",
      ({ apply }) => apply({ _grant: { "1/a.txcl": "EMIT @grant.res.allow = false" } }),
      "rule",
    ],
  ])("%s releases nothing", async (_what, change, reason) => {
    const service = await startService({ held: true });
    const tenant = await governed({ "1/a.txcl": `WHEN @grant.proposed.allow == true ${ask(service)} ${allow}` });
    const opening = tenant.open();
    await service.called();
    await change(tenant);
    service.release();
    expect(await opening).toBe("refused");
    expect(await tenant.data("SandboxRefused")).toMatchObject([{ reason }]);
    expect(await tenant.events("BudgetCharged")).toEqual([]);
  });

  test("a rotation puts the new version to the rules, and releases that one", async () => {
    const service = await startService({ held: true });
    const { client, open, data } = await governed({ "1/a.txcl": `SELECT @grant.secret.version AS .v ${ask(service)}` });
    const opening = open();
    await service.called();
    await setSecret(client, "GITHUB_PAT", "ghp_rotated_0123456789");
    service.release();
    expect(await opening).toBe("released");
    expect(service.calls.map(({ body }) => body.v)).toEqual([1, 2]);
    expect(await data("SandboxOpened")).toMatchObject([{ released: [{ version: 2 }] }]);
  });

  test("other requests are answered, and applying another stack repeats no effect", async () => {
    const service = await startService({ held: true });
    const { client, open, apply } = await governed({ "1/a.txcl": `WHEN @grant.run == "slow" ${ask(service)}` });
    const slow = open((await mintToken(client, { run: "slow" })).token);
    await service.called();
    expect(await open()).toBe("released");
    await apply({ unrelated: { "1/a.txcl": "EMIT .a = 1" } });
    service.release();
    expect(await slow).toBe("released");
    expect(service.calls).toHaveLength(1);
  });

  test("a grant past its share of waiting rules is refused, and another grant is not", async () => {
    const service = await startService({ held: true });
    const { client, open, decision } = await governed({ "1/a.txcl": ask(service) }, { budget: 1000 });
    const waiting = Array.from({ length: grantRunLimits.shareMax }, () => open());
    await service.called(waiting.length);
    expect(await open()).toBe("refused");
    expect(await decision()).toMatchObject({ reason: "rule_admission" });

    waiting.push(open((await mintToken(client)).token));
    await service.called(waiting.length);
    service.release();
    expect(new Set(await Promise.all(waiting))).toEqual(new Set(["released"]));
    expect(await open()).toBe("released");
  });

  test("rules whose facts keep changing give up as unavailable, and charge nothing", async () => {
    let client;
    const service = await startService({ answer: () => setSecret(client, "GITHUB_PAT", crypto.randomUUID()) });
    const tenant = await governed({ "1/a.txcl": ask(service) });
    client = tenant.client;
    expect(await tenant.open()).toBe("unavailable");
    expect(await tenant.events("RequestDecided")).toEqual([]);
  });
});

describe("a hot grant", () => {
  const burst = async ({ open }, service, times) => {
    const openings = Array.from({ length: times }, () => open());
    await service.called(times);
    service.release();
    return (await Promise.all(openings)).filter((outcome) => outcome === "released").length;
  };

  test("neither starves nor repeats effects, even when what it has spent brings in another op", async () => {
    const [service, alarm] = [await startService({ held: true }), await startService()];
    const rules = {
      "1/a.txcl": `SET .id = &uuid() ${ask(service)}`,
      "2/b.txcl": `WHEN @grant.budget.spent >= 30 ${ask(alarm)}`,
    };
    const tenant = await governed(rules, { budget: 100 });
    expect(await burst(tenant, service, 40)).toBe(40);
    expect([service.calls.length, alarm.calls.length]).toEqual([40, 10]);
    expect(await tenant.client.call("audit/replay", {})).toMatchObject({ mismatched: 0, unverifiable: 0 });
  });

  test("is judged on what it has spent by then", async () => {
    const service = await startService({ held: true });
    const rules = {
      "1/a.txcl": ask(service),
      "2/b.txcl": "WHEN @grant.budget.spent >= 3 EMIT @grant.res.allow = false",
    };
    expect(await burst(await governed(rules), service, 20)).toBe(3);
    expect(service.calls).toHaveLength(20);
  });

  test("stops at its budget, and the rules are asked once more when their proposal has changed", async () => {
    const service = await startService({ held: true });
    expect(await burst(await governed({ "1/a.txcl": ask(service) }, { budget: 5 }), service, 20)).toBe(5);
    expect(service.calls).toHaveLength(20 + 15);
  });
});
