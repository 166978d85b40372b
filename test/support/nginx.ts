import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { exchange } from "../../src/client/transport.js";
import { newAuthority } from "./certificates.js";
import { freeAddresses, start } from "./processes.js";
import { lacks, scratch } from "./scratch.js";

/** Debian keeps it off a user's PATH. */
const program = existsSync("/usr/sbin/nginx") ? "/usr/sbin/nginx" : "nginx";

export const lacksNginx = () => lacks(program);

/** A real nginx with `deploy/nginx.conf`, in front of two nodes. `requests` lists the node and path of each so far. */
export async function startNginx(nodes) {
  const [address] = await freeAddresses(1);
  const authority = newAuthority();
  const { cert, key } = authority.issue("localhost");
  const site = readFileSync(new URL("../../deploy/nginx.conf", import.meta.url), "utf8")
    .replace(/10\.0\.0\.1(\d):8081/g, (_address, number) => new URL(nodes[number - 1].url).host)
    .replace("listen 443", `listen ${address}`)
    .replace("/etc/txco/tls.crt", cert)
    .replace("/etc/txco/tls.key", key);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const folder = scratch({
    "nginx.conf": `daemon off; master_process off; pid nginx.pid; events {}
      http { log_format nodes "$upstream_addr $uri"; access_log access.log nodes; ${temporary.join(" ")}\n${site} }`,
  });
  const nginx = start(program, ["-p", folder, "-c", "nginx.conf", "-e", "stderr"]);
  const endpoint = { url: `https://localhost:${address.split(":")[1]}`, ca: readFileSync(authority.cert) };
  await Promise.race([
    vi.waitFor(() => exchange(endpoint, "/healthz", { method: "GET" }), { timeout: 30_000 }),
    nginx.ended.then(({ stderr }) => Promise.reject(new Error(`nginx ended: ${stderr}`))),
  ]);
  return {
    ...endpoint,
    caFile: authority.cert,
    cert,
    requests: () =>
      [...readFileSync(join(folder, "access.log"), "utf8").matchAll(/(\S+) (\S+)$/gm)].map(([, host, path]) => ({
        node: nodes.findIndex(({ url }) => new URL(url).host === host),
        path,
      })),
  };
}
