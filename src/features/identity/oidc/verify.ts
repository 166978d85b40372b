import { decodeJwt, decodeProtectedHeader, errors, type JWSHeaderParameters, type JWTPayload, jwtVerify } from "jose";
import { holdsEmail } from "../../../events/names.js";
import type { Issuer } from "../../../stacks/access/tenant-file.js";
import { IssuerFailure } from "./issuer-fetch.js";
import type { IssuerKeys } from "./issuer-keys.js";
import { Rejection } from "./rejection.js";

/** None has a shared secret, so whoever can read an issuer's keys cannot sign with them. */
const algorithms = "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519".split(" ");
/** For `nbf`, since an issuer's clock may be ahead. `exp` has none. */
const earlySecondsMax = 60;
const quotedCharsMax = 200;
/** Where a chassis is an issuer for its runs. Work could otherwise trade such a token for wider access. */
const chassisIssuer = /\/v1\/issuers\/[^/]+\/?$/;

/** A token as it came, of which nothing is proven. */
export interface IdToken {
  readonly text: string;
  readonly header: JWSHeaderParameters;
  readonly claims: JWTPayload;
}

export function readIdToken(text: string): IdToken {
  let token: IdToken;
  try {
    token = { text, header: decodeProtectedHeader(text), claims: decodeJwt(text) };
  } catch {
    throw new Rejection("malformed", "it is not a signed JWT", "Send the ID token itself, with nothing around it.");
  }
  const { alg = "", typ = "" } = token.header;
  if (!algorithms.includes(alg)) {
    throw new Rejection("malformed", `its alg is ${quoted(alg)}`, `Sign it with one of ${algorithms.join(", ")}.`);
  }
  // A notice of logout is signed like an ID token, and for the same audience.
  if (typeof typ !== "string" || /(logout|secevent)\+jwt$/i.test(typ)) {
    throw new Rejection("malformed", `its typ is ${quoted(typ)}, and such a token never signs in`);
  }
  if (typeof token.claims.iss === "string" && chassisIssuer.test(token.claims.iss)) {
    throw new Rejection("unknown_issuer", "its claim iss is that of a chassis, whose own tokens never sign in");
  }
  return token;
}

/** Anyone may have written it. */
function quoted(value: unknown): string {
  if (value === undefined) return "absent";
  const texts = [value].flat().slice(0, 4);
  if (!texts.every((text) => typeof text === "string")) return "not text";
  const fit = texts.every((text) => text.length <= quotedCharsMax && !holdsEmail(text));
  return fit ? JSON.stringify(texts.length === 1 ? texts[0] : texts).slice(0, 2 * quotedCharsMax) : "not shown here";
}

/** The first issuer that has the token's `iss` as its url, and one of its `aud` as its audience. */
export function issuerFor({ claims }: IdToken, issuers: ReadonlyMap<string, Issuer>): [name: string, issuer: Issuer] {
  const atUrl = [...issuers].filter(([, { url }]) => url === claims.iss);
  if (atUrl.length === 0) {
    throw new Rejection(
      "unknown_issuer",
      `its claim iss is ${quoted(claims.iss)}, which is the url of no issuer in TENANT.yaml`,
      "If that issuer is to be trusted, add it with exactly that url, and apply.",
    );
  }
  const meant = atUrl.find(([, { audience }]) => [claims.aud].flat().includes(audience));
  if (meant !== undefined) return meant;
  const wanted = atUrl.map(([name, { audience }]) => `the issuer ${name} wants ${JSON.stringify(audience)}`);
  throw new Rejection(
    "wrong_audience",
    `its claim aud is ${quoted(claims.aud)}, and ${wanted.join(" and ")}`,
    "Ask the issuer for a token with that audience. For GitHub Actions, set TXCO_ID_AUDIENCE.",
  );
}

function timeOf(seconds: unknown): string {
  return new Date(Number(seconds) * 1000).toJSON() ?? "no valid time";
}

function expired({ exp }: JWTPayload): Rejection {
  return new Rejection("expired", `its claim exp passed at ${timeOf(exp)}`, "Get a new token from the issuer.");
}

function badClaim({ claim, reason, payload }: errors.JWTClaimValidationFailed): Rejection {
  if (claim === "nbf" && reason === "check_failed") {
    const early = `its claim nbf says that it is not valid before ${timeOf(payload.nbf)}`;
    return new Rejection("bad_claim", early, "Check the clocks of the issuer and of this node.");
  }
  return new Rejection("bad_claim", `its claim ${claim} is ${reason === "missing" ? "absent" : "not valid"}`);
}

/** Rejects unless the issuer signed the token, for this audience, and it is current. Only `keys` are ever used. */
export async function verifyIdToken(
  { text, header, claims }: IdToken,
  [name, issuer]: [string, Issuer],
  keys: IssuerKeys,
  clock: () => number,
): Promise<void> {
  const wanted = { algorithms, issuer: issuer.url, audience: issuer.audience, requiredClaims: ["exp"] };
  const signed = await keys
    .signed(header, (key) =>
      jwtVerify(text, key, { clockTolerance: earlySecondsMax, currentDate: new Date(clock()), ...wanted }).then(
        () => true,
        (error: unknown) => {
          // jose looks at the claims only once the signature holds.
          if (error instanceof errors.JWTExpired) throw expired(claims);
          if (error instanceof errors.JWTClaimValidationFailed) throw badClaim(error);
          return false;
        },
      ),
    )
    .catch((error: unknown) => {
      if (!(error instanceof IssuerFailure)) throw error;
      const fix = "If the issuer is up, check its url, jwks_url and ca in TENANT.yaml, or paste its keys there.";
      throw new Rejection("keys_unavailable", `the issuer ${name} gave no keys: ${error.message}`, fix);
    });

  if (!signed) {
    const fix = issuer.keys && "If the issuer has new keys, paste them into TENANT.yaml, and apply.";
    throw new Rejection("bad_signature", `no key of the issuer ${name} made its signature`, fix);
  }
  if (Number(claims.exp) * 1000 <= clock()) throw expired(claims);
  if (!issuer.people) return;
  if (typeof claims.sub !== "string" || claims.sub === "") throw new Rejection("bad_claim", "its claim sub is absent");
  if ([claims.aud].flat().length > 1 && (claims.azp ?? issuer.client_id) !== issuer.client_id) {
    throw new Rejection("wrong_audience", `its claim azp names another client than ${issuer.client_id}`);
  }
}

/** What a token's uses are counted by. Never its signature, which can be altered and stay valid. */
export function countedText({ text, claims: { iss, jti } }: IdToken): string {
  return typeof jti === "string" && jti !== "" ? JSON.stringify([iss, jti]) : text.slice(0, text.lastIndexOf("."));
}
