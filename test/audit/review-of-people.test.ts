import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stageChanges } from "../../src/commands/stacks/activation.js";
import { manualClock, startNode } from "../support/chassis.js";
import { setSecret } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { fails, sandboxFiles, times } from "../support/tenant.js";
import { apiAccess, apiFiles, teamTenant, withSignIns } from "./team.js";

const dayMs = 86_400_000;

async function newTeam() {
  const clock = manualClock();
  const node = await startNode({ clock });
  const team = await teamTenant(node);
  const found = async (kind) => (await team.ask("findings", { kind })).items.map(({ message }) => message);
  /** The review of all history, once it has been recomputed from an export. Answers a reader of its files. */
  const review = async () => {
    const [out, exported] = ["review", "export"].map((name) => join(scratch(), name));
    await team.json(["audit", "report", "--from", "@0", "--to", "now", "--out", out]);
    await team.json(["ledger", "export", "--out", exported]);
    expect(await node.cli(["ledger", "verify", out, exported])).toMatchObject({ code: 0 });
    return (file) => readFileSync(join(out, file), "utf8");
  };
  return { ...team, node, clock, found, review };
}

test("findings know of leavers, and of access that ran out or lies unused", async () => {
  const { people, client, clock, found, apply } = await newTeam();
  await people.kim.run("web");
  await people.lee.run("api", { allow: ["deploy"] });
  await setSecret(people.bo.client, "DB_DSN", "bo-typed-this-0123456789", { stack: "api" });
  expect([await found("not_rotated"), await found("access_run_out"), await found("unused_access")]).toEqual([
    [],
    [],
    [],
  ]);

  clock.advance(40 * dayMs);
  await people.kim.run("api");
  expect(await found("unused_access")).toEqual([
    "bo has access through the group platform, and has run nothing in the last 30 days",
    "kim has not acted as service:web in the last 30 days (web/ACCESS.yaml#service:web/1)",
  ]);
  expect(await found("access_run_out")).toEqual([expect.stringContaining("lee ran out at 2026-03-11T00:00:00.000Z")]);

  await client.call("person/disable", { person: "bo" });
  expect(await found("not_rotated")).toEqual([
    "DEPLOY_KEY v1 of stack:api is still current, though lee was handed it and no longer has access to it",
    "DB_DSN v2 of stack:api is still current, though bo set it and was disabled",
  ]);
  expect(await found("disabled_person_named")).toEqual([
    "bo is disabled, and is still named in TENANT.yaml#groups/platform, api/ACCESS.yaml#editors/1",
  ]);

  for (const name of ["DB_DSN", "DEPLOY_KEY"])
    await client.call("secret/rotate", { name, generate: true }, { stack: "api" });
  await apply({ api: apiFiles(apiAccess.replace(/.*person: lee.*\n/, "")) });
  expect([await found("not_rotated"), await found("access_run_out")]).toEqual([[], []]);
});

test("an accepted finding is listed apart until its time runs out, and covers nothing that happens later", async () => {
  const { people, client, clock, ask, credential, cli } = await newTeam();
  const counts = async (kind, at) => {
    const { total, accepted } = await ask("findings", { kind, at });
    return [total, accepted.length];
  };
  const asked = { kind: "pull_any", reason: "laptops", until: "30d" };
  const auditor = await credential({ role: "auditor" });
  await fails(auditor.client.call("audit/accept", asked), "txco_audit_forbidden");
  await fails(ask("accept", { ...asked, until: "2026-03-01" }), "txco_audit_invalid_arg", "within the next 366 days");
  await fails(ask("accept", { ...asked, until: "400d" }), "txco_audit_invalid_arg", "within the next 366 days");
  await fails(ask("accept", { ...asked, reason: "ask kim@example.com" }), "txco_audit_invalid_arg", "no email");
  await fails(ask("accept", { ...asked, name: "SHRAED" }), "txco_audit_not_found", "no present pull_any finding");

  await people.ana.client.call("audit/accept", { ...asked, name: "SHARED" });
  const { items, accepted } = await ask("findings", { kind: "pull_any" });
  expect(accepted).toMatchObject([{ name: "SHARED", acceptance: { by: { person: "ana" }, reason: "laptops" } }]);
  expect(
    await cli(["audit", "findings", "accept", "pull_any", items[0].id, "--reason", "for now", "--until", "2026-03-05"]),
  ).toMatchObject({ code: 0 });
  expect((await cli(["audit", "findings"])).stdout).toMatch(/Accepted:.*ana +laptops +SHARED may be pulled/s);
  const first = await ask("findings", { limit: 3 });
  const second = await ask("findings", { limit: 3, cursor: first.next });
  expect([first, second].map((page) => [page.count, page.accepted.length])).toEqual([
    [2, 1],
    [0, 1],
  ]);
  clock.advance(4 * dayMs);
  expect([await counts("pull_any"), await counts("pull_any", "2026-03-05T23:59Z")]).toEqual([
    [3, 1],
    [2, 2],
  ]);
  await ask("accept", { ...asked, name: "SHARED", until: "now" });
  clock.advance(1);
  expect(await counts("pull_any")).toEqual([4, 0]);

  const revokeOne = async () =>
    client.call("delegate/revoke", { id: (await people.kim.run("web")).id }, { stack: "web" });
  await revokeOne();
  await ask("accept", { ...asked, kind: "not_rotated" });
  expect(await counts("not_rotated")).toEqual([0, 1]);
  await revokeOne();
  expect(await counts("not_rotated")).toEqual([1, 0]);
});

test("the review names people and workloads, lists accepted findings apart, and is recomputed from an export", async () => {
  const team = await newTeam();
  const { job } = await withSignIns(team.node, team, team.clock);
  await (await job()).run("api", { allow: ["deploy"] });
  await job({ ref: "refs/heads/other" });
  await team.people.kim.run("web");
  await team.ask("accept", { kind: "pull_any", name: "SHARED", reason: "<b>laptops", until: "30d" });

  const read = await team.review();
  expect(read("people.csv")).toMatch(
    /^kim,Kim Lee,false,.*,platform,,,"service:api \(app\), service:web \(app\)",.*,1,WEB_KEY\r?$/m,
  );
  expect(read("workloads.csv")).toMatch(/github workload with ref refs\/heads\/main.*service:api,,deploy,,.*,1/);
  expect(read("releases.csv")).toMatch(/DEPLOY_KEY.*,github,.*run_id=9001.*\r?\n.*WEB_KEY.*,kim,kim,/);
  expect(read("refusals.csv")).toMatch(/SignInRefused.*no_entry/);
  expect(read("changes.csv")).toContain("applied TENANT.yaml v1");
  expect([read("accepted.csv"), read("findings.csv")].map((text) => text.includes("SHARED"))).toEqual([true, false]);
  expect(read("report.html")).toMatch(/&#60;b&#62;laptops.*Kim Lee/s);
  expect(read("report.html") + read("manifest.json")).not.toContain("@example.com");
});

test("staged changes count from their activation, and those that were never activated count nowhere", async () => {
  const { node, name, ask, apply, review } = await newTeam();
  const { ledger } = await node.chassis.tenants.get(name);
  // As an apply leaves them when its node dies before the activation.
  const abandoned = { action: "grant", stack: "web", principal: "service:web", kind: "secret", name: "SHARED" };
  await ledger.submit(ledger.ownCaller(), stageChanges([abandoned], "stg_abandoned"));
  const secrets = Object.fromEntries(times(30, (at) => [`V${at}`, `BULK_${at}`]));
  const principals = times(20, (at) => `  service:bulk-${at}: { sandboxes: [app] }\n`).join("");
  await apply({ bulk: { "ACCESS.yaml": `principals:\n${principals}`, ...sandboxFiles({ app: secrets }) } });

  const holders = async (secret, at) => (await ask("holders", { secret, at })).items.map(({ principal }) => principal);
  expect(await holders("SHARED")).toEqual(["service:api"]);
  expect((await ask("trace", { principal: "service:web", secret: "SHARED" })).items).toMatchObject([
    { story: expect.stringMatching(/^staged, and never in effect: /) },
  ]);
  const [put, activation] = (await ask("trace", { principal: "service:bulk-3", secret: "BULK_7" })).items;
  expect([put.story.split(":")[0], activation.type]).toEqual([
    `staged, and in effect from @${activation.position}`,
    "StacksActivated",
  ]);
  expect(await holders("BULK_7", `@${activation.position - 1}`)).toEqual([]);
  expect(await holders("BULK_7", `@${activation.position}`)).toHaveLength(20);

  const read = await review();
  expect(JSON.parse(read("manifest.json")).reconciliation).toEqual({
    opening: 0,
    granted: 604,
    ended: 0,
    closing: 604,
  });
  expect(read("changes.csv")).not.toContain("service:web the secret SHARED");
  expect(read("changes.csv")).toMatch(new RegExp(`^${activation.position},.*service:bulk-3,BULK_7,`, "m"));
});
