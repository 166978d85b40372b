import * as z from "zod";
import type { IssuerKeys } from "../../projections/issuer.js";

export const algorithm = "RS256";
export const noIssuerUrl = "this chassis issues no identity tokens; start it with --issuer-url URL";

const claims = ["iss", "sub", "aud", "iat", "exp", "jti"];
const ownClaims = ["tenant", "stack", "principal", "run", "grant", "node_class", "person"];

/** Where a tenant's issuer and its two documents are, below `--issuer-url`. */
export function issuerPaths(tenant: string): { issuer: string; discovery: string; jwks: string } {
  const issuer = `/v1/issuers/${tenant}`;
  return { issuer, discovery: `${issuer}/.well-known/openid-configuration`, jwks: `${issuer}/.well-known/jwks.json` };
}

const names = z.array(z.string());

export const discoveryShape = z.object({
  issuer: z.string(),
  jwks_uri: z.string(),
  response_types_supported: names,
  subject_types_supported: names,
  id_token_signing_alg_values_supported: names,
  claims_supported: names,
});

export const jwksShape = z.object({
  keys: z.array(
    z.object({ kty: z.string(), use: z.string(), alg: z.string(), kid: z.string(), n: z.string(), e: z.string() }),
  ),
});

export function discoveryOf(issuerUrl: string, tenant: string): z.infer<typeof discoveryShape> {
  const paths = issuerPaths(tenant);
  return {
    issuer: issuerUrl + paths.issuer,
    jwks_uri: issuerUrl + paths.jwks,
    response_types_supported: ["id_token"],
    subject_types_supported: ["public"],
    id_token_signing_alg_values_supported: [algorithm],
    claims_supported: [...claims, ...ownClaims],
  };
}

export function jwksOf({ active, retired }: IssuerKeys): z.infer<typeof jwksShape> {
  return {
    keys: [...active, ...retired].map(({ kid, n, e }) => ({ kty: "RSA", use: "sig", alg: algorithm, kid, n, e })),
  };
}
