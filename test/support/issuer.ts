import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { SignJWT } from "jose";
import { atEnd } from "./clean-up.js";
import { newKeyPair } from "./key-pairs.js";

export const audience = "https://txco.example.com";

/** The claims that GitHub documents for a job of a push to main. */
export const githubJob = {
  sub: "repo:acme/api:ref:refs/heads/main",
  repository: "acme/api",
  repository_id: "4711",
  repository_owner: "acme",
  repository_owner_id: "65",
  ref: "refs/heads/main",
  ref_type: "branch",
  sha: "8f3c1d2e4b5a69788796a5b4c3d2e1f00f1e2d3c",
  run_id: "9001",
  run_attempt: "1",
  event_name: "push",
  workflow: "deploy",
  job_workflow_ref: "acme/api/.github/workflows/deploy.yml@refs/heads/main",
  actor: "octocat",
  actor_id: "12",
};

const kinds = { RS: ["rsa", { modulusLength: 2048 }], ES: ["ec", { namedCurve: "P-256" }], Ed: ["ed25519", {}] };

export function newKey(alg = "ES256") {
  const { publicKey, privateKey } = newKeyPair(...(kinds[alg.slice(0, 2)] ?? kinds.RS));
  const kid = randomUUID();
  const jwk = { ...publicKey.export({ format: "jwk" }), kid, alg, use: "sig" };
  return { alg, kid, privateKey, jwk, pem: publicKey.export({ type: "spki", format: "pem" }) };
}

/**
 * A stand-in for an OIDC issuer, on loopback. It serves discovery and its keys, and signs any claims.
 * `tls` is a certificate for localhost from `newAuthority`, and `clock` is the node's, if that has its own.
 */
export async function startIssuer({ alg, clock = Date.now, tls } = {}) {
  const issuer = {
    url: "",
    /** The keys that it serves. The last one signs. */
    keys: [newKey(alg)],
    /** The path of each request so far. */
    requests: [],
    /** Set this to answer in its place: `(request, response, answerAsUsual) => …`. */
    answer: undefined,
    /** A token that lasts five minutes, for `audience`. A claim that is undefined is left out. */
    sign(claims = {}, { key = issuer.keys.at(-1), header } = {}) {
      const iat = Math.floor(clock() / 1000);
      return new SignJWT({ iss: issuer.url, aud: audience, iat, exp: iat + 300, jti: randomUUID(), ...claims })
        .setProtectedHeader({ alg: key.alg, kid: key.kid, typ: "JWT", ...header })
        .sign(key.privateKey);
    },
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };

  function handle(request, response) {
    issuer.requests.push(request.url);
    const document = {
      "/.well-known/openid-configuration": { issuer: issuer.url, jwks_uri: `${issuer.url}/keys` },
      "/keys": { keys: issuer.keys.map(({ jwk }) => jwk) },
    }[request.url];
    const asUsual = () =>
      response.writeHead(document ? 200 : 404, { "content-type": "application/json" }).end(JSON.stringify(document));
    if (issuer.answer) issuer.answer(request, response, asUsual);
    else asUsual();
  }

  const server = tls
    ? createTlsServer({ cert: readFileSync(tls.cert), key: readFileSync(tls.key) }, handle)
    : createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  issuer.url = `${tls ? "https://localhost" : "http://127.0.0.1"}:${server.address().port}`;
  atEnd(issuer.stop);
  return issuer;
}
