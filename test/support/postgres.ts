import { type ChildProcess, execFile, execFileSync, spawn } from "node:child_process";
import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { lacks } from "./scratch.js";
import { startTcpProxy } from "./tcp-proxy.js";

const debianRoot = "/usr/lib/postgresql";
const portAttempts = 10;

/** Debian keeps the server's programs off the PATH, in a folder for each version. `TXCO_TEST_PG_BIN` names another. */
export function program(name: string) {
  if (process.env.TXCO_TEST_PG_BIN) return join(process.env.TXCO_TEST_PG_BIN, name);
  const versions = existsSync(debianRoot) ? readdirSync(debianRoot).sort((a, b) => Number(b) - Number(a)) : [];
  return versions.map((version) => join(debianRoot, version, "bin", name)).find((path) => existsSync(path)) ?? name;
}

export const lacksPostgres = () => lacks(program("initdb"));

/** PostgreSQL refuses to run as root. */
export function serverUser(): { uid?: number; gid?: number } {
  if (process.getuid?.() !== 0) return {};
  const id = (flag: string) => Number(execFileSync("id", [flag, "postgres"], { encoding: "utf8" }));
  return { uid: id("-u"), gid: id("-g") };
}

/** Runs statements on a connection of their own, and gives the rows when there is only one. */
export async function sql(url: string, text: string) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}

export type Postgres = Awaited<ReturnType<typeof startPostgres>>;

interface Options {
  /** The paths of the server's certificate and key, and of the authority for clients' certificates. */
  readonly tls?: { cert: string; key: string; ca: string };
  /** The lines of `pg_hba.conf`. */
  readonly hba?: string[];
  readonly standbyOf?: { password: string; url(database: string): string };
}

/** A throw-away cluster on loopback that asks for a password. `destroy` stops it and removes its files. */
export async function startPostgres({ tls, hba, standbyOf }: Options = {}) {
  const folder = mkdtempSync(join(tmpdir(), "txco-postgres-"));
  const data = join(folder, "data");
  const password = standbyOf?.password ?? `pw-${randomBytes(12).toString("hex")}`;
  const options = { ...serverUser(), cwd: folder };
  const giveToServer = (path: string) => options.uid !== undefined && chownSync(path, options.uid, options.gid!);
  const run = (name: string, flags: string) =>
    promisify(execFile)(program(name), ["-D", data, "--no-sync", ...flags.split(" ")], options);
  function write(name: string, content: string | Buffer) {
    const path = join(folder, name);
    writeFileSync(path, content, { mode: 0o600 });
    giveToServer(path);
    return path;
  }

  giveToServer(folder);
  write("password", password);
  if (standbyOf) await run("pg_basebackup", `--write-recovery-conf --checkpoint=fast -d ${standbyOf.url("postgres")}`);
  else await run("initdb", "--username=postgres --auth=scram-sha-256 --pwfile=password --encoding=UTF8 --locale=C");
  if (hba) write("data/pg_hba.conf", `${hba.join("\n")}\n`);
  const fixed = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "shared_buffers=32MB"];
  for (const [name, path] of Object.entries(tls ?? {})) {
    fixed.push("ssl=on", `ssl_${name}_file=${write(name, readFileSync(path))}`);
  }

  let server: ChildProcess | undefined;
  let port = 0;
  let databases = 0;
  const logged: string[] = [];
  const quit = () => server?.kill("SIGQUIT");
  process.once("exit", quit);

  function start() {
    const settings = [...fixed, `port=${port}`];
    const args = ["-D", data, ...settings.flatMap((setting) => ["-c", setting])];
    const child = spawn(program("postgres"), args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
    server = child;
    return new Promise<void>((resolve, reject) => {
      let log = "";
      child.stderr.on("data", (text) => {
        logged.push(String(text));
        log = log.slice(-4000) + text;
        if (/ready to accept (read.only )?connections/.test(log)) resolve();
      });
      child.once("error", reject).once("close", () => reject(new Error(`PostgreSQL did not start:\n${log}`)));
    });
  }

  /** "crash" skips the shutdown checkpoint, so the next start recovers from the WAL. */
  async function stop(how: "fast" | "crash" = "fast") {
    if (!server || server.exitCode !== null || server.signalCode !== null) return;
    server.kill(how === "fast" ? "SIGINT" : "SIGQUIT");
    await once(server, "exit");
  }

  async function destroy() {
    await stop("crash");
    process.off("exit", quit);
    rmSync(folder, { recursive: true, force: true });
  }

  // The port is below the range that the system hands out, so that it is still free after a restart.
  for (let attempt = 1; ; attempt++) {
    port = randomInt(15_000, 30_000);
    try {
      await start();
      break;
    } catch (error) {
      if (attempt < portAttempts) continue;
      await destroy();
      throw error;
    }
  }

  const url = (database: string) => `postgres://postgres:${password}@127.0.0.1:${port}/${database}`;
  return {
    port,
    password,
    url,
    log: () => logged.join(""),
    promote: () => sql(url("postgres"), "SELECT pg_promote()"),
    /** Changes a setting as an operator does, for the sessions that are open too. */
    async configure(name: string, value: string) {
      const admin = `${url("postgres")}?options=-c default_transaction_read_only=off`;
      await sql(admin, `ALTER SYSTEM SET ${name} = '${value}'`);
      await sql(admin, "SELECT pg_reload_conf()");
      await waitForRows(url("postgres"), `SELECT WHERE current_setting('${name}') = '${value}'`);
    },
    start,
    stop,
    destroy,
    async restart(how: "fast" | "crash" = "fast") {
      await stop(how);
      await start();
    },
    /** The superuser's URL for a new, empty database. */
    async newDatabase(clauses = "") {
      const name = `txco_${++databases}`;
      await sql(url("postgres"), `CREATE DATABASE ${name} ${clauses}`);
      return url(name);
    },
  };
}

async function waitForRows(url: string, query: string) {
  while ((await sql(url, query)).length === 0) await sleep(20);
}

/** A primary, and a standby that each of its commits waits for. */
export async function startReplicatedPostgres() {
  const primary = await startPostgres();
  const standby = await startPostgres({ standbyOf: primary });
  await primary.configure("synchronous_standby_names", "*");
  await waitForRows(primary.url("postgres"), "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'");
  return { primary, standby, destroy: async () => void (await Promise.all([primary.destroy(), standby.destroy()])) };
}

/** A faulty network in front of a database. Give the store the proxy's `url`. */
export async function startPostgresProxy(databaseUrl: string) {
  const url = new URL(databaseUrl);
  const proxy = await startTcpProxy(Number(url.port));
  url.port = String(proxy.port);
  const readyForQuery = Buffer.from("Z\0\0\0\x05I");
  return {
    ...proxy,
    url: url.href,
    /** The next append is carried out, and its sender never hears of it. It resolves once that has happened. */
    cutAfterCommit: () => proxy.cutBeforeReply("txco_append", readyForQuery),
  };
}
