import { describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { setSecret } from "../support/release.js";
import { typesOf } from "../support/tenant.js";
import { apiFor, declaredTenant, principal, refused, stackWith } from "./declared-tenant.js";

const node = await startNode();
const both = ["DB_URL", "DEPLOY_TOKEN"];
const giving = (sandboxes, rest?) => ({ api: stackWith({ principals: { [principal]: { sandboxes } }, ...rest }) });
const holding = (name, who = principal) => ({ principal: who, kind: "secret", name });
const pullOf = async ({ client }, name, stack?) => (await client.call("secret/show", { name }, { stack })).pull;

describe("a declared principal", () => {
  test("holds exactly what its sandboxes need, and the same files again append nothing", async () => {
    const tenant = await declaredTenant(node);
    await tenant.asApi("principal/create", { principal });
    const kept = await tenant.asApi("grant/put", holding("DB_URL"));
    await tenant.asApi("grant/put", holding("OLD_KEY"));
    await tenant.apply(giving(["app", "deploy"]));
    expect(await tenant.held()).toEqual(both);
    expect(await tenant.asApi("grant/put", holding("DB_URL"))).toMatchObject({ id: kept.id, created: false });

    const { length } = await tenant.events();
    await tenant.apply(giving(["app", "deploy"]));
    expect(await tenant.events()).toHaveLength(length);
  });

  test("follows an edit of a sandbox, capabilities included, and a rollback of it", async () => {
    const tenant = await declaredTenant(node);
    await tenant.apply(giving(["app"]));
    const edited = "env: { KEY: secret:NEW_KEY }\ncapabilities: [crm.lookup]\n";
    await tenant.apply({ api: { ...giving(["app"]).api, "SANDBOXES/app.yaml": edited } });
    expect(await tenant.held()).toEqual(["NEW_KEY", "crm.lookup"]);
    await tenant.client.call("stack/rollback", { name: "api" });
    expect(await tenant.held()).toEqual(["DB_URL"]);
  });

  test.each([
    ["dropped from its file", { api: stackWith({ principals: {} }) }, false],
    ["in a file that is deleted", { api: stackWith(undefined) }, false],
    ["in a stack that is pruned", { other: stackWith(undefined) }, true],
  ])("loses its grants when it is %s, and one that no file declares keeps its own", async (_how, stacks, prune) => {
    const tenant = await declaredTenant(node);
    await tenant.asApi("principal/create", { principal: "service:by-hand" });
    await tenant.asApi("grant/put", holding("DB_URL", "service:by-hand"));
    await tenant.apply(giving(["deploy"]));
    await tenant.apply(stacks, { prune });
    expect([await tenant.held(), await tenant.held("service:by-hand")]).toEqual([[], ["DB_URL"]]);
  });

  test("is not_owner for another stack or a slot, whose own file is blamed", async () => {
    const tenant = await declaredTenant(node);
    const { api } = giving(["app"]);
    await tenant.apply({ api });
    for (const stack of ["billing", "api/canary"]) {
      await refused(tenant.apply({ [stack]: api }), "not_owner", `applied: ${stack}/ACCESS.yaml:2:3`);
    }
    await tenant.apply({ api: stackWith(undefined) });
    await refused(tenant.apply({ billing: api }), "not_owner", "managed by the stack api");
  });

  test("moves to a slot in one apply, and then has that slot's sandboxes", async () => {
    const tenant = await declaredTenant(node);
    const { api } = apiFor([{ person: "ana" }]);
    await tenant.apply({ api });
    const ana = await tenant.person("ana");
    const before = await ana.run();
    await tenant.apply({ api: stackWith(undefined), "api/canary": api });
    expect([await tenant.held(), await tenant.opening(before)]).toEqual([both, "not_admitted"]);
    await refused(ana.mint({}, { stack: "api" }), "forbidden", "api/ACCESS.yaml does not declare");
    // The slot has no secret of its own, and never gets those of the stack above.
    expect(await tenant.opening(await ana.run())).toBe("exists");
  });
});

describe("a declared pull policy", () => {
  test("holds for a secret that is stored later, in its own scope only", async () => {
    const tenant = await declaredTenant(node);
    await tenant.apply({ ...giving([], { pull: "reviewed" }), ...tenant.tenantFile({ pull: { SHARED: "any" } }) });
    const stored = [["LATER", "api"], ["LATER", "api/canary"], ["LATER"], ["SHARED"], ["SHARED", "billing"]];
    const pulls = [];
    for (const [name, stack] of stored) pulls.push((await setSecret(tenant.client, name, "a value", { stack })).pull);
    expect(pulls).toEqual(["reviewed", "none", "none", "any", "none"]);
  });

  test("becomes none when it is dropped, and a policy that was never declared stays", async () => {
    const tenant = await declaredTenant(node);
    await tenant.asApi("secret/policy", { name: "DEPLOY_TOKEN", pull: "any" });
    await tenant.apply(giving([], { pull: { DB_URL: "any" } }));
    await tenant.apply(giving([]));
    expect(await Promise.all(both.map((name) => pullOf(tenant, name, "api")))).toEqual(["none", "any"]);
  });

  test("does not open a revoked name again until the drift is overwritten", async () => {
    const tenant = await declaredTenant(node);
    await tenant.apply(apiFor([]));
    await tenant.asApi("secret/revoke", { name: "DB_URL" });
    await tenant.apply(apiFor([]));
    expect(await setSecret(tenant.client, "DB_URL", "a new value", { stack: "api" })).toMatchObject({ pull: "none" });
    await refused(tenant.apply(apiFor([])), "conflict", "DB_URL goes from none");
    await tenant.apply(apiFor([]), { overwrite_drift: true });
    expect(await pullOf(tenant, "DB_URL", "api")).toBe("any");
  });
});

describe("drift", () => {
  const tightenings = {
    "a revoke": ["grant/revoke", holding("DB_URL")],
    "a tighter policy": ["secret/policy", { name: "DB_URL", pull: "reviewed" }],
  };

  test.each(Object.entries(tightenings))(
    "%s stops an apply and a rollback of its stack alone",
    async (_what, change) => {
      const tenant = await declaredTenant(node);
      await tenant.apply(apiFor([{ person: "ana" }]));
      await tenant.apply(apiFor([{ person: "ana" }, { person: "bo" }]));
      const run = await (await tenant.person("ana")).run();
      await tenant.asApi(...change);
      await tenant.apply({ billing: stackWith({}) });

      const { length } = await tenant.events();
      await refused(tenant.apply(apiFor([{ person: "ana" }])), "conflict", "--overwrite-drift");
      await refused(tenant.client.call("stack/rollback", { name: "api" }), "conflict", "--overwrite-drift");
      expect(await tenant.events()).toHaveLength(length);
      await tenant.client.call("stack/rollback", { name: "api", overwrite_drift: true });
      expect(await tenant.opening(run)).toBe("released");
    },
  );

  test("stops nothing once the files match it, and what was loosened by hand is undone unasked", async () => {
    const tenant = await declaredTenant(node);
    await tenant.apply(giving(["deploy"], { pull: "reviewed" }));
    await tenant.asApi("grant/revoke", holding("DEPLOY_TOKEN"));
    await tenant.asApi("grant/put", holding("EXTRA"));
    await tenant.asApi("secret/policy", { name: "DB_URL", pull: "any" });
    await tenant.apply(giving(["app"], { pull: "reviewed" }));
    expect([await tenant.held(), await pullOf(tenant, "DB_URL", "api")]).toEqual([["DB_URL"], "reviewed"]);
  });

  test("is not what applies make of each other when they race", async () => {
    const tenant = await declaredTenant(node);
    await tenant.apply(giving(["deploy"]));
    await Promise.all([["app"], ["deploy"], [], ["app", "deploy"]].map((names) => tenant.apply(giving(names))));
    await tenant.apply(giving(["deploy"]));
    expect(await tenant.held()).toEqual(both);
  });
});

test("an absent TENANT.yaml stays, and cannot be pruned from under a file that needs it", async () => {
  const tenant = await declaredTenant(node);
  await tenant.apply(tenant.tenantFile({ groups: { devs: { members: ["ana"] } } }));
  await tenant.apply(apiFor([{ group: "devs" }]));
  await refused(tenant.apply(apiFor([{ group: "devs" }]), { prune: true }), "invalid_arg", "there is no group devs");
  expect(await tenant.opening(await (await tenant.person("ana")).run())).toBe("released");
});

describe("an editor", () => {
  async function withEditor() {
    const tenant = await declaredTenant(node);
    await tenant.apply({ ...apiFor([], { editors: [{ person: "ana" }] }), billing: stackWith({}) });
    await setSecret(tenant.client, "SHARED", "the tenant's value");
    return { tenant, ana: (await tenant.person("ana")).client };
  }
  const [api, value_base64] = [{ stack: "api" }, btoa("an editor's value")];

  test("sets, rotates and lists the stack's own secrets, until the file says otherwise", async () => {
    const { tenant, ana } = await withEditor();
    expect(await setSecret(ana, "NEW_KEY", "a value", api)).toMatchObject({ scope: "stack:api", pull: "any" });
    expect(await ana.call("secret/rotate", { name: "DB_URL", generate: true }, api)).toMatchObject({ version: 2 });
    expect((await ana.call("secret/list", {}, api)).items.map(({ name }) => name)).toEqual([...both, "NEW_KEY"]);
    await tenant.apply(apiFor([]));
    await refused(setSecret(ana, "NEW_KEY", "a value", api), "forbidden");
  });

  test("does nothing else, in no other scope, and hides no secret of the tenant's", async () => {
    const { tenant, ana } = await withEditor();
    const { length } = await tenant.events();
    for (const stack of [undefined, "billing", "api/canary"]) {
      await refused(setSecret(ana, "NEW_KEY", "a value", { stack }), "forbidden");
      await refused(ana.call("secret/list", {}, { stack }), "forbidden");
    }
    const secrets = ["NEW_KEY", "SHARED"].map((name) => ({ name, value_base64 }));
    const beyond = {
      "secret/import": { secrets },
      "secret/generate": { name: "SHARED" },
      "secret/policy": { name: "DB_URL", pull: "none" },
      "secret/revoke": { name: "DB_URL" },
      "grant/put": holding("SHARED"),
      "delegate/mint": { principal, run: "mine", allow: ["app"] },
      "stack/apply": { stacks: apiFor([{ person: "ana" }]) },
    };
    for (const [op, params] of Object.entries(beyond)) await refused(ana.call(op, params, api), "forbidden");
    const recorded = typesOf((await tenant.events()).slice(length));
    expect(recorded.filter((type) => !type.includes("Refus"))).toEqual([]);
  });
});
