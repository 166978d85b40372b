import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";

function passwordOf({ headers }) {
  const pair = Buffer.from(headers.authorization?.replace(/^Basic /, "") ?? "", "base64").toString();
  return pair.slice(pair.indexOf(":") + 1);
}

/** Hands a request to git's own CGI program. */
function serveGit(root, request, response) {
  const { pathname, search } = new URL(request.url, "http://127.0.0.1");
  const env = {
    PATH: process.env.PATH,
    GIT_PROJECT_ROOT: root,
    GIT_HTTP_EXPORT_ALL: "1",
    REMOTE_USER: "deploy",
    REQUEST_METHOD: request.method,
    CONTENT_TYPE: request.headers["content-type"],
    PATH_INFO: pathname,
    QUERY_STRING: search.slice(1),
  };
  const backend = execFile("git", ["http-backend"], { env, encoding: "buffer" }, (_error, output) => {
    const end = output.indexOf("\r\n\r\n");
    const lines = output.subarray(0, end).toString().split("\r\n");
    const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
    response.writeHead(Number.parseInt(Status, 10), headers).end(output.subarray(end + 4));
  });
  request.pipe(backend.stdin);
}

/** Serves the repositories under `root` on loopback, to those whose password is `token`. */
export async function startGitRemote(root, token) {
  let requests = 0;
  const server = createServer((request, response) => {
    requests++;
    if (passwordOf(request) === token) serveGit(root, request, response);
    else response.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests: () => requests,
    close: () => server.close().closeAllConnections(),
  };
}
