import { describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { anId, fails, newTenant, times, wholeSeconds } from "../support/tenant.js";

const node = await startNode();
const { call } = await newTenant(node);

describe("principals", () => {
  test("create is safe to retry, and the first stack manages the principal for good", async () => {
    const made = { principal: "service:mail", created_by: "web" };
    expect(await call("principal/create", { principal: "service:mail" }, "web/_mail")).toEqual({
      ...made,
      created: true,
    });
    expect(await call("principal/create", { principal: "service:mail" }, "web")).toEqual({ ...made, created: false });
    for (const verb of ["create", "disable"]) {
      await fails(call(`principal/${verb}`, { principal: "service:mail" }), "txco_principal_not_owner", "web");
    }
  });

  test("names are case-sensitive, with a kind of up to 32 and a name of up to 128", async () => {
    for (const principal of ["job:Nightly", "job:nightly", `${"k".repeat(32)}:${"_a.b@c+d-".padEnd(128, "e")}`]) {
      expect((await call("principal/create", { principal })).created).toBe(true);
    }
  });

  test.each([
    "user:usr_1",
    "mail",
    "Job:a",
    "job:",
    "job:-a",
    "job:a b",
    "job:a\n",
    `${"k".repeat(33)}:a`,
    `k:${"n".repeat(129)}`,
  ])("invalid_arg: %j", async (principal) => {
    await fails(call("principal/create", { principal }), "txco_principal_invalid_arg", "principal");
  });

  test("list shows one stack's principals with their status, or all", async () => {
    const tenant = await newTenant(node);
    await tenant.call("principal/create", { principal: "service:web" }, "web");
    await tenant.call("principal/disable", { principal: "service:web" }, "web");
    expect((await tenant.call("principal/list", {}, "web")).items).toEqual([
      { principal: "service:web", status: "disabled", created_by: "web", created_at: wholeSeconds },
    ]);
    expect((await tenant.call("principal/list", {}, null)).count).toBe(2);
  });

  test("not_found: disabling one that does not exist", async () => {
    await fails(call("principal/disable", { principal: "service:nobody" }), "txco_principal_not_found");
  });
});

describe("users", () => {
  test("create answers the user, and is idempotent on the email however it is typed", async () => {
    const user = await call("user/create", { email: "oncall@example.com", display_name: "On call", verified: true });
    expect(user).toEqual({
      id: anId("usr"),
      principal: `user:${user.id}`,
      display_name: "On call",
      status: "active",
      email: "oncall@example.com",
      email_verified: true,
      created_by: "release",
      created_at: wholeSeconds,
      created: true,
    });
    expect(await call("user/create", { email: " OnCall@Example.com " })).toEqual({ ...user, created: false });
  });

  test("get is open to every stack, and only the managing stack writes", async () => {
    const { created: _, ...user } = await call("user/create", { email: "billing@example.com" });
    expect(await call("user/get", { id: user.id }, "web")).toEqual(user);
    expect(await call("user/get", { email: user.email }, "web")).toEqual(user);
    await fails(call("user/create", { email: user.email }, "web"), "txco_user_not_owner", "release");
    await fails(call("user/disable", { id: user.id }, "web"), "txco_user_not_owner", "release");
    expect(await call("user/disable", { id: user.id })).toEqual({ ...user, status: "disabled" });
  });

  test("not_found and invalid_arg", async () => {
    await fails(call("user/get", { email: "nobody@example.com" }), "txco_user_not_found");
    await fails(call("user/disable", { id: "usr_nobody" }), "txco_user_not_found");
    await fails(call("user/get", {}), "txco_user_invalid_arg");
    await fails(call("user/create", { email: "no address" }), "txco_user_invalid_arg", "email");
  });

  test("the email and the name are sealed", async () => {
    const leaks = new LeakScanner();
    await call("user/create", {
      email: `${leaks.plant("the email")}@example.com`,
      display_name: leaks.plant("the name"),
    });
    expect(leaks.findInFolder(node.data)).toEqual([]);
  });
});

describe("app passwords", () => {
  const create = (principal, params, as) =>
    call("credential/create", { principal, scopes: ["mail:inbox:read"], ...params }, as);
  const verify = (password, scope) => call("credential/verify", { password, scope });

  test("create shows the password once, and brings a principal that is no user into being", async () => {
    const { password, ...listed } = await create("service:reader", { label: "laptop" });
    expect(listed).toEqual({
      id: anId("crd"),
      short_id: expect.any(String),
      principal: "service:reader",
      kind: "app_password",
      scopes: ["mail:inbox:read"],
      label: "laptop",
      created_by: "release",
      created_at: wholeSeconds,
    });
    expect((await call("credential/list", { principal: "service:reader" })).items).toEqual([listed]);
    expect(await verify(password)).toEqual({ ok: true, principal: "service:reader" });
    expect((await call("grant/put", { principal: "service:reader", kind: "secret", name: "A" })).created).toBe(true);
  });

  test("verify says only no for a wrong password, another scope or another tenant", async () => {
    const { password } = await create("service:scoped", { scopes: ["mail:*:read"] });
    expect((await verify(password, "mail:inbox:read")).ok).toBe(true);
    const wrong = password.replace(/.$/, (last) => (last === "0" ? "1" : "0"));
    const elsewhere = (await newTenant(node)).call("credential/verify", { password });
    const answers = [verify(wrong), verify(""), verify(password, "mail:inbox:send"), elsewhere];
    expect(await Promise.all(answers)).toEqual(times(4, () => ({ ok: false })));
  });

  test("a password stops verifying while its user is disabled, and for good once revoked", async () => {
    const user = await call("user/create", { email: "support@example.com" });
    const { id, password } = await create(user.principal);
    await call("user/disable", { id: user.id });
    expect((await verify(password)).ok).toBe(false);
    await fails(create(user.principal), "txco_credential_user_disabled");
    await call("user/disable", { id: user.id, disabled: false });
    expect((await verify(password)).ok).toBe(true);
    expect(await call("credential/revoke", { id })).toMatchObject({ revoked: true });
    expect(await call("credential/revoke", { id })).toMatchObject({ revoked: false });
    expect((await verify(password)).ok).toBe(false);
  });

  test("not_owner for another stack, and not_found for an unknown user or a wrong pin", async () => {
    const { id, principal } = await create("service:owned");
    await fails(create(principal, {}, "web"), "txco_credential_not_owner", "release");
    await fails(call("credential/list", { principal }, "web"), "txco_credential_not_owner");
    await fails(call("credential/revoke", { id }, "web"), "txco_credential_not_owner");
    await fails(call("credential/revoke", { id, principal: "service:other" }), "txco_credential_not_found");
    await fails(create("user:usr_nobody"), "txco_credential_not_found");
  });

  test.each([[[]], [["mail"]], [["a:b:c:d"]], [times(33, (index) => `a:b:c${index}`)]])(
    "invalid_arg: scopes are 1 to 32 of domain:instance:action (%#)",
    async (scopes) => {
      await fails(create("service:bad", { scopes }), "txco_credential_invalid_arg", "scopes");
    },
  );

  test("too_many: a principal has at most 64 live", async () => {
    const [{ id }] = await Promise.all(times(64, () => create("service:many")));
    await fails(create("service:many"), "txco_credential_too_many", "64");
    await call("credential/revoke", { id });
    await create("service:many");
  });
});
