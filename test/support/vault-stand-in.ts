import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { listening } from "./origin.js";

/**
 * A stand-in for Vault with one KV version 2 mount, `team/kv`. `secrets` gives each path its fields, or a function that
 * answers the request itself. `test/issuers/vault-import.real.ts` runs the real one.
 */
export async function startVaultStandIn(secrets, { tls } = {}) {
  const requests = [];
  function answer(request, response) {
    requests.push(request);
    const send = (status, body) => response.writeHead(status).end(JSON.stringify(body));
    const path = decodeURIComponent(new URL(request.url, "http://vault").pathname);
    if (path.startsWith("/v1/sys/internal/ui/mounts/team/kv"))
      return send(200, { data: { path: "team/kv/", type: "kv", options: { version: "2" } } });
    const [, purpose, below] = /^\/v1\/team\/kv\/(data|metadata)\/(.*)$/s.exec(path) ?? [];
    if (purpose === undefined) return send(403, { errors: ["permission denied"] });
    if (purpose === "data") {
      const secret = secrets[below];
      if (typeof secret === "function") return secret(response);
      return secret ? send(200, { data: { data: secret, metadata: { version: 1 } } }) : send(404, { errors: [] });
    }
    const inside = Object.keys(secrets).filter((name) => name.startsWith(below));
    const keys = [...new Set(inside.map((name) => /^[^/]*\/?/.exec(name.slice(below.length))[0]))];
    return keys.length > 0 ? send(200, { data: { keys } }) : send(404, { errors: [] });
  }
  const server = tls
    ? createTlsServer({ cert: readFileSync(tls.cert), key: readFileSync(tls.key) }, answer)
    : createServer(answer);
  const port = await listening(server);
  return { url: `${tls ? "https://localhost" : "http://127.0.0.1"}:${port}`, requests };
}
