import { describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { principal } from "../support/release.js";
import { anId, fails, newTenant, times, wholeSeconds } from "../support/tenant.js";

const node = await startNode();
const shared = await newTenant(node);
const crmKey = { principal, kind: "secret", name: "CRM_KEY" };
const lookup = { principal, kind: "capability", name: "crm.lookup" };

describe("grant/put", () => {
  test("answers the grant, and the resource need not exist", async () => {
    const { call } = await newTenant(node);
    expect(await call("grant/put", crmKey)).toEqual({
      id: anId("grt"),
      ...crmKey,
      verbs: ["release"],
      created_by: "release",
      created_at: wholeSeconds,
      created: true,
    });
    expect(await call("grant/put", lookup)).toMatchObject({ verbs: ["invoke"], created: true });
  });

  test("is safe to retry, and a repeat appends nothing", async () => {
    const { call, appendedBy } = await newTenant(node);
    const first = await call("grant/put", crmKey);
    const appended = await appendedBy(async () =>
      expect(await call("grant/put", crmKey)).toEqual({ ...first, created: false }),
    );
    expect(appended).toEqual([]);
  });

  test("verbs may be one string, and duplicates collapse", async () => {
    for (const verbs of ["release", ["release", "release", "release"]]) {
      expect((await shared.call("grant/put", { ...crmKey, verbs })).verbs).toEqual(["release"]);
    }
  });

  test("a reason of up to 256 bytes is recorded for auditors, on a put and on a revoke", async () => {
    const { call, events } = await newTenant(node);
    await call("grant/put", { ...crmKey, reason: "é".repeat(128) });
    await call("grant/revoke", { ...crmKey, reason: "TICKET-7" });
    expect((await events()).slice(-2).map(({ data }) => data.reason)).toEqual(["é".repeat(128), "TICKET-7"]);
  });

  test.each([
    ["principal", { principal: undefined }],
    ["principal", { principal: "release" }],
    ["kind", { kind: "file" }],
    ["name", { name: undefined }],
    ["name", { name: "CRM_*" }],
    ["name", { name: "crm.lookup" }],
    ["name", { name: `A${"b".repeat(128)}` }],
    ["name", { kind: "capability", name: "crm.*" }],
    ["name", { kind: "capability", name: "a.b.c.d.e.f.g.h.i" }],
    ["verbs", { verbs: ["invoke"] }],
    ["reason", { reason: "é".repeat(129) }],
    ["ttl", { ttl: 60 }],
  ])("invalid_arg names the param %s: %j", async (param, change) => {
    await fails(shared.call("grant/put", { ...crmKey, ...change }), "txco_grant_invalid_arg", param);
  });

  test("not_found: the principal must already exist", async () => {
    await fails(shared.call("grant/put", { ...crmKey, principal: "service:nobody" }), "txco_grant_not_found");
  });

  test("not_owner names the stack that manages the principal", async () => {
    await fails(shared.call("grant/put", crmKey, "web"), "txco_grant_not_owner", "release");
  });

  test.each(["release/canary", "release/_mail"])("%s counts as its stack", async (slot) => {
    const granted = await shared.call("grant/put", { ...crmKey, name: `KEY_${slot.length}` }, slot);
    expect(granted).toMatchObject({ created: true, created_by: "release" });
  });

  test("no_stack: the op was not called as a stack", async () => {
    await fails(shared.call("grant/put", crmKey, null), "txco_grant_no_stack", "--stack");
  });

  test("no_tenant: there is no such tenant", async () => {
    for (const tenant of ["nowhere", "_system"]) {
      await fails(node.clientFor({ tenant }).call("grant/put", crmKey, { stack: "release" }), "txco_grant_no_tenant");
    }
  });

  test("errors come in order: arguments, not_owner, user_disabled, then the existing grant", async () => {
    const { call } = await newTenant(node);
    await call("grant/put", crmKey);
    await call("principal/disable", { principal });
    await fails(call("grant/put", { ...crmKey, name: "*" }, "web"), "txco_grant_invalid_arg");
    await fails(call("grant/put", crmKey, "web"), "txco_grant_not_owner");
    await fails(call("grant/put", crmKey), "txco_grant_user_disabled");
  });

  test("too_many: a principal holds 1024 live grants, and a repeat or a revoke still works", async () => {
    const { call } = await newTenant(node);
    const put = (index) => call("grant/put", { ...crmKey, name: `KEY_${index}` });
    for (let from = 0; from < 1022; from += 73) await Promise.all(times(73, (index) => put(from + index)));
    await fails(put("MORE"), "txco_grant_too_many", "1024");
    expect((await put(0)).created).toBe(false);
    await call("grant/revoke", { ...crmKey, name: "KEY_0" });
    expect((await put("MORE")).created).toBe(true);
  });
});

describe("grant/list", () => {
  test("by principal is newest first, filters by kind, and leaves out revoked grants unless asked", async () => {
    const { call } = await newTenant(node);
    await call("grant/put", lookup);
    await call("grant/revoke", { ...crmKey, name: "DB_DSN" });
    const names = async (filter) => (await call("grant/list", { principal, ...filter })).items.map(({ name }) => name);
    expect(await call("grant/list", { principal })).toEqual({ principal, count: 2, items: expect.any(Array) });
    expect(await names({})).toEqual(["crm.lookup", "GITHUB_PAT"]);
    expect(await names({ kind: "secret" })).toEqual(["GITHUB_PAT"]);
    expect(await names({ include_revoked: true })).toEqual(["crm.lookup", "DB_DSN", "GITHUB_PAT"]);
  });

  test("by principal is for the owning stack only", async () => {
    await fails(shared.call("grant/list", { principal }, "web"), "txco_grant_not_owner", "release");
  });

  test("an unknown principal holds nothing, and an unknown user is not_found", async () => {
    expect(await shared.call("grant/list", { principal: "service:nobody" })).toMatchObject({ count: 0, items: [] });
    await fails(shared.call("grant/list", { principal: "user:usr_nobody" }), "txco_grant_not_found");
  });

  test("by resource is open to any stack, matches the exact name, and shows live grants only", async () => {
    const { call } = await newTenant(node);
    const resource = { kind: "secret", name: "GITHUB_PAT" };
    await call("principal/create", { principal: "service:web" }, "web");
    await call("grant/put", { principal: "service:web", kind: "secret", name: "GITHUB_PAT_2" }, "web");
    const { created: _, ...held } = await call("grant/put", { principal: "service:web", ...resource }, "web");
    await call("grant/revoke", { principal, ...resource });
    expect(await call("grant/list", { ...resource, include_revoked: true }, "other")).toEqual({
      ...resource,
      count: 1,
      items: [held],
    });
  });

  test.each([[crmKey], [{}], [{ name: "CRM_KEY" }], [{ kind: "secret" }]])("invalid_arg: %j", async (params) => {
    await fails(shared.call("grant/list", params), "txco_grant_invalid_arg");
  });
});

describe("grant/revoke", () => {
  test("works by id or by what is granted, and a repeat answers revoked: false", async () => {
    const { call } = await newTenant(node);
    const { created: _, ...grant } = await call("grant/put", crmKey);
    const revoked = await call("grant/revoke", { id: grant.id, principal });
    expect(revoked).toEqual({ ...grant, revoked_at: wholeSeconds, revoked: true });
    expect(await call("grant/revoke", crmKey)).toEqual({ ...revoked, revoked: false });
  });

  test("putting again makes a new id, which the old id does not revoke", async () => {
    const { call } = await newTenant(node);
    const old = await call("grant/put", crmKey);
    await call("grant/revoke", crmKey);
    const renewed = await call("grant/put", crmKey);
    expect(renewed.id).not.toBe(old.id);
    expect((await call("grant/revoke", { id: old.id })).revoked).toBe(false);
    expect(await call("grant/put", crmKey)).toEqual({ ...renewed, created: false });
  });

  test("not_found: never held, pinned to another principal, or another tenant's", async () => {
    const { id } = await shared.call("grant/put", crmKey);
    await fails(shared.call("grant/revoke", { ...crmKey, name: "NEVER" }), "txco_grant_not_found");
    await fails(shared.call("grant/revoke", { id, principal: "service:other" }), "txco_grant_not_found");
    await fails((await newTenant(node)).call("grant/revoke", { id }), "txco_grant_not_found");
  });

  test("not_owner: another stack cannot revoke", async () => {
    const { id } = await shared.call("grant/put", crmKey);
    await fails(shared.call("grant/revoke", { id }, "web"), "txco_grant_not_owner", "release");
  });

  test.each([[{ id: "grt_1", kind: "secret" }], [{ id: "grt_1", name: "A" }], [{ principal }], [{}]])(
    "invalid_arg: %j",
    async (params) => {
      await fails(shared.call("grant/revoke", params), "txco_grant_invalid_arg");
    },
  );
});
