import type { TenantEndpoint } from "../../client/sign-in.js";

/** What a command proves itself with. */
export interface Credential {
  /** Where it comes from, as the user would look for it: a variable's name, or a file's. */
  readonly source: string;
  /** Getting its token is a sign-in, which the ledger records and counts. */
  readonly signsIn?: boolean;
  token(): Promise<string>;
  /** The tokens that it has used so far, for masking. */
  secrets(): readonly string[];
  /** The variables with which work could sign in as its caller, beyond those that work never inherits. */
  readonly variables?: readonly RegExp[] | undefined;
  /** Gets a later token, if this one would end by `instant` on the chassis's clock. Answers whether it did. */
  extendPast?(instant: number): Promise<boolean>;
  /** What the user can do so that `extendPast` finds one. */
  readonly advice?: string;
}

/** Where a command goes, and as whom. */
export interface Connection extends TenantEndpoint {
  readonly tenant: string;
  readonly credential: Credential;
}

export function fixedCredential(source: string, token: string): Credential {
  return { source, token: async () => token, secrets: () => [token] };
}
