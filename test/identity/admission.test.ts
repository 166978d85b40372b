import { describe, expect, test } from "vitest";
import { generationLeapMax } from "../../src/commands/grants/mint-checks.js";
import { apiFor, declaredTenant, principal, refused } from "../access/declared-tenant.js";
import { manualClock, startNode } from "../support/chassis.js";
import { startIssuer } from "../support/issuer.js";
import { patience } from "../support/tenant.js";

const clock = manualClock();
const [node, issuer] = await Promise.all([startNode({ clock, grantRefusalWindow: "0" }), startIssuer({ clock })]);
const inSeconds = (seconds) => new Date(clock() + seconds * 1000).toISOString().replace(".000", "");
const onMain = { repository_id: "4711", ref: "refs/heads/main" };
const workload = (claims) => ({ workload: { issuer: "ci", claims } });
const groups = { devs: { members: ["ana", "bo"] }, eng: { issuer: "sso", idp_group: "eng" } };

async function admitting(actors, file = {}) {
  const tenant = await declaredTenant(node, issuer);
  await tenant.apply({ ...tenant.tenantFile({ groups, ...file }), ...apiFor(actors) });
  return tenant;
}

describe("an entry", () => {
  const limited = { person: "ana", sandboxes: ["app"], ttl: "2m", budget: 5 };

  test("gives a mint its defaults, and the mint records it", async () => {
    const tenant = await admitting([{ person: "bo" }, { ...limited, node_class: "reviewed" }]);
    const grant = await (await tenant.person("ana")).mint();
    expect(grant).toMatchObject({
      person: "ana",
      node_class: "reviewed",
      budget: { calls: 5 },
      expires_at: inSeconds(120),
    });
    expect((await tenant.events("RunGrantMinted"))[0].data.entry).toBe(`api/ACCESS.yaml#${principal}/2`);
    expect(await (await tenant.person("bo")).mint()).toMatchObject({ node_class: "unreviewed", budget: { calls: 50 } });
  });

  test("is a ceiling on a mint and on a narrowing", async () => {
    const tenant = await admitting([limited]);
    const ana = await tenant.person("ana");
    const { id: parent } = await ana.mint({ ttl: 120, budget: 5 });
    for (const [terms, why] of [
      [{ allow: ["app", "deploy"] }, "only the sandboxes app"],
      [{ ttl: 121 }, "a ttl of at most 120"],
      [{ budget: 6 }, "a budget of at most 5"],
      [{ node_class: "reviewed" }, "only unreviewed"],
    ]) {
      await refused(ana.mint(terms), "forbidden", why);
      await refused(ana.mint({ parent, budget: 1, ...terms }), "forbidden", why);
    }
    expect(await ana.mint({ parent, budget: 2 })).toMatchObject({ depth: 1, person: "ana" });
  });

  test("has to admit the whole mint by itself", async () => {
    const tenant = await admitting([
      { ...limited, node_class: "reviewed" },
      { group: "devs", sandboxes: ["deploy"] },
    ]);
    const ana = await tenant.person("ana");
    await refused(ana.mint({ allow: ["app", "deploy"] }), "forbidden");
    await refused(ana.mint({ allow: ["deploy"], node_class: "reviewed" }), "forbidden");
    await refused(ana.mint({ budget: 6 }), "forbidden");
    expect(await ana.mint({ allow: ["deploy"] })).toMatchObject({ node_class: "unreviewed", budget: { calls: 50 } });
  });

  test("with a date holds to the end of that day in UTC, and so does its grant", async () => {
    const tenant = await admitting([{ person: "ana", until: inSeconds(0).slice(0, 10) }]);
    const ana = await tenant.person("ana");
    clock.advance(86_400_000 - (clock() % 86_400_000) - 1);
    const run = await ana.run();
    expect([run.expires_at, await tenant.opening(run)]).toEqual([inSeconds(0.001), "released"]);
    clock.advance(1);
    expect(await tenant.opening(run)).toBe("expired");
    await refused(ana.mint(), "forbidden", "ran out");
  });
});

describe("a live grant ends as not_admitted", () => {
  async function expectEnded(tenant, run) {
    expect(await tenant.opening(run)).toBe("not_admitted");
    const ended = { live: false, revoke_reason: "not_admitted" };
    expect(await tenant.asApi("delegate/get", { id: run.id })).toMatchObject(ended);
    const { rid } = (await tenant.events("SandboxRefused")).at(-1);
    expect((await tenant.client.call("audit/explain", { rid })).items[0]).toMatchObject({ reason: "not_admitted" });
  }

  test.each([
    ["a claim", () => apiFor([workload({ ...onMain, ref: "refs/heads/next" }), { group: "devs" }])],
    ["a claim that it did not record", () => apiFor([workload({ ...onMain, team: "api" }), { group: "devs" }])],
    ["a ceiling", () => apiFor([{ ...workload(onMain), budget: 49 }, { group: "devs" }])],
    ["an until", () => apiFor([{ ...workload(onMain), until: inSeconds(0) }, { group: "devs" }])],
    [
      "its issuer",
      ({ tenantFile }) =>
        tenantFile({
          groups: { devs: groups.devs },
          issuers: { ci: { url: "https://ci.example.com", audience: "txco" } },
        }),
    ],
  ])("with an edit of %s, for good, and others' grants go on", async (_what, edit) => {
    const actors = [workload(onMain), { group: "devs" }];
    const tenant = await admitting(actors);
    const [run, anas] = [
      await (await tenant.job({ ...onMain, team: "api" })).run(),
      await (await tenant.person("ana")).run(),
    ];
    await tenant.apply(edit(tenant));
    expect((await tenant.events("RunGrantRevoked")).map(({ data }) => [data.grant, data.cause])).toEqual([
      [run.id, "not_admitted"],
    ]);
    await tenant.apply({ ...tenant.tenantFile({ groups }), ...apiFor(actors) });
    await expectEnded(tenant, run);
    expect(await tenant.opening(anas)).toBe("released");
  });

  test("when its person leaves a group, with the child that an admin narrowed from it", async () => {
    const tenant = await admitting([{ group: "devs" }]);
    const [run, bos] = [await (await tenant.person("ana")).run(), await (await tenant.person("bo")).run()];
    const child = await tenant.asApi("delegate/mint", {
      principal,
      run: "step",
      allow: ["app"],
      parent: run.id,
      budget: 5,
    });
    const token = await tenant.client.handOver(child.id, { stack: "api" });
    await tenant.apply(tenant.tenantFile({ groups: { devs: { members: ["bo"] } } }));
    await expectEnded(tenant, run);
    await expectEnded(tenant, { ...child, token });
    expect(await tenant.opening(bos)).toBe("released");
  });

  test("at an until that was brought forward, whether or not it is used, and no clock revives it", async () => {
    const tenant = await admitting([{ person: "ana" }]);
    const ana = await tenant.person("ana");
    const [used, idle] = [await ana.run(), await ana.run()];
    await tenant.apply(apiFor([{ person: "ana", until: inSeconds(60) }]));
    expect(await tenant.opening(used)).toBe("released");
    clock.advance(60_000);
    await expectEnded(tenant, used);
    await expect.poll(async () => (await tenant.events("RunGrantRevoked")).length, patience).toBe(2);
    clock.advance(-30_000);
    await expectEnded(tenant, idle);
  });

  test("when a secret moves from its sandbox to one that is not its holder's", async () => {
    const actors = [{ person: "ana", sandboxes: ["app"] }, { person: "bo" }];
    const tenant = await admitting(actors);
    const [anas, bos] = [await (await tenant.person("ana")).run(), await (await tenant.person("bo")).run()];
    await tenant.apply(apiFor(actors, {}, { app: { KEY: "OTHER" }, deploy: { DB: "DB_URL" } }));
    await expectEnded(tenant, anas);
    expect(await tenant.opening(bos)).toBe("released");
  });
});

describe("a person or workload", () => {
  const callers = {
    person: (tenant) => [tenant.person("ana"), tenant.person("ana"), tenant.person("bo")],
    workload: (tenant) => ["1", "1", "2"].map((run_id) => tenant.job({ ...onMain, run_id })),
  };

  test.each(Object.entries(callers))(
    "as a %s acts on its own grants from any sign-in, and on nobody else's",
    async (_kind, signIn) => {
      const tenant = await admitting([{ group: "devs" }, workload(onMain)]);
      const [first, again, other] = await Promise.all(signIn(tenant));
      const run = await first.run({ run: "nightly" });
      const admins = await tenant.asApi("delegate/mint", { principal, run: "release", allow: ["app"] });
      for (const { id, run: name } of [run, admins]) {
        for (const op of ["get", "close", "renew", "revoke"])
          await refused(other.client.call(`delegate/${op}`, { id }, { stack: "api" }), "forbidden");
        await refused(other.client.handOver(id, { stack: "api" }), "forbidden");
        await refused(other.mint({ parent: id, budget: 1 }), "forbidden");
        await refused(other.mint({ run: name, generation: 99 }), "forbidden", "is live for someone else");
      }
      expect(await tenant.opening(run)).toBe("released");

      const renewed = await again.client.call("delegate/renew", { id: run.id });
      expect(renewed).toMatchObject({ generation: 2, budget: { calls: 49 } });
      await first.client.call("delegate/close", { id: renewed.id });
      expect(await other.mint({ run: "nightly" })).toMatchObject({ generation: 3 });
    },
  );

  test("cannot use a run's name up", async () => {
    const tenant = await admitting([{ group: "devs" }]);
    const ana = await tenant.person("ana");
    await refused(ana.mint({ run: "nightly", generation: Number.MAX_SAFE_INTEGER }), "invalid_arg");
    await ana.client.call("delegate/close", {
      id: (await ana.mint({ run: "nightly", generation: generationLeapMax })).id,
    });
    expect(await (await tenant.person("bo")).mint({ run: "nightly" })).toMatchObject({ live: true });
  });

  test("renews no further than its credential or its until", async () => {
    const tenant = await admitting([{ person: "ana" }, { person: "bo", until: inSeconds(100) }]);
    const expires_at = inSeconds(100);
    const holders = [await tenant.person("ana", { ttl: 100 }), await tenant.person("bo")];
    const grants = await Promise.all(holders.map(({ mint }) => mint({ ttl: 90 })));
    clock.advance(60_000);
    for (const [index, { client }] of holders.entries()) {
      expect(await client.call("delegate/renew", { id: grants[index].id })).toMatchObject({ expires_at });
    }
  });

  test("gets no token or renewal from a later sign-in that lacks the group", async () => {
    const tenant = await admitting([{ group: "eng" }]);
    const { id } = await (await tenant.account("ana", ["eng"])).mint();
    const { client } = await tenant.account("ana");
    await refused(client.handOver(id), "forbidden");
    await refused(client.call("delegate/renew", { id }), "forbidden");
  });

  test("that stops being an operator loses the tokens that it fetched for others' grants", async () => {
    const tenant = await admitting([{ person: "bo" }], { roles: { operator: [{ person: "ana" }] } });
    const bos = await (await tenant.person("bo")).run();
    const anas = { token: await (await tenant.person("ana")).client.handOver(bos.id, { stack: "api" }) };
    expect(await tenant.opening(anas)).toBe("released");
    await tenant.apply(tenant.tenantFile({ groups }));
    expect([await tenant.opening(anas), await tenant.opening(bos)]).toEqual(["not_admitted", "released"]);
  });
});

describe("disabling a person", () => {
  test("ends every credential and grant of theirs, and enabling brings none back", async () => {
    const tenant = await admitting([{ group: "devs" }]);
    const anas = [await tenant.person("ana"), await tenant.account("ana")];
    const runs = await Promise.all([...anas, await tenant.person("bo")].map(({ run }) => run()));
    const openings = () => Promise.all(runs.map((run) => tenant.opening(run)));

    const { credentials_revoked } = await tenant.client.call("person/disable", { person: "ana@example.com" });
    expect(credentials_revoked.sort()).toEqual(anas.map(({ credential }) => credential).sort());
    expect(await openings()).toEqual(["revoked", "revoked", "released"]);
    await refused(tenant.account("ana"), "unauthorized");
    await refused(tenant.person("ana"), "user_disabled");
    await refused(tenant.client.call("person/add", { handle: "ana" }), "conflict", "never reused");

    await tenant.client.call("person/enable", { person: "ana" });
    expect(await openings()).toEqual(["revoked", "revoked", "released"]);
    for (const { mint } of anas) await refused(mint(), "unauthorized");
    expect(await tenant.opening(await (await tenant.account("ana")).run())).toBe("released");
  });

  test("holds on a slower clock, by which a credential of theirs has yet to expire", async () => {
    const tenant = await admitting([{ person: "ana" }]);
    const ana = await tenant.person("ana", { ttl: 10 });
    const run = await ana.run();
    clock.advance(10_000);
    await tenant.client.call("person/disable", { person: "ana" });
    clock.advance(-5000);
    // The sweeper may have seen the expiry meanwhile.
    expect(["not_admitted", "expired"]).toContain(await tenant.opening(run));
    await refused(ana.mint(), "unauthorized");
  });
});

test("_grant rules see who minted a grant, and cannot allow for one that has lost its entry", async () => {
  const tenant = await admitting([{ group: "devs" }, { group: "eng" }, workload({ repository_id: "4711" })]);
  const refusing = (condition) => `WHEN ${condition} EMIT @grant.res.allow = false`;
  const _grant = {
    "100/all.txcl": "EMIT @grant.res.allow = true",
    "200/person.txcl": refusing('@grant.actor.person == "bo"'),
    "200/group.txcl": refusing('@grant.actor.groups.1 == "eng"'),
    "200/job.txcl": refusing('@grant.actor.issuer == "ci" && @grant.actor.claims.ref != "refs/heads/main"'),
  };
  await tenant.apply({ _grant });
  const holders = await Promise.all([
    tenant.person("ana"),
    tenant.job(onMain),
    tenant.person("bo"),
    tenant.account("ana", ["eng"]),
    tenant.job({ ...onMain, ref: "refs/heads/other" }),
  ]);
  const runs = await Promise.all(holders.map(({ run }) => run()));
  const openings = await Promise.all(runs.map((run) => tenant.opening(run)));
  expect(openings).toEqual(["released", "released", "rule", "rule", "rule"]);
  await tenant.apply(apiFor([]));
  expect(await tenant.opening(runs[0])).toBe("not_admitted");
});
