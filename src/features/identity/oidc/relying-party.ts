import * as oidc from "openid-client";
import { isSafeUrl } from "../../../stacks/safe-url.js";

/** txco as an issuer knows it: a public client, with no secret. */
export interface Registration {
  readonly url: string;
  readonly client_id?: string | undefined;
  readonly scopes: readonly string[];
}

/** What ties an issuer's answer to the one who asked. They keep it until then. */
export interface FlowSecrets {
  readonly state: string;
  readonly nonce: string;
  readonly verifier: string;
}

export interface DevicePrompt {
  readonly url: string;
  readonly code: string;
}

type Fetch = (url: string, init: { method: string; headers: Record<string, string> }) => Promise<Response>;

/** The message says what the issuer did, for the person who is signing in. */
class FlowFailure extends Error {}

function reasonOf(error: unknown): string {
  if (error instanceof oidc.AuthorizationResponseError || error instanceof oidc.ResponseBodyError)
    return `it answered ${error.error}${error.error_description ? `: ${error.error_description}` : ""}`;
  const { cause, message } = error as Error;
  if (cause instanceof Response) return `it answered ${cause.status}, with no OpenID Connect answer`;
  return cause instanceof Error ? reasonOf(cause) : message;
}

async function at<Result>({ url }: Registration, step: () => Promise<Result>): Promise<Result> {
  try {
    return await step();
  } catch (error) {
    throw new FlowFailure(`signing in at ${url} failed: ${reasonOf(error)}`);
  }
}

function idTokenIn({ id_token }: oidc.TokenEndpointResponse): string {
  if (id_token === undefined) throw new Error("it sent no ID token");
  return id_token;
}

/** Gets a person's ID token from one issuer. Load this file lazily: its library is slow to start. */
export class RelyingParty {
  readonly #issuer: Registration;
  readonly #config: oidc.Configuration;

  static discover(issuer: Registration, fetch: Fetch): Promise<RelyingParty> {
    return at(issuer, async () => {
      if (!isSafeUrl(issuer.url)) throw new Error("http:// is for loopback only");
      const execute = issuer.url.startsWith("http:") ? [oidc.allowInsecureRequests] : [];
      const options = { execute, [oidc.customFetch]: fetch };
      const config = await oidc.discovery(new URL(issuer.url), issuer.client_id ?? "", undefined, oidc.None(), options);
      return new RelyingParty(issuer, config);
    });
  }

  private constructor(issuer: Registration, config: oidc.Configuration) {
    this.#issuer = issuer;
    this.#config = config;
  }

  /** Answers the address to send a browser to. */
  beginCodeFlow(redirect_uri: string): Promise<{ url: string; secrets: FlowSecrets }> {
    return at(this.#issuer, async () => {
      const [state, nonce, verifier] = [oidc.randomState(), oidc.randomNonce(), oidc.randomPKCECodeVerifier()];
      const pkce = { code_challenge: await oidc.calculatePKCECodeChallenge(verifier), code_challenge_method: "S256" };
      const url = oidc.buildAuthorizationUrl(this.#config, { ...this.#asked(), ...pkce, redirect_uri, state, nonce });
      return { url: url.href, secrets: { state, nonce, verifier } };
    });
  }

  /** `callback` is the whole address that the browser came back to. */
  finishCodeFlow(callback: URL, { state, nonce, verifier }: FlowSecrets): Promise<string> {
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
    return at(this.#issuer, async () => idTokenIn(await oidc.authorizationCodeGrant(this.#config, callback, checks)));
  }

  deviceFlow(prompt: (shown: DevicePrompt) => void): Promise<string> {
    return at(this.#issuer, async () => {
      if (!this.#config.serverMetadata().device_authorization_endpoint) throw new Error("it has no device flow");
      const started = await oidc.initiateDeviceAuthorization(this.#config, this.#asked());
      prompt({ url: started.verification_uri_complete ?? started.verification_uri, code: started.user_code });
      return idTokenIn(await oidc.pollDeviceAuthorizationGrant(this.#config, started));
    });
  }

  /** A chassis reads only the ID token, and a scope's claims may go to the userinfo endpoint unless they are asked for. */
  #asked(): Record<string, string> {
    const claims = JSON.stringify({ id_token: { email: null, email_verified: null, name: null, groups: null } });
    const takesClaims = this.#config.serverMetadata().claims_parameter_supported;
    return { scope: this.#issuer.scopes.join(" "), ...(takesClaims && { claims }) };
  }
}
