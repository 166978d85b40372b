import { readFileSync } from "node:fs";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { openStore } from "../../src/ledger/stores/open.js";
import { transportsOf } from "../../src/ledger/stores/postgres/transports.js";
import { parseServerUrl } from "../../src/ledger/stores/url.js";
import { newAuthority } from "../support/certificates.js";
import { lacksPostgres, type Postgres, sql, startPostgres } from "../support/postgres.js";
import { lacks, scratch } from "../support/scratch.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { commit, eventually, everythingIn, failureOf, open, watching } from "./fixtures.js";

beforeEach(() => void vi.stubEnv("HOME", scratch()).stubEnv("NODE_EXTRA_CA_CERTS", undefined));
afterEach(() => void vi.unstubAllEnvs());

describe.each(["allow", "prefer", "require"])("sslmode=%s", (mode) => {
  const transportsTo = (host: string) => transportsOf(parseServerUrl(`postgres://${host}/txco?sslmode=${mode}`));

  test.each(["db.example.com", "db.internal.example.com", "203.0.113.7", "172.32.0.1", "10.1.2.3.example.com"])(
    "takes only a verified certificate from %s, which a public authority could vouch for",
    (host) => expect(transportsTo(host)).toEqual([{ check: "full" }]),
  );

  test.each(["db", "db.prod.svc", "db.prod.svc.cluster.local", "db.internal", "10.1.2.3", "172.31.0.9", "[fd00::7]"])(
    "takes any certificate from %s, with channel binding, and never plain text",
    (host) => expect(transportsTo(host)).toEqual([{ check: "full" }, { check: "none", channelBinding: true }]),
  );

  test("takes only a verified one from another machine once Node.js is given more authorities", () => {
    vi.stubEnv("NODE_EXTRA_CA_CERTS", "company.pem");
    for (const host of ["db.internal", "10.1.2.3"]) expect(transportsTo(host)).toEqual([{ check: "full" }]);
  });
});

describe.skipIf(lacksPostgres() || lacks("openssl"))("PostgreSQL with a private authority", () => {
  let authority: ReturnType<typeof newAuthority>;
  let stranger: ReturnType<typeof newAuthority>;
  let secure: Postgres;
  let insecure: Postgres;
  const hba = [
    "hostssl by_certificate all 127.0.0.1/32 cert",
    "hostssl in_clear all 127.0.0.1/32 password",
    "hostssl trusting all 127.0.0.1/32 trust",
    "hostssl no_tls all 127.0.0.1/32 reject",
    "host all all 127.0.0.1/32 scram-sha-256",
  ];

  beforeAll(async () => {
    [authority, stranger] = [newAuthority(), newAuthority("Another authority")];
    const tls = { ...authority.issue("localhost"), ca: authority.cert };
    [secure, insecure] = await Promise.all([startPostgres({ tls, hba }), startPostgres()]);
    for (const name of ["by_certificate", "in_clear", "trusting", "no_tls"]) {
      await sql(secure.url("postgres"), `CREATE DATABASE ${name}`);
    }
  });
  afterAll(() => Promise.all([secure.destroy(), insecure.destroy()]));

  let opened = 0;
  /** The certificate names `localhost`, and not `127.0.0.1`. */
  function urlOf(options: string, { server = secure, host = "localhost", database = "postgres" } = {}) {
    const query = options.replace("OURS", authority.cert).replace("THEIRS", stranger.cert);
    return `${server.url(database).replace("127.0.0.1", host)}?application_name=t${++opened}&${query}`;
  }

  /** How the server sees a store's connections, or why the store does not open. */
  async function outcome(options: string, where = {}) {
    const url = urlOf(options, where);
    const store = await openStore(url).catch((error) => error);
    if (store instanceof Error) {
      expect(everythingIn(store)).not.toMatch(new RegExp(`${secure.password}|server is running`));
      return store.message;
    }
    const rows = await sql(
      `${(where.server ?? secure).url("postgres")}?sslmode=disable`,
      `SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 't${opened}'`,
    );
    await store.close();
    return rows.map(({ ssl }) => (ssl ? "TLS" : "plain text")).join();
  }

  const untrusted = /not trusted.*sslrootcert=FILE/;

  test.each([
    ["", "localhost", /^TLS$/],
    ["sslmode=disable", "localhost", /^plain text$/],
    ["sslmode=allow", "localhost", /^TLS$/],
    ["sslmode=prefer", "localhost", /^TLS$/],
    ["sslmode=require", "localhost", /^TLS$/],
    ["sslmode=require&sslrootcert=OURS", "127.0.0.1", /^TLS$/],
    ["sslmode=require&sslrootcert=THEIRS", "localhost", untrusted],
    ["sslmode=verify-ca&sslrootcert=OURS", "127.0.0.1", /^TLS$/],
    ["sslmode=verify-ca&sslrootcert=THEIRS", "localhost", untrusted],
    ["sslmode=verify-ca", "localhost", untrusted],
    ["sslmode=verify-full&sslrootcert=OURS", "localhost", /^TLS$/],
    ["sslmode=verify-full&sslrootcert=OURS", "127.0.0.1", untrusted],
    ["sslmode=verify-full", "localhost", untrusted],
    ["sslrootcert=system", "localhost", untrusted],
    ["sslrootcert=OURS", "127.0.0.1", untrusted],
    ["ssl=true", "localhost", untrusted],
    ["sslmode=no-verify", "127.0.0.1", /^TLS$/],
    ["sslmode=required", "localhost", /sslmode .* must be one of disable, allow/],
    ["sslmode=require&sslrootcert=missing.crt", "localhost", /sslrootcert .* cannot be read/],
  ])("?%s at %s gives %s", async (options, host, expected) => {
    expect(await outcome(options, { host })).toMatch(expected);
  });

  test.each([
    ["", /^plain text$/],
    ["sslmode=prefer", /^plain text$/],
    ["sslmode=require", /does not offer TLS/],
    ["sslmode=verify-full", /does not offer TLS/],
  ])("?%s at a server without TLS gives %s", async (options, expected) => {
    expect(await outcome(options, { server: insecure })).toMatch(expected);
  });

  test("with no sslmode, a server that turns TLS away for this database is reached in plain text", async () => {
    expect(await outcome("", { database: "no_tls" })).toBe("plain text");
    expect(await outcome("sslmode=require", { database: "no_tls" })).toContain("pg_hba.conf rejects");
  });

  test("the variables and ~/.postgresql apply, and the URL wins over them", async () => {
    vi.stubEnv("PGSSLMODE", "verify-full");
    expect(await outcome("")).toMatch(untrusted);
    expect(await outcome("sslmode=disable")).toBe("plain text");
    vi.stubEnv("HOME", scratch({ ".postgresql/root.crt": readFileSync(authority.cert) }));
    expect(await outcome("")).toBe("TLS");
    vi.stubEnv("PGSSLROOTCERT", stranger.cert);
    expect(await outcome("")).toMatch(untrusted);
    expect(await outcome("sslrootcert=OURS")).toBe("TLS");
    vi.stubEnv("HOME", scratch());
    vi.stubEnv("PGSSLROOTCERT", authority.cert);
    expect(await outcome("")).toBe("TLS");
  });

  test("a client certificate signs in, from the URL or from the variables", async () => {
    const { cert, key } = authority.issue("postgres");
    const where = { database: "by_certificate" };
    expect(await outcome("sslrootcert=OURS", where)).toContain("requires a valid client certificate");
    expect(await outcome(`sslrootcert=OURS&sslcert=${cert}&sslkey=${key}`, where)).toBe("TLS");
    vi.stubEnv("PGSSLCERT", cert);
    vi.stubEnv("PGSSLKEY", key);
    expect(await outcome("sslrootcert=OURS", where)).toBe("TLS");
  });

  test.each(["in_clear", "trusting"])(
    "require takes no unverified server that signs in as %s does",
    async (database) => {
      expect(await outcome("sslmode=require", { database })).toMatch(/not trusted.*channel binding/);
      expect(await outcome("sslmode=require&sslrootcert=OURS", { database })).toBe("TLS");
      expect(await outcome("sslmode=require&uselibpqcompat=true", { database })).toBe("TLS");
    },
  );

  test("watches work over TLS", async () => {
    const store = await open(urlOf("sslmode=require"));
    await watching(store, await open(urlOf("")), "watched");
  });

  test("after a move to a server without TLS, a store that has verified refuses and one that never asked goes on", async () => {
    const proxy = await startTcpProxy(secure.port);
    onTestFinished(() => proxy.stop());
    await sql(insecure.url("postgres"), `CREATE ROLE mover SUPERUSER LOGIN PASSWORD 'pw'`);
    await sql(secure.url("postgres"), `CREATE ROLE mover SUPERUSER LOGIN PASSWORD 'pw'`);
    await open(insecure.url("postgres"));
    const url = `postgres://mover:pw@localhost:${proxy.port}/postgres`;
    const [verified, easy] = [await open(`${url}?sslmode=prefer&sslrootcert=${authority.cert}`), await open(url)];
    proxy.redirect(insecure.port);
    expect(await eventually(() => easy.append("moved", commit(0)))).toBe("appended");
    await eventually(async () => expect((await failureOf(verified.head("moved"))).message).toContain("offer TLS"));
  });
});
