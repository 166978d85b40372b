import { beforeAll, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";
import { setSecret } from "../support/release.js";
import { fails } from "../support/tenant.js";
import { apiAccess, apiFiles, teamTenant, withSignIns } from "./team.js";

let node;
beforeAll(async () => {
  node = await startNode({ clock: manualClock() });
});

const secretsOf = (items) => items.map(({ secret }) => secret).sort();
const mintRule =
  'EXEC "txco://delegate/mint" WITH principal = "service:api", run = "job", allow = ["deploy"], into = "made"';

test("a release names its person and entry, and is found by handle, by email and by stack", async () => {
  const { people, ask, events } = await teamTenant(node);
  await people.kim.run("api");
  await people.kim.run("web");
  await people.bo.run("api");

  const { items } = await ask("releases", { person: " Kim@Example.com", stack: "web" });
  expect(items).toMatchObject([
    { secret: "WEB_KEY", person: "kim", people: ["kim"], entry: "web/ACCESS.yaml#service:web/1" },
  ]);
  expect(secretsOf((await ask("releases", { person: "kim" })).items)).toEqual(["DB_DSN", "SHARED", "WEB_KEY"]);
  expect((await ask("releases", { stack: "api" })).items.map(({ person }) => person)).toEqual([
    "kim",
    "kim",
    "bo",
    "bo",
  ]);

  const opened = await ask("trace", { person: "bo@example.com", type: "SandboxOpened" });
  expect(opened.items).toMatchObject([{ person: "bo", story: expect.stringMatching(/, for bo$/) }]);
  const ofWeb = (await ask("trace", { stack: "web" })).items.map(({ type }) => type);
  expect(ofWeb).toEqual(
    expect.arrayContaining(["SecretVersionStored", "StandingGrantPut", "StacksActivated", "SandboxOpened"]),
  );
  expect(ofWeb.filter((type) => type === "SandboxOpened")).toHaveLength(1);

  for (const question of ["holders", "exposure", "incident"]) {
    expect(JSON.stringify(await ask(question, { person: "kim@example.com" }))).not.toContain("example.com");
  }
  const unknown = await fails(
    ask("exposure", { person: "nobody@example.com" }),
    "txco_audit_not_found",
    "txco person list",
  );
  expect(unknown.message).not.toContain("nobody@");
  await fails(ask("releases", { stack: "wbe" }), "txco_audit_not_found", "unknown stack wbe");
  expect(JSON.stringify(await events())).not.toContain("example.com");
});

test("a release shows under who minted it, who minted its parent, who fetched its token and who dispatched its rule", async () => {
  const { people, ask, apply, credential, client } = await teamTenant(node);
  const { ana, kim, bo } = people;
  const whose = async (run) => (await ask("releases", { run })).items[0].people;
  const openAs = async (fetcher, { id }, sandbox = "app") =>
    client.open(await fetcher.handOver(id, { stack: "api" }), [sandbox]);

  await openAs(ana.client, await kim.mint("api", { run: "fetched" }));
  expect(await whose("fetched")).toEqual(["ana", "kim"]);

  const begun = await bo.mint("api", { run: "renewed" });
  await openAs(client, await client.call("delegate/renew", { id: begun.id }, { stack: "api" }));
  expect(await whose("renewed")).toEqual(["bo"]);

  const parent = await bo.mint("api", { budget: 10 });
  await (await credential({ role: "stack", stack: "api" })).run("api", { run: "child", parent: parent.id, budget: 2 });
  expect((await ask("releases", { run: "child" })).items[0]).toMatchObject({ person: "bo", people: ["bo"] });

  await apply({ "api/_job": { "1/mint.txcl": mintRule } });
  await ana.client.call("stack/dispatch", { stack: "api/_job" });
  const [minted] = (await ask("runs", { run: "job" })).items;
  await openAs(client, { id: minted.grant }, "deploy");
  expect(await whose("job")).toEqual(["ana"]);

  expect(secretsOf((await ask("exposure", { person: "ana" })).items)).toEqual(["DB_DSN", "DEPLOY_KEY", "SHARED"]);
  expect((await ask("exposure", { person: "lee" })).items).toEqual([]);
});

test("a person's exposure has what they set, issued and could have had, and a stack narrows it", async () => {
  const { people, ask, credential } = await teamTenant(node);
  const { ana, bo, kim } = people;
  await setSecret(bo.client, "DEPLOY_KEY", "bo-typed-this-0123456789", { stack: "api" });
  await bo.client.call("secret/rotate", { name: "DB_DSN", generate: true }, { stack: "api" });
  const ofBo = await ask("exposure", { person: "bo" });
  expect(ofBo.stored).toMatchObject([{ secret: "DEPLOY_KEY", version: 2, rotate: true }]);
  expect(ofBo.rotate).toEqual([{ secret: "DEPLOY_KEY", scope: "stack:api", version: 2 }]);
  expect(ofBo.reachable.map(({ name }) => name)).toEqual(["DB_DSN", "SHARED"]);

  const runner = await credential(
    { role: "runner", stack: "api", principal: "service:api", allow: ["app"] },
    ana.client,
  );
  const ofAna = await ask("exposure", { person: "ana" });
  expect(ofAna.issued).toMatchObject([{ credential: runner.id, live: true }]);
  expect(ofAna.reachable).toHaveLength(4);

  await kim.run("api");
  await kim.run("web");
  const inWeb = await ask("exposure", { person: "kim", stack: "web" });
  expect([secretsOf(inWeb.rotate), inWeb.reachable]).toEqual([["WEB_KEY"], []]);
  expect(inWeb.live_run_grants).toMatchObject([{ principal: "service:web", person: "kim" }]);
  expect(secretsOf((await ask("exposure", { stack: "api" })).rotate)).toEqual(["DB_DSN", "SHARED"]);
});

test("holders says who could act as a principal, by the files and credentials of that instant", async () => {
  const clock = manualClock();
  const { ask, apply, credential, client } = await teamTenant(await startNode({ clock }));
  const runner = await credential({ role: "runner", stack: "api", principal: "service:api", allow: ["deploy"] });
  await credential({ role: "stack", stack: "web" });
  await credential({ role: "operator" });
  const auditor = await credential({ role: "auditor" });
  await apply({ "api/_job": { "1/mint.txcl": mintRule } });
  const who = async (secret, at) => {
    const { items, actors } = await ask("holders", { secret, at });
    return { people: items[0].people, kinds: actors.map(({ kind }) => kind) };
  };
  const before = { people: ["ana", "lee"], kinds: ["person", "runner", "rule", "person", "operator", "admin"] };
  expect(await who("DEPLOY_KEY")).toEqual(before);
  expect(await who("DB_DSN")).toEqual({
    people: ["ana", "bo", "kim", "lee"],
    kinds: ["group", "person", "rule", "person", "operator", "admin"],
  });
  expect((await who("WEB_KEY")).kinds).toEqual(["person", "stack", "person", "operator", "admin"]);
  const { items, actors, position } = await ask("holders", { person: "bo" });
  expect(items.map(({ name, person }) => [name, person])).toEqual([
    ["DB_DSN", "bo"],
    ["SHARED", "bo"],
  ]);
  expect(actors).toMatchObject([
    { name: "the group platform", entry: "api/ACCESS.yaml#service:api/1", sandboxes: ["app"] },
  ]);
  expect((await ask("holders", { stack: "web" })).items.map(({ name }) => name)).toEqual(["WEB_KEY"]);

  const admins = async (asker) => (await asker.call("audit/holders", { secret: "SHARED" })).actors.at(-1).credentials;
  expect([(await admins(client)).length, await admins(auditor.client)]).toEqual([1, []]);

  clock.advance(9 * 86_400_000);
  await client.call("token/revoke", { id: runner.id });
  await client.call("person/disable", { person: "kim" });
  await apply({ api: apiFiles(apiAccess.replace(", sandboxes: [app] }", " }")), "api/_job": {} });
  expect(await who("DEPLOY_KEY")).toEqual({ people: ["ana", "bo"], kinds: ["group", "person", "operator", "admin"] });
  expect(await who("DEPLOY_KEY", `@${position}`)).toEqual(before);
});

test("one command offboards a person, and lists what to rotate until that is done", async () => {
  const { people, cli, json, client, name, credential } = await teamTenant(node);
  const { ana } = people;
  const runs = [await ana.run("api"), await ana.run("web")];
  await setSecret(ana.client, "DEPLOY_KEY", "ana-typed-this-0123456789", { stack: "api" });
  const kept = await credential({ role: "auditor", label: "reports" }, ana.client);
  await client.call("secret/rotate", { name: "SHARED", generate: true });

  const { stdout, stderr, code } = await cli(["person", "disable", "ana@example.com"]);
  expect(code).toBe(0);
  expect(stdout).toContain("Disabled ana, and ended 1 credential and 2 live run grants.");
  expect(stdout).toContain(`txco secrets rotate WEB_KEY --stack web --tenant ${name}`);
  expect(stdout).toContain(`txco auth token revoke ${kept.id}`);
  expect(stdout).not.toContain("SHARED");
  expect(stderr).toContain("TENANT.yaml#operator/1");
  await fails(ana.mint("api"), "txco_delegate_unauthorized");
  expect(await client.call("delegate/get", { id: runs[1].id }, { stack: "web" })).toMatchObject({
    live: false,
    ended_by: ana.id,
  });

  await client.call("secret/rotate", { name: "WEB_KEY", generate: true }, { stack: "web" });
  const again = await json(["person", "disable", "ana"]);
  expect(again).toMatchObject({ changed: false, credentials_issued: [kept.id], live_run_grants: [] });
  expect([again.received, again.stored, again.rotate].map(secretsOf)).toEqual([
    ["DB_DSN"],
    ["DEPLOY_KEY"],
    ["DB_DSN", "DEPLOY_KEY"],
  ]);
  expect(await json(["person", "enable", "ana"])).toMatchObject({ status: "active", roles: ["operator"] });
});

test("an operator who disables themselves is told that the list is still to get", async () => {
  const { people, cli } = await teamTenant(node);
  const { code, stderr } = await cli(["person", "disable", "ana"], {
    env: { TXCO_URL: node.url, TXCO_TOKEN: people.ana.token },
  });
  expect([code, stderr]).toEqual([1, expect.stringContaining("ana is disabled, but what to rotate is not known yet")]);
});

test("a workload's release has its claims, and an issuer's group has a member while their sign-in lasts", async () => {
  const clock = manualClock();
  const own = await startNode({ clock });
  const team = await teamTenant(own);
  const { ask, client } = team;
  const { job, onCall } = await withSignIns(own, team, clock);
  const ci = await job();
  expect((await ask("exposure", { credential: ci.id })).reachable).toMatchObject([{ name: "DEPLOY_KEY" }]);
  await ci.run("api", { allow: ["deploy"] });
  const named = { issuer: "github", claims: expect.arrayContaining([{ name: "run_id", value: "9001" }]) };
  const entry = "api/ACCESS.yaml#service:api/1";
  expect((await ask("releases")).items).toMatchObject([{ ...named, entry, person: null, credentials: [ci.id] }]);
  expect((await ask("trace", { type: "SandboxOpened" })).items).toMatchObject([{ ...named, entry }]);
  expect(await ask("exposure", { credential: ci.id })).toMatchObject({
    items: [{ workloads: [named], entries: [entry] }],
    rotate: [{ secret: "DEPLOY_KEY" }],
    live_run_grants: [named],
  });
  expect((await ask("people")).workloads).toMatchObject([{ principal: "service:api", entry, releases: 1 }]);

  await client.call("person/add", { handle: "max", email: "max@example.com" });
  const oncall = async (at) => (await ask("holders", { secret: "DB_DSN", at })).actors[0];
  expect(await oncall()).toMatchObject({ kind: "group", idp_group: "eng-oncall", issuer: "sso", people: [] });
  await (await onCall("max")).run("api");
  clock.advance(13 * 3_600_000);
  expect([(await oncall("2h")).people, (await oncall()).people]).toEqual([["max"], []]);
  expect((await ask("findings", { kind: "not_rotated" })).items).toEqual([]);
});

test("_grant rules see who minted, and replay and a backtest see the same", async () => {
  const team = await teamTenant(node);
  const { job } = await withSignIns(node, team, () => node.chassis.clock());
  const refusing = (when) => ({ _grant: { "1/a.txcl": `WHEN ${when} EMIT @grant.res.allow = false` } });
  await team.apply(refusing('@grant.actor.person == "bo" || @grant.actor.claims.run_id == "13"'));
  await team.people.kim.run("api");
  await fails(team.people.bo.run("api"), "refused");
  await (await job()).run("api", { allow: ["deploy"] });
  await fails((await job({ run_id: "13" })).run("api", { allow: ["deploy"] }), "refused");
  expect(await team.ask("replay")).toMatchObject({ mismatched: 0, unverifiable: 0 });

  const newlyRefused = async (when) => {
    const { items } = await team.ask("backtest", { stacks: refusing(when) });
    return items.filter(({ would }) => would === "refuse").map(({ name }) => name);
  };
  expect(await newlyRefused('@grant.actor.issuer == "github"')).toEqual(["DEPLOY_KEY"]);
  expect(await newlyRefused('@grant.actor.groups =~ /"platform"/')).toContain("DB_DSN");
});

test("the commands of the offboarding guide print what it shows", { timeout: 120_000 }, async () => {
  const { data, url } = await startNode();
  await runExamples("docs/guides/offboarding.md", { env: { TXCO_DATA: data, TXCO_URL: url } });
});
