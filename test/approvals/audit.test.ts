import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { Replay } from "../../src/audit/replay/replay.js";
import { walk } from "../../src/audit/replay/walk.js";
import { approvalRows } from "../../src/audit/report/approval-rows.js";
import { signIn } from "../../src/client/index.js";
import { indexOf } from "../audit/support.js";
import { manualClock, startNode } from "../support/chassis.js";
import { audience, githubJob, startIssuer } from "../support/issuer.js";
import { scratch } from "../support/scratch.js";
import { fails } from "../support/tenant.js";
import { approvalTenant, grantRules, holdEverything, workWith } from "./support.js";

const dayMs = 86_400_000;
const holdCalls = grantRules('WHEN @grant.kind == "capability"\nEMIT @grant.res.approval = "production"');

let node;
beforeAll(async () => {
  node = await startNode();
});

const detailsOf = ({ checks }) =>
  checks.map(({ name, passed, detail }) => `${passed ? "pass" : "FAIL"} ${name}: ${detail}`);

async function replayOf(events) {
  const visitor = new Replay();
  const pages = (async function* () {
    yield events.map((event, position) => ({ ...event, position }));
  })();
  for await (const _ of walk({ pages, evidence: async () => undefined }, visitor));
  return visitor.report(events.length);
}

function reviewOf(events) {
  const index = indexOf(events);
  const rows = approvalRows(index, { range: { first: 0, last: events.length - 1 } });
  index.close();
  return rows;
}

describe("a tenant with an approval of each fate", () => {
  const ids = {};
  let tenant;
  let events;
  const ask = (question, params = {}) => tenant.admin.call(`audit/${question}`, params);
  const cli = (...args) => node.cli(["--tenant", tenant.name, ...args]);
  const find = (type, approval) => events.find((event) => event.type === type && event.data.approval === approval);
  const explain = async (target) => (await ask("explain", target)).items[0];

  beforeAll(async () => {
    tenant = await approvalTenant(node, { stacks: holdCalls });
    const { people, admin, hold, approve, mint } = tenant;
    const work = await tenant.work({ run: "mailer" });
    ids.call = (await work.call({ to: "ops" })).error.approval;
    await approve(ids.call);
    await work.call({ to: "ops" });

    ids.denied = await hold({ run: "risky" });
    await people.sue.call("approval/deny", { id: ids.denied, reason: "not today" });
    ids.glass = (await mint({ run: "fire", break_glass: "the site is down" }, people.pat)).approval;

    ids.used = await hold();
    await fails(approve(ids.used, "kim"), "txco_approval_forbidden");
    await fails(approve(ids.used, "pat"), "txco_approval_forbidden");
    await approve(ids.used, "sam", "sue");
    await admin.call("person/disable", { person: "sam" });
    await approve(ids.used, "sid");
    await (await workWith(people.kim, await mint())).open({ sandboxes: ["prod"] });

    ids.pending = await hold({ run: "later" });
    await approve(ids.pending, "sue");
    events = await tenant.events();
  }, 120_000);

  test("a held mint is explained with its policy, its votes so far and the next step", async () => {
    const held = await explain({ rid: find("ApprovalRequested", ids.pending).rid });
    expect(held).toMatchObject({
      kind: "mint",
      reason: "approval_required",
      summary: `kim asked for service:api (run later) to start with prod, and had to wait for ${ids.pending}.`,
      approvals: [{ state: "pending", approvers: ["sue"] }],
      fixes: [
        {
          text: expect.stringContaining("1 more under production"),
          command: expect.stringContaining(`approval approve ${ids.pending}`),
        },
      ],
    });
    expect(detailsOf(held)).toContain("FAIL approval: production takes 2 of the group security");
  });

  test("an approved mint, and what it opened, name the approvers and the vote that lapsed", async () => {
    const opened = events.find(({ type }) => type === "SandboxOpened");
    for (const { position } of [find("ApprovalUsed", ids.used), opened]) {
      const allowed = await explain({ position });
      expect(allowed).toMatchObject({
        verdict: "allow",
        approvals: [
          { requester: "kim", approvers: ["sid", "sue"], not_counted: [{ person: "sam", why: "sam was disabled" }] },
        ],
      });
      expect(allowed.checks.filter(({ passed }) => !passed)).toEqual([]);
    }
  });

  test("a held call, its use, a denial and break glass are explained", async () => {
    const at = (type, id) => explain({ position: find(type, id).position });
    expect(await at("ApprovalRequested", ids.call)).toMatchObject({
      kind: "call",
      requests: [{ rules: { detail: "_grant/0/rule-0.txcl asked for the approval production" } }],
      approvals: [{ state: "used" }],
      fixes: [],
    });
    expect(await at("ApprovalUsed", ids.call)).toMatchObject({
      verdict: "allow",
      approvals: [{ request: "call mail.send" }],
    });
    expect(await at("ApprovalGranted", ids.call)).toMatchObject({ kind: "approval", verdict: "allow" });
    expect(await at("ApprovalDenied", ids.denied)).toMatchObject({
      kind: "vote",
      reason: "denied",
      approvals: [{ denied_by: "sue" }],
    });
    expect(detailsOf(await at("BreakGlassUsed", ids.glass))).toContain(
      "pass break_glass: production takes 2 of the group security, but pat broke glass",
    );
    expect((await at("ApprovalVoted", ids.used)).outcome[0]).toBe(
      "After that, production takes 2 of the group security, and had the vote of sam.",
    );
  });

  test("a refused vote says why, and shows its voter nothing of the approval", async () => {
    const [own, outsider] = events.filter(({ type }) => type === "CredentialRefused");
    expect(await explain({ rid: own.rid })).toMatchObject({
      summary: expect.stringContaining("kim asked for it"),
      approvals: [{ approval: ids.used }],
    });
    const told = await tenant.people.pat.call("audit/explain", { rid: outsider.rid });
    expect(told.items[0].summary).toContain("pat was not among the approvers");
    // An id holds its time in base 36, which now and then spells a name.
    expect(JSON.stringify(told).replace(/(?<=\b[a-z]{3}_)[a-z0-9]{29}\b/g, "")).not.toMatch(
      /kim|sue|service:api|prod\b/,
    );
    await fails(tenant.people.pat.call("audit/explain", { approval: ids.used }), "txco_audit_not_found");
  });

  test("the CLI explains an approval by its id", async () => {
    const { stdout } = await cli("audit", "explain", ids.pending);
    expect(stdout).toMatch(/^Held: kim asked for service:api \(run later\) to start with prod\./);
    expect(stdout).toContain(`txco approval approve ${ids.pending}`);
    await fails(ask("explain", { approval: "apr_0" }), "txco_audit_not_found");
  });

  test("the trace follows one approval, finds a person's votes, and tells holds from refusals", async () => {
    const types = async (params) => (await ask("trace", params)).items.map(({ type }) => type);
    expect(await types({ approval: ids.call })).toEqual([
      ...[
        "ApprovalRequested",
        "RequestDecided",
        "CapabilityRefused",
        "ApprovalVoted",
        "ApprovalVoted",
        "ApprovalGranted",
      ],
      ...["ApprovalUsed", "RequestDecided", "BudgetCharged", "CapabilityCalled"],
    ]);
    expect(await types({ approval: ids.used })).toEqual(
      expect.arrayContaining(["MintRefused", "CredentialRefused", "RunGrantMinted", "SandboxOpened"]),
    );
    expect(await types({ person: "sue", type: "ApprovalVoted" })).toHaveLength(3);
    expect(await types({ verdict: "hold", type: "MintRefused" })).toHaveLength(3);
    expect(await types({ verdict: "refuse" })).toEqual(["ApprovalDenied", "CredentialRefused", "CredentialRefused"]);
    expect((await ask("activity")).refusals.reduce((sum, count) => sum + count)).toBe(3);
  });

  test("releases and exposure name the approvers, who received nothing", async () => {
    expect((await ask("releases")).items).toMatchObject([
      { capability: "mail.send", approvals: [{ approval: ids.call }] },
      { secret: "DEPLOY_KEY", people: ["kim"], approvals: [{ approval: ids.used, approvers: ["sid", "sue"] }] },
    ]);
    expect((await ask("exposure", { secret: "DEPLOY_KEY" })).approvals).toMatchObject([
      { approval: ids.used, names: ["DEPLOY_KEY"] },
    ]);
    expect(await ask("exposure", { person: "sue" })).toMatchObject({
      items: [],
      rotate: [],
      approved: [
        { approval: ids.call, names: ["mail.send"] },
        { approval: ids.used, names: ["DEPLOY_KEY"] },
        { approval: ids.pending, state: "pending", names: [] },
      ],
    });
  });

  test("holders say that an approval is needed, and still list everyone", async () => {
    const { items, actors } = await ask("holders", { secret: "DEPLOY_KEY" });
    const approval = { policies: ["production"], through: ["prod"], not_through: [] };
    expect(items).toMatchObject([{ people: ["kim", "pat"], approval }]);
    expect(actors.find(({ name }) => name === "pat").needs_approval).toEqual(["prod"]);
    expect((await ask("holders", { secret: "DEV_KEY" })).items[0].approval).toBeUndefined();
  });

  test("break glass is a finding that can be accepted", async () => {
    const kind = "break_glass";
    expect((await ask("findings", { kind })).items).toMatchObject([
      { person: "pat", message: expect.stringContaining(ids.glass) },
    ]);
    await ask("accept", { kind, reason: "the outage", until: "30d" });
    expect(await ask("findings", { kind })).toMatchObject({ total: 0, accepted_total: 1 });
  });

  test("the review lists each approval, and an export bears out both it and who approved", async () => {
    const [report, exported] = [join(scratch(), "report"), join(scratch(), "export")];
    expect(await cli("audit", "report", "--from", "1d", "--to", "now", "--out", report)).toMatchObject({ code: 0 });
    const read = (file) => readFileSync(join(report, file), "utf8");
    expect(read("approvals.csv")).toContain(
      `${ids.used},used,used,kim,service:api,deploy,start with prod,production,sid sue,sam,`,
    );
    expect(read("report.html")).toMatch(/denied by sue.*pat broke glass/s);
    expect(read("refusals.csv")).not.toContain("approval_required");
    expect(read("releases.csv")).toContain(`${ids.used},"sid, sue"`);
    await cli("ledger", "export", "--out", exported);
    const { key } = await tenant.admin.call("ledger/checkpoint", {});
    expect(await cli("ledger", "verify", report, exported, "--key", key)).toMatchObject({ code: 0 });
    const replayed = await cli("audit", "replay", exported, "--key", key);
    expect(replayed).toMatchObject({ code: 0 });
    expect(replayed.stdout).toMatch(
      new RegExp(`${ids.used} +kim +deploy +start with prod +production +sid, sue +matched`),
    );
    expect(replayed.stdout).toContain("nobody (pat broke glass)");
  }, 120_000);

  describe("in a doctored history", () => {
    const decisionOf = (id) => events.filter(({ rid }) => rid === find("ApprovalUsed", id).rid);
    const altered = (targets, data) =>
      events.map((event) => (targets.includes(event) ? { ...event, data: { ...event.data, ...data } } : event));
    const resultsOf = async (history, id) => {
      const { mismatches, approvals } = await replayOf(history);
      expect(mismatches).not.toEqual([]);
      return approvals.filter(({ approval }) => approval === id).map(({ result }) => result);
    };

    test("an approval that is used twice is a mismatch", async () => {
      expect((await replayOf(events)).mismatches).toEqual([]);
      for (const id of [ids.call, ids.used]) {
        const again = decisionOf(id).map((event) => ({ ...event, rid: "rid_again" }));
        expect(await resultsOf([...events, ...again], id)).toEqual(["matched", "mismatched"]);
      }
    });

    test("so is one that is used for something else", async () => {
      const mint = decisionOf(ids.used).at(-1);
      expect(await resultsOf(altered([mint], { budget: mint.data.budget - 1 }), ids.used)).toEqual(["mismatched"]);
      const input = { ...find("ApprovalUsed", ids.call).data.input, mac: "other" };
      expect(await resultsOf(altered([find("ApprovalUsed", ids.call)], { input }), ids.call)).toEqual(["mismatched"]);
    });

    test("so are a use that is a vote short, and a grant that no vote led to", async () => {
      const short = events.filter((event) => event !== find("ApprovalVoted", ids.call));
      expect(await resultsOf(short, ids.call)).toEqual(["mismatched"]);
      const granted = find("ApprovalGranted", ids.call);
      const later = (time) => new Date(Date.parse(time) + 1).toISOString();
      const again = {
        ...granted,
        at: later(granted.at),
        data: { ...granted.data, use_by: later(granted.data.use_by) },
      };
      expect(await resultsOf(events.toSpliced(granted.position + 1, 0, again), ids.call)).toEqual(["mismatched"]);
    });
  });
});

test("a backtest and a plan say what a new rule or a sandbox's approval would have held", async () => {
  const { admin, work, stacksWith } = await approvalTenant(node);
  await (await work()).open();
  const files = { "SANDBOXES/dev.yaml": "approval: production\nenv:\n  DEV: secret:DEV_KEY\n" };
  for (const [edits, kind] of [
    [{ stacks: holdEverything }, "secret"],
    [{ files }, "mint"],
  ]) {
    const stacks = stacksWith(edits);
    expect((await admin.call("audit/backtest", { stacks })).items).toMatchObject([
      { kind, was: "allow", would_reason: "approval_required" },
    ]);
    expect(await admin.call("stack/plan", { stacks })).toMatchObject({
      would_refuse: 1,
      refused: [{ secret: "DEV_KEY", held: true, why: expect.stringContaining("holds it for") }],
    });
  }
}, 120_000);

test("an unlinked starter is explained, and the review shows the link that followed", async () => {
  const issuer = await startIssuer();
  const tenant = await approvalTenant(node, {
    tenant: { issuers: { github: { url: issuer.url, audience, person_claim: "starter" } } },
    actors: [{ workload: { issuer: "github", claims: { repository_id: "4711" } } }],
  });
  const { token } = await signIn(
    { url: node.url, tenant: tenant.name },
    await issuer.sign({ ...githubJob, starter: 12 }),
  );
  const job = node.clientFor({ tenant: tenant.name, token });
  await fails(tenant.mint({}, job), "txco_delegate_forbidden");
  const [{ rid }] = await tenant.events("MintRefused");
  const explained = await job.call("audit/explain", { rid });
  expect(explained.items[0].fixes).toMatchObject([{ command: expect.stringContaining("person link") }]);

  await tenant.admin.call("person/link", { person: "sam", issuer: "github", value: "12" });
  const { approval } = await tenant.approved({}, job);
  expect((await tenant.admin.call("audit/explain", { approval })).items[0].summary).toContain("a github workload (");
  expect(reviewOf(await tenant.events())[0].followed_change).toContain('said that "12" at github is sam');
});

test("the review lists a change with the first approval after it, however late, and not with those a week on", async () => {
  const clock = manualClock();
  const timed = await startNode({ clock });
  const tenant = await approvalTenant(timed);
  const followed = async (run, ...voters) => {
    await tenant.approve(await tenant.hold({ run }), ...voters);
    await tenant.mint({ run });
    return reviewOf(await tenant.events())
      .at(-1)
      .followed_change.replace(/@\d+ /g, "");
  };
  clock.advance(8 * dayMs);
  expect(await followed("first")).toContain("the policy production was added");
  expect(await followed("second")).toBe("");

  await tenant.admin.call("person/add", { handle: "eve", email: "eve@example.com" });
  const { token } = await tenant.admin.call("token/create", { role: "person", person: "eve" });
  tenant.people.eve = timed.clientFor({ tenant: tenant.name, token });
  const groups = { security: { members: ["eve", "sue", "sid"] }, platform: { members: ["pat"] } };
  await tenant.apply({ tenant: { groups }, policy: { count: 1 } });
  for (const run of ["third", "fourth"])
    expect(await followed(run, "eve")).toMatch(
      /added .*eve; the policy production was changed; the members of security were changed$/,
    );
  clock.advance(8 * dayMs);
  expect(await followed("fifth", "eve")).toBe("");
});
