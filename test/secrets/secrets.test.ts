import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { githubSandbox, setSecret } from "../support/release.js";
import { fails, newTenant, times, typesOf, values, wholeSeconds } from "../support/tenant.js";

const node = await startNode({ grantRefusalWindow: "0" });
const shared = await newTenant(node);
const name = "GITHUB_PAT";
const base64 = (value) => Buffer.from(value).toString("base64");

test("a new secret is version 1 with pull none, and no answer holds its value", async () => {
  const shown = {
    name: "NEW",
    scope: "tenant",
    version: 1,
    pull: "none",
    created_at: wholeSeconds,
    rotated_at: wholeSeconds,
  };
  expect(await setSecret(shared.client, "NEW", "a long enough value")).toEqual({ ...shown, warnings: [] });
  expect(await shared.client.call("secret/show", { name: "NEW" })).toEqual(shown);
  expect((await shared.client.call("secret/list", {})).items).toContainEqual(shown);
});

test("set and rotate make the next version and keep the pull policy, and a live grant gets the new value", async () => {
  const { client, mintToken, open, events } = await newTenant(node);
  const { token } = await mintToken();
  await open(token);
  expect(await setSecret(client, name, "second value")).toMatchObject({ version: 2, pull: "any" });
  expect(await client.call("secret/rotate", { name, value_base64: base64("third value") })).toMatchObject({
    version: 3,
  });
  expect(await open(token)).toEqual({ GH_TOKEN: "third value" });
  expect((await events("SandboxOpened")).map(({ data }) => data.released[0].version)).toEqual([1, 3]);
});

test.each([
  ["rotate", { generate: true }],
  ["policy", { pull: "any" }],
  ["show", {}],
  ["revoke", {}],
])("not_found: %s needs a secret that exists in that scope", async (verb, params) => {
  await fails(shared.call(`secret/${verb}`, { name: "ABSENT", ...params }, null), "txco_secret_not_found");
  await fails(shared.call(`secret/${verb}`, { name, ...params }, "release"), "txco_secret_not_found", "stack:release");
});

test("generate makes a random value, and never replaces one", async () => {
  const { client, mintToken, open } = await newTenant(node);
  await fails(client.call("secret/generate", { name }), "txco_secret_conflict", "rotate");
  await client.call("secret/rotate", { name, generate: true });
  expect((await open((await mintToken()).token)).GH_TOKEN).toMatch(/^[\w-]{43}$/);
});

test("a value is 1 byte to 64 KiB of any bytes", async () => {
  const { client, mintToken } = await newTenant(node);
  const { token } = await mintToken();
  for (const value of [Buffer.of(0), randomBytes(65_536)]) {
    await setSecret(client, name, value);
    expect((await client.open(token, ["github"])).get("GH_TOKEN").equals(value)).toBe(true);
  }
  for (const value of ["", randomBytes(65_537)])
    await fails(setSecret(client, name, value), "txco_secret_invalid_arg", "65536");
});

test.each(["", "1A", "_A", "A-B", "A".repeat(129)])("invalid_arg: the name %j", async (bad) => {
  await fails(setSecret(shared.client, bad, "value"), "txco_secret_invalid_arg", "name");
});

test("revoke erases every version's value from the disk, and leaves the history", async () => {
  const tenant = await newTenant(node);
  await setSecret(tenant.client, name, "second value");
  const { store } = node.chassis.storage;
  const versions = (await tenant.events("SecretVersionStored")).filter(({ data }) => data.name === name);
  const ciphertexts = new LeakScanner();
  for (const { data } of versions) {
    ciphertexts.watch(`version ${data.version}`, await store.get(tenant.name, "sealed", data.value.id));
  }
  expect(ciphertexts.findInFolder(node.data)).not.toEqual([]);

  const appended = await tenant.appendedBy(() => tenant.client.call("secret/revoke", { name }));
  expect(typesOf(appended)).toEqual(["SecretRevoked", "SealedValuesErased"]);
  expect(ciphertexts.findInFolder(node.data)).toEqual([]);
  expect(await tenant.events()).toEqual(expect.arrayContaining(versions));
  expect((await tenant.client.call("secret/list", {})).items.map((secret) => secret.name)).toEqual(["DB_DSN"]);
});

test("a secret set again after a revoke starts at pull none, and continues the version numbers", async () => {
  const { client, mintToken, refusal } = await newTenant(node);
  await client.call("secret/revoke", { name });
  expect(await setSecret(client, name, "born again")).toMatchObject({ version: 2, pull: "none" });
  expect(await refusal((await mintToken()).token)).toBe("pull");
});

test("each scope counts its own versions, and a channel's scope is its app stack's", async () => {
  const { client } = await newTenant(node);
  expect(await setSecret(client, name, "one", { stack: "web/_mail" })).toMatchObject({
    scope: "stack:web",
    version: 1,
  });
  expect((await client.call("secret/list", {}, { stack: "web" })).items).toMatchObject([{ name, scope: "stack:web" }]);
});

test("an import stores all of its secrets or none", async () => {
  const { client, appendedBy } = await newTenant(node);
  const entry = (entryName, value = "a value") => ({ name: entryName, value_base64: base64(value) });
  const appended = await appendedBy(async () => {
    for (const last of [entry("B", ""), entry("A"), entry("1")]) {
      await fails(client.call("secret/import", { secrets: [entry("A"), last] }), "txco_secret_invalid_arg");
    }
  });
  expect(appended).toEqual([]);
  const most = times(500, (index) => entry(`S${index}`.padEnd(128, "x")));
  expect((await client.call("secret/import", { secrets: most })).count).toBe(500);
});

test("a stack file that holds a stored secret's value is not applied", async () => {
  const files = { "SANDBOXES/github.yaml": `${githubSandbox}# ${values.GITHUB_PAT}\n` };
  const { message } = await fails(shared.call("stack/apply", { stacks: { release: files } }), "txco_stack_invalid_arg");
  expect(message).toContain("release/SANDBOXES/github.yaml:3 holds the value of the secret GITHUB_PAT");
  expect(message).not.toContain(values.GITHUB_PAT);
});
