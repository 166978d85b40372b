import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { githubJob } from "./issuer.js";
import { listening } from "./origin.js";

/**
 * A stand-in for the endpoint from which a GitHub Actions job gets its ID tokens, as GitHub documents it. `issuer`,
 * from `startIssuer`, signs them. `env` is what GitHub gives the job, and `audiences` what was asked for so far.
 */
export async function startGitHubStandIn(issuer, claims = {}) {
  const secret = randomBytes(24).toString("hex");
  const audiences = [];
  const server = createServer(async (request, response) => {
    const { searchParams } = new URL(request.url, "http://127.0.0.1");
    if (request.headers.authorization !== `Bearer ${secret}` || searchParams.get("api-version") !== "2.0")
      return response.writeHead(401).end();
    const aud = searchParams.get("audience");
    audiences.push(aud);
    const value = await issuer.sign({ ...githubJob, ...claims, aud });
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ value }));
  });
  const port = await listening(server);
  const url = `http://127.0.0.1:${port}/idtoken?api-version=2.0`;
  return { audiences, env: { ACTIONS_ID_TOKEN_REQUEST_URL: url, ACTIONS_ID_TOKEN_REQUEST_TOKEN: secret } };
}
