import { beforeAll, describe, expect, test, vi } from "vitest";
import { hasVault, startVault } from "../../bench/vault.js";
import { importingTenant } from "../secrets/vault-support.js";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";
import { LeakScanner } from "../support/leaks.js";

const scanner = new LeakScanner();
const value = scanner.plant("a value");
const refused = (text) => ({ code: 1, stderr: expect.stringMatching(text) });

describe.skipIf(!hasVault)("importing from a real Vault", () => {
  let vault;
  let node;
  let policies = 0;
  beforeAll(async () => {
    [vault, node] = await Promise.all([startVault(), startNode()]);
    console.log(`Vault ${vault.version}`);
  }, 120_000);

  /** `rights` gives the capabilities of each path. The token has no others, so it cannot read `sys/mounts`. */
  async function tokenWith(rights) {
    const name = `importer-${++policies}`;
    const path = Object.fromEntries(Object.entries(rights).map(([at, capabilities]) => [at, { capabilities }]));
    await vault.api(`sys/policies/acl/${name}`, { policy: JSON.stringify({ path }) });
    const { auth } = await vault.api("auth/token/create", { policies: [name], no_default_policy: true });
    await expect(vault.api("sys/mounts", undefined, auth.client_token)).rejects.toThrow("403");
    return scanner.watch("a token", auth.client_token);
  }
  const importer = async (rights) =>
    importingTenant(node, scanner, { VAULT_ADDR: vault.url, VAULT_TOKEN: await tokenWith(rights) });

  async function mountKv(mount, version) {
    await vault.api(`sys/mounts/${mount}`, { type: "kv", options: { version } });
    // A new mount of version 2 takes a moment to start.
    if (version === "2") await vi.waitFor(() => vault.api(`${mount}/config`), { timeout: 30_000 });
  }

  describe.each(["1", "2"])("KV version %s", (version) => {
    const mount = `teams/payments/kv${version}`;
    const [data, metadata] = version === "2" ? [`${mount}/data`, `${mount}/metadata`] : [mount, mount];
    const everything = { [`${mount}/*`]: ["read", "list"] };
    const put = (path, fields) =>
      vault.api(
        `${data}/${path.split("/").map(encodeURIComponent).join("/")}`,
        version === "2" ? { data: fields } : fields,
      );
    const pem = `-----BEGIN KEY-----\r\n${value}é😀\n`;

    beforeAll(async () => {
      await mountKv(mount, version);
      await put("api", { token: "superseded" });
      await put("api", { token: value });
      await put("api/db", { port: 5432, tls: false, hosts: ["a", "b"], none: null, "key.pem": pem });
      await put("api/odd name?#%+/größe", { "a b": value });
      await put("clash", { "a-b": value, a_b: value });
    }, 60_000);

    test("a name that is both a secret and a folder gives both, whatever their names and values", async () => {
      const { run, stored } = await importer(everything);
      expect((await run([`${mount}/api`, "--dry-run"])).stdout).toMatch(/api\/db#key\.pem +DB_KEY_PEM/);
      expect(await stored()).toEqual({});
      expect(await run([`${mount}/api`])).toMatchObject({ code: 0 });
      expect(await stored()).toEqual({
        TOKEN: value,
        DB_PORT: "5432",
        DB_TLS: "false",
        DB_HOSTS: '["a","b"]',
        DB_KEY_PEM: pem,
        ODD_NAME_GROSSE_A_B: value,
      });
    });

    test("a collision anywhere in a whole mount stores nothing", async () => {
      const { run, stored } = await importer(everything);
      expect(await run([mount])).toMatchObject(refused("clash#a-b and .*clash#a_b would both be CLASH_A_B"));
      expect(await run([`${mount}/nothing`])).toMatchObject(refused("Vault has nothing at"));
      expect(await stored()).toEqual({});
    });

    test("a token that may read but not list imports one secret, and says what it could not see", async () => {
      const { run, stored } = await importer({ [`${data}/*`]: ["read"] });
      expect(await run([`${mount}/api/`])).toMatchObject(refused(`give it list on ${metadata}/api/`));
      expect(await run([`${mount}/api`])).toMatchObject({ code: 0, stderr: expect.stringContaining("may not list") });
      expect(await stored()).toEqual({ TOKEN: value });
    });

    test("a forbidden secret is named, and stores nothing", async () => {
      const { run, stored } = await importer({ ...everything, [`${data}/api/db`]: ["deny"] });
      expect(await run([`${mount}/api`])).toMatchObject(refused(`may not read ${mount}/api/db;`));
      expect(await stored()).toEqual({});
    });

    test.skipIf(version === "1")("a deleted or destroyed secret is named, and can be skipped", async () => {
      for (const name of ["kept", "delete", "destroy"]) await put(`old/${name}`, { key: value });
      for (const verb of ["delete", "destroy"]) await vault.api(`${mount}/${verb}/old/${verb}`, { versions: [1] });
      const { run, stored } = await importer(everything);
      expect(await run([`${mount}/old`])).toMatchObject(refused(/old\/delete is deleted.*old\/destroy is deleted/s));
      expect(await run([`${mount}/old/delete`])).toMatchObject(refused("is deleted"));
      expect(await stored()).toEqual({});
      await run([`${mount}/old`, "--skip", `${mount}/old/delete`, "--skip", `${mount}/old/destroy`]);
      expect(await stored()).toEqual({ KEPT_KEY: value });
    });
  });

  test("another engine, an unknown mount and a wrong token are each refused", async () => {
    await vault.api("sys/mounts/transit", { type: "transit" });
    const { run } = await importer({ "transit/*": ["read", "list"], "kv/*": ["read"] });
    expect(await run(["transit/keys"])).toMatchObject(refused("only KV can be imported"));
    expect(await run(["nowhere/app"])).toMatchObject(refused("no mount that holds nowhere/app"));
    expect(await run(["kv/app"], { VAULT_TOKEN: scanner.plant("a wrong token") })).toMatchObject(
      refused("VAULT_TOKEN"),
    );
  });

  test("the guide runs", async () => {
    await mountKv("secret", "2");
    await vault.api("secret/data/api", { data: { GITHUB_PAT: value } });
    await vault.api("secret/data/api/db", { data: { password: value } });
    const VAULT_TOKEN = await tokenWith({ "secret/*": ["read", "list"] });
    await runExamples("docs/start/from-vault.md", {
      env: { TXCO_DATA: node.data, VAULT_ADDR: vault.url, VAULT_TOKEN },
    });
  });
});
