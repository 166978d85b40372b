import { type SignedIn, signIn, type TenantEndpoint } from "../../client/sign-in.js";
import { ApiError } from "../../client/transport.js";
import { commandLine } from "../io/command-line.js";
import type { Credential } from "./credential.js";
import type { IdTokenSource } from "./id-token.js";

type Place = TenantEndpoint & { readonly tenant: string };

/** What the chassis checks first and records nowhere. The token is the user's own, so it can be read to them. */
async function described(idToken: string): Promise<string> {
  const { decodeJwt } = await import("jose/jwt/decode");
  try {
    const { iss, aud, exp = 0 } = decodeJwt(idToken);
    const expired = exp * 1000 < Date.now() ? `, and it expired at ${new Date(exp * 1000).toISOString()}` : "";
    return `Its issuer is ${iss}, its audience is ${aud}${expired}`;
  } catch {
    return "It is not a well-formed JWT";
  }
}

/** The chassis gives no reason for a refusal, so the error says where to find it. */
export async function signInWith(place: Place, idToken: string, from: string): Promise<SignedIn> {
  try {
    return await signIn(place, idToken);
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 401)) throw error;
    const refused = `the tenant ${place.tenant} refused the ID token from ${from}. ${await described(idToken)}`;
    const explain = error.rid && commandLine({ client: place }, ["audit", "explain", error.rid]);
    const message = explain ? `${refused}. An auditor can see why with: ${explain}` : refused;
    throw new ApiError(error.code, message, error.status, error.rid);
  }
}

/** Signs in when the first request is made. The credential stays in this process's memory. */
export function workloadCredential(place: Place, source: IdTokenSource): Credential {
  const secrets = new Set(source.key && [source.key.secret]);
  let current: Promise<SignedIn> | undefined;

  const signInAnew = async (): Promise<SignedIn> => {
    const idToken = await source.read();
    secrets.add(idToken);
    const signedIn = await signInWith(place, idToken, source.name);
    secrets.add(signedIn.token);
    return signedIn;
  };
  const signedIn = (): Promise<SignedIn> => {
    current ??= signInAnew();
    return current;
  };

  return {
    source: source.name,
    signsIn: true,
    variables: source.key && [source.key.variables],
    secrets: () => [...secrets],
    token: async () => (await signedIn()).token,
    async extendPast(instant) {
      if (Date.parse((await signedIn()).expires_at) > instant) return false;
      current = Promise.resolve(await signInAnew());
      return true;
    },
  };
}
