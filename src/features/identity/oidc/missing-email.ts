import { decodeJwt } from "jose/jwt/decode";

/** For a person whose sign-in was refused: what their own token lacks, if that may be why. */
export function missingEmail(idToken: string): string | undefined {
  const { email, email_verified } = decodeJwt(idToken);
  if (email === undefined)
    return "The ID token holds no email, which a first sign-in needs: have the issuer put email, email_verified and any groups in the ID token, and not only in userinfo";
  return String(email_verified) === "true" ? undefined : "The issuer has not marked your email as verified";
}
