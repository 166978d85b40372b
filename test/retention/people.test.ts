import { expect, test } from "vitest";
import { readSealed } from "../../src/ledger/sealed-values.js";
import { apiKey, openedBy, trustingTenant } from "../identity/sign-in-support.js";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";
import { startIssuer } from "../support/issuer.js";
import { LeakScanner } from "../support/leaks.js";
import { fails, newTenant } from "../support/tenant.js";
import { review } from "./support.js";

const [node, issuer] = await Promise.all([startNode(), startIssuer()]);

/** Every sealed value of a tenant that its keys can still open, since no search of the files sees inside one. */
async function unsealAll(name) {
  const { ledger } = await node.chassis.tenants.get(name);
  const opened = [];
  for await (const id of ledger.store.list(name, "sealed"))
    opened.push({ id, text: (await readSealed(ledger, { id, keys: ledger.keys.id })).reveal().toString() });
  return opened;
}

/** Watches for planted texts and for the ciphertext that holds them, and answers a search for what remains. */
async function watching(scanner, name) {
  const holding = (await unsealAll(name)).filter(({ text }) => scanner.findIn("a value", text).length > 0);
  expect(holding).not.toEqual([]);
  for (const { id } of holding) scanner.watch(id, await node.chassis.storage.store.get(name, "sealed", id));
  expect(scanner.findInFolder(node.data)).not.toEqual([]);
  return async () => {
    await (await node.chassis.tenants.get(name)).ledger.flushState();
    return [...scanner.findIn("a sealed value", await unsealAll(name)), ...scanner.findInFolder(node.data)];
  };
}

test("an erased person's email, name and account id are nowhere, and their access is as it was", async () => {
  const scanner = new LeakScanner();
  const [email, name] = [`${scanner.plant("the email")}@example.com`, scanner.plant("the name")];
  const tenant = await trustingTenant(node, issuer, {
    people: [{ handle: "kim", email, name }],
    issuers: { sso: { url: issuer.url, client_id: "people", people: true } },
    actors: [{ person: "kim" }],
  });
  const token = (sub = email) => issuer.sign({ aud: "people", sub, email, email_verified: true, name });
  const { client } = tenant;
  await openedBy(await tenant.clientOf(token()));
  expect(await review(node, tenant.name)).toContain(name);
  const remains = await watching(scanner, tenant.name);

  const erasing = await node.cli(["person", "erase", email, "--tenant", tenant.name]);
  expect(erasing).toMatchObject({ code: 0, stderr: expect.stringContaining("kim keeps their access") });
  expect(await openedBy(await tenant.clientOf(token()))).toBe(apiKey);
  const report = await review(node, tenant.name);
  expect(report).toContain("erased the email and name of the person kim");
  expect(scanner.findIn("an answer", [erasing, report, await client.call("person/list", {})])).toEqual([]);
  expect(await remains()).toEqual([]);
  expect((await node.cli(["trace", "--person", "kim", "--tenant", tenant.name])).stdout).toContain("erased the email");

  await fails(client.call("person/show", { person: email }), "txco_person_not_found");
  await client.call("person/disable", { person: "kim" });
  expect(await client.call("person/erase", { person: "kim" })).toMatchObject({ changed: false, warnings: [] });
  for (const sub of [email, "another account"])
    expect(await tenant.refusal(token(sub))).toMatchObject({ reason: "person_disabled" });
  expect(await client.call("person/add", { handle: "kim2", email })).toMatchObject({ created: true, email });
  expect(await client.call("ledger/verify", {})).toMatchObject({ ok: true });
  expect(await client.call("audit/replay", {})).toMatchObject({ mismatched: 0, unverifiable: 0 });
});

test("only an admin, an operator or the user's own stack erases, and the email then makes a new user", async () => {
  const scanner = new LeakScanner();
  const [email, display_name] = [`${scanner.plant("the email")}@example.com`, scanner.plant("the name")];
  const tenant = await newTenant(node);
  const { id } = await tenant.call("user/create", { email, display_name });
  const remains = await watching(scanner, tenant.name);
  await fails(tenant.call("user/erase", { id }, "web"), "txco_user_not_owner");
  const { client: auditor } = await tenant.credential({ role: "auditor" });
  await fails(auditor.call("user/erase", { id }, { stack: "release" }), "txco_user_forbidden");
  await fails(auditor.call("person/erase", { person: "kim" }), "txco_person_forbidden");

  const gone = { id, email: "", display_name: "", erased_at: expect.any(String) };
  expect(await node.json(["user", "erase", email, "--stack", "release", "--tenant", tenant.name])).toMatchObject(gone);
  expect(await remains()).toEqual([]);
  expect(await tenant.appendedBy(() => tenant.call("user/erase", { id }))).toEqual([]);
  expect(await tenant.call("user/get", { id })).toMatchObject(gone);
  await fails(tenant.call("user/get", { email }), "txco_user_not_found");
  expect(await tenant.call("user/create", { email })).toMatchObject({ created: true, email });
});

test("the guide runs", () => runExamples("docs/guides/retention.md", { env: { TXCO_DATA: node.data } }));
