import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { chmodSync, existsSync } from "node:fs";
import { type Postgres, serverUser } from "./postgres.js";
import { lacks, scratch } from "./scratch.js";

const debianPath = "/usr/sbin/pgbouncer";
const program = existsSync(debianPath) ? debianPath : "pgbouncer";
const portAttempts = 10;

export const lacksPgBouncer = () => lacks(program);

/** PgBouncer in front of every database of a cluster. `through` gives a database's URL by way of it. */
export async function startPgBouncer(postgres: Postgres, settings: Record<string, string | number>) {
  for (let attempt = 1; ; attempt++) {
    const port = randomInt(15_000, 30_000);
    const all = { listen_addr: "127.0.0.1", listen_port: port, unix_socket_dir: "", ...settings };
    const cwd = scratch({
      users: `"postgres" "${postgres.password}"\n`,
      "pgbouncer.ini": [
        `[databases]\n* = host=127.0.0.1 port=${postgres.port}`,
        "[pgbouncer]\nauth_type = scram-sha-256\nauth_file = users",
        ...Object.entries(all).map(([name, value]) => `${name} = ${value}`),
      ].join("\n"),
    });
    chmodSync(cwd, 0o755);
    const child = spawn(program, ["pgbouncer.ini"], { ...serverUser(), cwd, stdio: ["ignore", "ignore", "pipe"] });
    const closed = once(child, "close");
    const quit = () => child.kill("SIGKILL");
    process.once("exit", quit);
    void closed.then(() => process.off("exit", quit));
    let log = "";
    const up = new Promise((resolve) =>
      child.stderr.on("data", (text) => {
        log = log.slice(-4000) + text;
        if (log.includes("process up")) resolve(true);
      }),
    );
    if ((await Promise.race([up, closed])) === true) {
      return {
        through: (url: string) => Object.assign(new URL(url), { port }).href,
        async stop() {
          quit();
          await closed;
        },
      };
    }
    if (attempt === portAttempts) throw new Error(`PgBouncer did not start:\n${log}`);
  }
}
