import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { Replay } from "../../src/audit/replay/replay.js";
import { walk } from "../../src/audit/replay/walk.js";
import { manualClock, startNode } from "../support/chassis.js";
import { txco } from "../support/processes.js";
import { mint, mintToken, principal, stack } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { startService } from "../support/stack-runs.js";
import { randomHistory } from "./random-history.js";
import { callsAnOp, historyOf, releaseTenant } from "./support.js";

const clock = manualClock();
let node;
beforeAll(async () => {
  node = await startNode({ clock });
});

/** As the op does it, without the cost of a thread. */
async function replay({ ledger }, change = {}) {
  const visitor = new Replay();
  let events = 0;
  for await (events of walk({ ...historyOf(ledger), ...change }, visitor));
  return visitor.report(events);
}

const noEvidence = { evidence: async () => undefined };

/** An honest opening, whose events a test can alter and plant. */
async function opened(setup, params) {
  const tenant = await releaseTenant(node, setup);
  const { grant, token } = await mintToken(tenant.client, params);
  const rid = await tenant.open(token);
  const [request, charge, outcome] = (await tenant.events()).filter(
    (event) => event.rid === rid && event.actor.kind === "run",
  );
  const again = { ...charge, data: { ...charge.data, spent: 2 } };
  return { tenant, grant, token, request, charge: again, outcome };
}

const altered = (event, data) => ({ ...event, data: { ...event.data, ...data } });

describe("honest histories", () => {
  test("seeded random histories have no mismatch, and every decision is counted", async () => {
    const seen = new Set();
    const outcomes =
      "SandboxOpened CapabilityCalled CapabilityRefused RunGrantNarrowed expired closed superseded revoked tenant_suspended budget rule";
    const more = "pull rule_error exceeds_parent stale_generation forbidden sandbox_not_named variable_conflict";
    const unseen = () => `${outcomes} ${more}`.split(" ").filter((outcome) => !seen.has(outcome));
    // Races and `&uuid` make a seed's history vary, so more are drawn while a rare outcome is missing.
    for (let seed = 1; seed <= 2 || (seed <= 6 && unseen().length > 0); seed++) {
      const tenant = await randomHistory(node, clock, seed, 200);
      const report = await replay(tenant);
      expect(report, `seed ${seed}`).toMatchObject({ mismatches: [], unverifiable: 0, matched: report.decisions });
      expect((await replay(tenant, noEvidence)).mismatches, `seed ${seed}`).toEqual([]);

      const events = await tenant.events();
      const counted = events.filter(
        ({ type, data }, index) =>
          /^(RequestDecided|RunGrant(Minted|Narrowed)|MintRefused)$/.test(type) ||
          data.released?.length === 0 ||
          (/^(Sandbox|Capability)Refused$/.test(type) && events[index - 1].type !== "RequestDecided"),
      );
      expect(report.decisions).toBe(counted.length);
      for (const { type, data } of events) seen.add(type).add(data.reason ?? data.code);
    }
    expect(unseen()).toEqual([]);
  }, 300_000);

  test("a replay calls no op again, and appends only the record that it was asked for", async () => {
    const service = await startService({ answer: () => ({ approved: true }) });
    const rules = {
      "100/ask.txcl": `EXEC "${service.url}"`,
      "200/decide.txcl": "EMIT @grant.res.allow = .approved",
    };
    const { tenant } = await opened({ rules });
    const before = tenant.ledger.size;
    const { token } = await tenant.client.call("token/create", { role: "auditor" });

    const report = await node.clientFor({ tenant: tenant.name, token }).call("audit/replay", {});
    expect(report).toMatchObject({ decisions: 2, matched: 2, mismatched: 0, unverifiable: 0 });
    expect(service.calls).toHaveLength(1);
    expect((await tenant.events()).slice(before).map(({ type }) => type)).toEqual(["CredentialIssued", "AuditQueried"]);
  });

  test("a timeout of the rules is a recorded input", async () => {
    const hasty = await startNode({ grantDecideTimeout: "20ms" });
    const service = await startService({ held: true });
    const tenant = await releaseTenant(hasty, { rules: { "100/ask.txcl": `EXEC "${service.url}"` } });
    await tenant.open((await mintToken(tenant.client)).token);
    expect((await tenant.events("SandboxRefused"))[0].data.reason).toBe("rule_timeout");
    expect(await replay(tenant)).toMatchObject({ decisions: 2, matched: 2 });
  });

  test("a decision whose evidence was erased is unverifiable, never matched", async () => {
    const { tenant, request } = await opened({ rules: { "100/ask.txcl": callsAnOp } });
    await node.chassis.storage.store.erase(tenant.name, "sealed", request.data.rules.evidence.id);
    const report = await replay(tenant);
    expect(report).toMatchObject({ decisions: 2, matched: 1, mismatched: 0, unverifiable: 1 });
    expect(report.unverified).toMatchObject([{ position: request.position }]);
  });
});

describe("what a dishonest node planted in a correctly signed ledger", () => {
  async function finds(tenant, events, problem, change) {
    const position = tenant.ledger.size;
    await tenant.plant(events);
    const { mismatches } = await replay(tenant, change);
    expect(mismatches[0].problem).toMatch(problem);
    expect(mismatches[0].position).toBeGreaterThanOrEqual(position);
  }

  test("a release past the budget", async () => {
    const { tenant, request, charge, outcome } = await opened({}, { budget: 1 });
    await finds(tenant, [request, charge, outcome], /verdict is allow, but replay gives refuse/);
  });

  test("a release that a rule refuses", async () => {
    const rules = { "100/once.txcl": "WHEN @grant.budget.spent > 0 EMIT @grant.res.allow = false" };
    const { tenant, request, charge, outcome } = await opened({ rules });
    await finds(tenant, [request, charge, outcome], /reason is absent, but replay gives rule/);
  });

  test("a refusal that should have been a release", async () => {
    const { tenant, request, outcome } = await opened();
    const { released: _, ...data } = outcome.data;
    const refused = { type: "SandboxRefused", data: { ...data, reason: "pull", semantics: 1 } };
    await finds(tenant, [altered(request, { verdict: "refuse", reason: "pull" }), refused], /verdict is refuse/);
  });

  test("a release that was not charged", async () => {
    const { tenant, request, outcome } = await opened();
    await finds(tenant, [request, outcome], /replay gives BudgetCharged/);
  });

  test("a release with no request behind it", async () => {
    const { tenant, outcome } = await opened();
    await finds(tenant, [outcome], /recorded SandboxOpened, but replay gives RequestDecided/);
  });

  test("a release of more than was decided", async () => {
    const { tenant, request, charge, outcome } = await opened();
    const released = [...outcome.data.released, { ...outcome.data.released[0], name: "OTHER" }];
    await finds(tenant, [request, charge, altered(outcome, { released })], /released is .*OTHER/);
  });

  test("a charge with no decision behind it", async () => {
    const { tenant, charge } = await opened();
    await finds(tenant, [charge], /BudgetCharged has no opening or call behind it/);
  });

  test("a release on a revoked grant, even if it claims evidence that is out of reach", async () => {
    const { tenant, grant, request, charge, outcome } = await opened({ rules: { "100/ask.txcl": callsAnOp } });
    await tenant.client.call("delegate/revoke", { id: grant.id }, { stack });
    await finds(tenant, [request, charge, outcome], /replay gives SandboxRefused \(revoked\)/, noEvidence);
  });

  test("a mint with no standing grant", async () => {
    const { tenant } = await opened();
    await tenant.client.call("grant/revoke", { principal, kind: "secret", name: "GITHUB_PAT" }, { stack });
    const [minted] = await tenant.events("RunGrantMinted");
    await finds(tenant, [altered(minted, { grant: "rgr_planted", run: "other" })], /MintRefused \(exceeds_standing\)/);
  });

  test("a mint that leaves the run's earlier generation live", async () => {
    const tenant = await releaseTenant(node);
    await mint(tenant.client);
    const [minted] = await tenant.events("RunGrantMinted");
    await finds(tenant, [altered(minted, { grant: "rgr_planted", generation: 2 })], /RunGrantClosed \(superseded\)/);
  });
});

describe("txco audit replay", () => {
  async function exported(tenant) {
    const out = join(scratch(), "export");
    expect((await tenant.cli(["ledger", "export", "--out", out])).code).toBe(0);
    return out;
  }
  const offline = (args) => txco(["audit", "replay", ...args], { env: { TXCO_DATA: scratch() } });

  test("exits 1 on a wrong verdict, live and in an export that verifies", async () => {
    const { tenant, request, charge, outcome } = await opened({}, { budget: 1 });
    const position = tenant.ledger.size;
    await tenant.plant([request, charge, outcome]);
    const live = await tenant.cli(["audit", "replay"]);
    expect(live.code).toBe(1);
    expect(live.stdout).toMatch(/2 matched, 1 mismatched, 0 unverifiable/);
    expect(live.stderr).toContain(`txco audit explain @${position}`);
    const [explained] = (await tenant.client.call("audit/explain", { position })).items;
    expect(explained.outcome.at(-1)).toMatch(/allowed although a check fails/);

    const { code, stdout } = await offline([await exported(tenant), "--json"]);
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({ decisions: 3, matched: 2, mismatched: 1, mismatches: [{ position }] });
  });

  test("an export holds no evidence, and is not replayed once it has been edited", async () => {
    const { tenant } = await opened({ rules: { "100/ask.txcl": callsAnOp } });
    const out = await exported(tenant);
    const honest = await offline([out]);
    expect(honest.code).toBe(0);
    expect(honest.stdout).toMatch(/1 matched, 0 mismatched, 1 unverifiable/);

    const file = join(out, "events.jsonl");
    writeFileSync(file, readFileSync(file, "utf8").replace('"ttl":600', '"ttl":601'));
    const edited = await offline([out]);
    expect(edited).toMatchObject({ code: 1, stdout: "" });
    expect(edited.stderr).toMatch(/at position \d+: the event was edited/);
  });
});
