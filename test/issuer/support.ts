import { createRemoteJWKSet, jwtVerify } from "jose";
import { startNode } from "../support/chassis.js";
import { freeAddresses } from "../support/processes.js";

export const audience = "sts.amazonaws.com";

/** A node whose web listener is at its `--issuer-url`. */
export async function issuingNode(settings = {}) {
  const [webAddr] = await freeAddresses(1);
  return startNode({ webAddr, issuerUrl: `http://${webAddr}`, ...settings });
}

export const issuerAt = (url, tenant = "default") => `${url}/v1/issuers/${tenant}`;

/** Verifies as a stranger does, who knows only the issuer's URL. */
export async function verified(token, issuer) {
  const discovery = await (await fetch(`${issuer}/.well-known/openid-configuration`)).json();
  const algorithms = discovery.id_token_signing_alg_values_supported;
  const terms = { issuer, audience, algorithms, requiredClaims: ["exp", "iat", "sub"] };
  return (await jwtVerify(token, createRemoteJWKSet(new URL(discovery.jwks_uri)), terms)).payload;
}
