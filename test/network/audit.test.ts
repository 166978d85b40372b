import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { startPlainOrigin } from "../support/origin.js";
import { principal } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { begin, keyed, networkFile, networkTenant, whole } from "./support.js";

const clock = manualClock();
const node = await startNode({ clock });
const { origin } = await startPlainOrigin(({ url, headers }, response) =>
  response.end(url === "/echo" ? headers.authorization : "ok"),
);
const allow = ["GET /repos/*", "POST /issues", "GET /echo"];
const api = (settings) => ({ [origin]: keyed({}, { allow, ...settings }) });
const apiKey = { principal, kind: "secret", name: "API_KEY" };
const v1 = { secret: "API_KEY", scope: "tenant", version: 1 };

/** A run that made three requests and was refused one. */
async function setUp(setup) {
  const tenant = await networkTenant(node, { api: api() }, setup);
  const work = await tenant.work({ run: "agent" });
  const rids = [];
  for (const line of ["GET /repos/a", "GET /repos/b", "POST /issues", "DELETE /repos/a"])
    rids.push((await work.send(line)).rid);
  const ask = (question, params = {}) => tenant.call(`audit/${question}`, params, null);
  const cli = async (line) => (await node.cli(["--tenant", tenant.name, ...line.split(" ")])).stdout;
  return { ...tenant, ...work, rids, ask, cli };
}

describe("a use", async () => {
  const { ask, cli, call, rids, grant, events } = await setUp();
  const [{ actor }] = await events("RunGrantMinted");

  test("is in the releases and the trace, under everyone who had a hand in it", async () => {
    for (const subject of [
      { secret: "API_KEY" },
      { principal },
      { run: "agent" },
      { grant: grant.id },
      { credential: actor.id },
    ]) {
      expect((await ask("releases", subject)).items).toMatchObject([
        { kind: "use", ...v1, sandbox: "api", origin, method: "GET", allowed_by: "GET /repos/*" },
        { kind: "use" },
        { kind: "use", method: "POST" },
      ]);
    }
    const stories = async (params) =>
      (await ask("trace", { secret: "API_KEY", ...params })).items.map(({ story }) => story);
    expect(await stories({ type: "NetworkCalled", last: 1 })).toEqual([
      `${principal} (run agent) used API_KEY v1 for POST ${origin} under "POST /issues", and was not handed it`,
    ]);
    expect(await stories({ verdict: "refuse" })).toEqual([
      expect.stringContaining(`was refused DELETE ${origin} (path_not_listed`),
    ]);
  });

  test("is not received, so exposure has nothing to rotate, and warns of what the requests may have made", async () => {
    expect(await ask("exposure", { run: "agent" })).toMatchObject({
      items: [],
      rotate: [],
      reachable: [],
      used: [{ ...v1, count: 3, origins: [origin], principals: [principal] }],
      warnings: [{ ...v1, kind: "other_credentials", message: expect.stringContaining(origin) }],
    });
    expect(await cli("audit exposure --run agent")).toMatch(
      /Used through the network, not received:\n.*\nAPI_KEY +tenant +1 .* 3 [\s\S]*Must be rotated:\nNothing/,
    );
  });

  test("has its own row among the holders, and its own count in the console's views", async () => {
    await call("grant/put", apiKey);
    expect((await ask("holders", { secret: "API_KEY" })).items).toMatchObject([
      { principal, handed: null, live_run_grant_count: 0 },
      {
        principal,
        verb: "use",
        handed: null,
        used: { count: 3, versions: [{ rotate: false }] },
        live_run_grant_count: 1,
      },
    ]);
    const sum = (counts) => counts.reduce((a, b) => a + b, 0);
    const { releases, network_uses } = await ask("activity");
    expect([sum(releases), sum(network_uses)]).toEqual([0, 3]);
    expect((await ask("holdings", { name_contains: "API" })).rows[0].cells).toEqual([
      { standing: true, live: 1, handed: false, used: true },
    ]);
    expect(await ask("timeline", { secret: "API_KEY" })).toMatchObject({
      versions: [{ releases: 0 }],
      holders: [{ used: 3, ticks: [] }],
    });
  });

  test("is explained, allowed or refused, and replays", async () => {
    const explain = async (rid) => (await ask("explain", { rid })).items[0];
    expect(await explain(rids[0])).toMatchObject({
      kind: "use",
      verdict: "allow",
      requests: [{ name: "API_KEY", charge: { spent: 1 } }],
    });
    const refused = await explain(rids[3]);
    expect(refused.summary).toContain('matched none of "GET /repos/*", "POST /issues", "GET /echo"');
    expect(refused.fixes).toMatchObject([
      { text: expect.stringContaining("add an entry to allow in the sandbox api") },
    ]);
    expect(await ask("replay")).toMatchObject({ mismatches: [], unverified: [] });
  });

  test("is backtested, unless an edited rule needs a path that no rule of the time read", async () => {
    const refusing = (condition) =>
      ask("backtest", { stacks: { _grant: { "100/a.txcl": `WHEN ${condition} EMIT @grant.res.allow = false` } } });
    expect(await refusing('@grant.http.method == "POST"')).toMatchObject({
      flipped: 1,
      unknown: 0,
      items: [{ verb: "use", rid: rids[2] }],
    });
    expect(await refusing('@grant.http.path == "/issues"')).toMatchObject({ flipped: 0, unknown: 3 });
  });

  test("is in the review", async () => {
    const out = join(scratch(), "report");
    await cli(`audit report --from 2026-03-01 --to 2026-03-31 --out ${out}`);
    const read = (file) => readFileSync(join(out, file), "utf8");
    expect(read("releases.csv")).toMatch(new RegExp(`,use,API_KEY,.*,${origin},POST,POST /issues`));
    expect(read("refusals.csv")).toMatch(new RegExp(`NetworkRefused,.*,path_not_listed,.*,${origin}`));
    expect(read("holders.csv")).toMatch(/API_KEY,.*,3,.*,use/);
    expect(read("report.html")).toContain("API_KEY (use only)");
  });
});

test("explain names the verb that was missing, as it stood then", async () => {
  const { ask, call, send } = await setUp();
  await call("grant/revoke", apiKey);
  await call("grant/put", apiKey);
  const { rid } = await send("GET /repos/a");
  const explained = async () => (await ask("explain", { rid })).items[0];
  expect((await explained()).fixes).toMatchObject([{ command: expect.stringContaining("--name API_KEY --verb use") }]);
  await call("grant/put", { ...apiKey, verbs: "use" });
  expect((await explained()).summary).toContain("for the use of API_KEY had been revoked");
});

test("an echoed secret is received, and must be rotated once its holder is cut off", async () => {
  const { ask, call, send } = await setUp();
  const notRotated = async () => (await ask("findings", { kind: "not_rotated" })).items;
  await send("GET /echo");
  expect(await ask("exposure", { run: "agent" })).toMatchObject({
    items: [{ ...v1, count: 1 }],
    rotate: [v1],
    used: [{ count: 4 }],
  });
  expect((await ask("releases")).items.at(-1)).toMatchObject({ kind: "echo", origin });
  expect(await notRotated()).toEqual([]);
  await call("grant/revoke", apiKey);
  expect(await notRotated()).toMatchObject([{ name: "API_KEY", principal }]);
});

test("a holder that only used a secret leaves nothing to rotate, and each verb is idle by itself", async () => {
  const { ask, call, work, grant } = await setUp();
  await call("delegate/revoke", { id: grant.id });
  expect((await ask("findings", { kind: "not_rotated" })).items).toEqual([]);
  const released = await call("grant/put", apiKey);
  clock.advance(40 * 86_400_000);
  await (await work()).send("GET /repos/a");
  const { items } = await ask("findings", { kind: "unused_grant" });
  expect(items.filter(({ name }) => name === "API_KEY")).toMatchObject([{ grant: released.id }]);
});

test("a plan says where a secret may newly be sent, and which past uses it would have refused", async () => {
  const { call } = await setUp();
  const plan = (network) =>
    call("stack/plan", { stacks: { release: { "SANDBOXES/api.yaml": networkFile(network) } } }, null);
  const texts = ({ changes }, pattern) => changes.filter(({ action }) => pattern.test(action)).map(({ text }) => text);

  const edited = await plan({ ...api({ allow: ["GET /repos/a", "PUT /keys"] }), "https://mirror.test": {} });
  expect(texts(edited, /add_route/)).toEqual([
    `the sandbox api of release gets API_KEY added to GET /repos/a at ${origin}`,
    `the sandbox api of release gets API_KEY added to PUT /keys at ${origin}`,
    "the sandbox api of release gets a tunnel to https://mirror.test",
  ]);
  expect(texts(await plan(api({ header: "X-Debug" })), /add_route/)[0]).toContain('as "x-debug: Bearer {}"');
  expect(edited).toMatchObject({
    would_refuse: 1,
    unknown: 2,
    refused: [{ verb: "use", why: expect.stringContaining("POST /issues") }],
  });

  await call("person/add", { handle: "ana" }, null);
  const actors = [{ group: "ops" }];
  const stacks = {
    "_sys/tenant": { "TENANT.yaml": "groups:\n  ops:\n    members: [ana]\n" },
    release: {
      "SANDBOXES/api.yaml": networkFile(api()),
      "ACCESS.yaml": JSON.stringify({ principals: { [principal]: { sandboxes: ["api"], actors } } }),
    },
  };
  const declared = await call("stack/plan", { stacks }, null);
  expect(texts(declared, /gain/)).toEqual([expect.stringContaining(`gains the use of API_KEY as ${principal}`)]);
  expect(declared.would_refuse).toBe(0);
});

test("a person who only used a secret does not know it, and leaves nothing to rotate", async () => {
  const { call, client, credential, ask } = await setUp();
  await client.call("person/add", { handle: "ana" });
  const access = { principals: { [principal]: { sandboxes: ["api"], actors: [{ person: "ana" }] } } };
  await client.call("stack/apply", {
    stacks: { release: { "SANDBOXES/api.yaml": networkFile(api()), "ACCESS.yaml": JSON.stringify(access) } },
  });
  expect((await ask("exposure", { person: "ana" })).reachable).toMatchObject([{ name: "API_KEY", verb: "use" }]);

  const ana = (await credential({ role: "person", person: "ana" })).client;
  const token = await ana.handOver((await ana.call("delegate/mint", { principal, run: "by-ana", allow: ["api"] })).id);
  expect((await whole(await begin({ url: node.url }, token, origin, "GET /repos/a"))).status).toBe(200);
  expect((await ask("trace", { type: "NetworkCalled", last: 1 })).items[0].story).toMatch(/, for .*ana$/);
  await call("person/disable", { person: "ana" }, null);
  expect(await ask("exposure", { person: "ana" })).toMatchObject({ rotate: [], used: [{ count: 1, people: ["ana"] }] });
  expect((await ask("people")).items).toMatchObject([{ handle: "ana", releases: 0, current: [] }]);
  expect((await ask("findings", { kind: "not_rotated" })).items).toEqual([]);
});
