import { type Endpoint, errorOf, exchange, type HttpRequest, jsonOf } from "./transport.js";

const answerMsMax = 30_000;

export interface TenantEndpoint extends Endpoint {
  readonly tenant?: string | undefined;
}

export interface SignedIn {
  /** For `TxcoClient`. */
  readonly token: string;
  readonly credential: string;
  readonly expires_at: string;
}

/** An issuer at which a tenant's people sign in. */
export interface PeopleIssuer {
  readonly name: string;
  readonly url: string;
  readonly client_id: string;
  readonly scopes: readonly string[];
  readonly ca?: string | undefined;
}

async function ask<Answer>(endpoint: TenantEndpoint, request: HttpRequest): Promise<Answer> {
  const path = `/v1/tenants/${encodeURIComponent(endpoint.tenant ?? "default")}/sign-in`;
  const answer = await exchange(endpoint, path, { ...request, signal: AbortSignal.timeout(answerMsMax) });
  if (answer.status !== 200) throw errorOf(answer);
  return jsonOf(answer);
}

/** Exchanges an OIDC token for a credential. A refusal is an ApiError whose `rid` an auditor can have explained. */
export function signIn(endpoint: TenantEndpoint, idToken: string): Promise<SignedIn> {
  return ask(endpoint, { body: JSON.stringify({ token: idToken }) });
}

export async function peopleIssuers(endpoint: TenantEndpoint): Promise<PeopleIssuer[]> {
  return (await ask<{ issuers: PeopleIssuer[] }>(endpoint, { method: "GET" })).issuers;
}
