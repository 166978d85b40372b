export const rejectionReasons = [
  "malformed",
  "unknown_issuer",
  "wrong_audience",
  "bad_signature",
  "expired",
  "bad_claim",
  "used_up",
  "keys_unavailable",
] as const;
export type RejectionReason = (typeof rejectionReasons)[number];

/** Why a token was turned away with no event. It is for `audit explain`, and never for whoever sent the token. */
export class Rejection extends Error {
  readonly reason: RejectionReason;
  /** What would let such a token through, if anything should. */
  readonly fix: string | undefined;

  constructor(reason: RejectionReason, message: string, fix?: string) {
    super(message);
    this.reason = reason;
    this.fix = fix;
  }
}
