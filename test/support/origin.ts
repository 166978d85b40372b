import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { newAuthority } from "./certificates.js";
import { atEnd } from "./clean-up.js";
import { scratch } from "./scratch.js";

/** Listens on loopback until the test file ends, and answers the port. */
export async function listening(server) {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
  await once(server.listen(0, "127.0.0.1"), "listening");
  atEnd(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}

function watching(handle) {
  const seen = [];
  const listener = (request, response) => {
    const { method, url, headers } = request;
    seen.push({ method, url, headers });
    handle(request, response);
  };
  return { seen, listener };
}

/** The same as `startOrigin`, without TLS. */
export async function startPlainOrigin(handle) {
  const { seen, listener } = watching(handle);
  return { origin: `http://127.0.0.1:${await listening(createHttpServer(listener))}`, seen };
}

/**
 * An HTTPS server on loopback, with an authority of its own. `seen` has the head of each request that reached it.
 * A `host` other than localhost is reached only through `startNamingProxy`.
 */
export async function startOrigin(handle, { host = "localhost", authority = newAuthority() } = {}) {
  const { cert, key } = authority.issue(host);
  const { seen, listener } = watching(handle);
  const port = await listening(createServer({ cert: readFileSync(cert), key: readFileSync(key) }, listener));
  const origin = host === "localhost" ? `https://localhost:${port}` : `https://${host}`;
  return { origin, port, seen, caFile: authority.cert, ca: readFileSync(authority.cert, "utf8") };
}

/** A proxy that knows some names as ports of loopback, and refuses every other. So no name is ever resolved. */
export async function startNamingProxy(ports: Record<string, number>) {
  const asked = [];
  const server = createHttpServer((_request, response) => response.writeHead(502).end());
  server.on("connect", ({ url }, client) => {
    asked.push(url);
    client.on("error", () => {});
    if (ports[url] === undefined) return client.end("HTTP/1.1 502 Unknown\r\n\r\n");
    const onward = connect(ports[url], "127.0.0.1").on("error", () => client.destroy());
    client.on("close", () => onward.destroy()).write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(onward).pipe(client);
  });
  return { url: `http://127.0.0.1:${await listening(server)}`, asked };
}

/** A folder of bare repositories, each with one commit on `main`. */
export function gitRepositories(...paths: string[]) {
  const root = scratch();
  const work = scratch({ "README.md": "hello\n" });
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], {
      cwd: work,
      stdio: "pipe",
    });
  git("init", "--initial-branch=main");
  git("add", ".");
  git("commit", "--message=first");
  for (const path of paths) git("clone", "--bare", ".", join(root, path));
  return root;
}

/** Serves the repositories with the real `git http-backend`, to whoever has this user and password. */
export function gitBackend(root: string, user: string, password: string) {
  const expected = `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
  return (request, response) => {
    const { method, url, headers } = request;
    if (headers.authorization !== expected) return response.writeHead(401, { "www-authenticate": "Basic" }).end();
    const [path, query = ""] = url.split("?");
    const env = {
      ...{ PATH: process.env.PATH, GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: "1", REMOTE_USER: user },
      ...{ REQUEST_METHOD: method, PATH_INFO: path, QUERY_STRING: query, CONTENT_TYPE: headers["content-type"] },
      ...{ HTTP_CONTENT_ENCODING: headers["content-encoding"], GIT_PROTOCOL: headers["git-protocol"] },
    };
    const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
    request.pipe(backend.stdin.on("error", () => {}));
    let head = Buffer.alloc(0);
    backend.stdout.on("data", function untilBody(chunk) {
      head = Buffer.concat([head, chunk]);
      const end = head.indexOf("\r\n\r\n");
      if (end < 0) return;
      const lines = head.subarray(0, end).toString().split("\r\n");
      const { Status = "200", ...fields } = Object.fromEntries(lines.map((line) => line.split(": ")));
      response.writeHead(Number.parseInt(Status, 10), fields).write(head.subarray(end + 4));
      backend.stdout.off("data", untilBody).pipe(response);
    });
  };
}
