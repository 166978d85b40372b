import * as z from "zod";
import { event, fingerprint, instant, ordinal, sealedRef, secretVersion } from "./fields.js";
import { idOf, principalName, runName, sourceKindName, sourceName, stackName, text } from "./names.js";

export const leaseTextBytesMax = 512;
export const straysPerEventMax = 200;

/** What its source calls a credential, such as a role's name. It is no secret. */
const credentialName = text(128);
/** A host and a port. */
export const leaseServer = text(300);
export const writeOffReason = text(256).regex(/\S/, "must say why");

/** `grant` is the run grant that holds the lease now, which a renewal changes. */
const ofLease = {
  lease: idOf("lse"),
  grant: idOf("rgr"),
  principal: principalName,
  run: runName,
  source: sourceName,
  name: credentialName,
};

export const leaseEvents = {
  LeaseRequested: event(
    "An opening would be allowed, so a credential is about to be made for its run grant, with the secret `manager` " +
      "if the source has one. One that is `recallable` follows the grant's renewals, and is destroyed at `server`.",
    {
      ...ofLease,
      stack: stackName,
      kind: sourceKindName,
      /** What the credential gives, in words. */
      access: text(leaseTextBytesMax),
      recallable: z.boolean(),
      server: leaseServer.optional(),
      manager: secretVersion.optional(),
      /** Someone who is no admin chose the server, so it must not be an internal one. */
      limited: z.literal(true).optional(),
    },
  ),
  LeaseIssued: event(
    "The credential exists, and its value is sealed. `fingerprint` is of its secret part, such as a URL's password. " +
      "It is handed over only by a `SandboxOpened` that lists it.",
    {
      ...ofLease,
      value: sealedRef,
      fingerprint,
      expires_at: instant,
      /** What else finds it at its source, such as a role's OID. */
      handle: text(128).optional(),
    },
  ),
  LeaseAbandoned: event(
    "The lease was never handed over, and never will be. Unless it `may_exist`, nothing is left to revoke.",
    {
      ...ofLease,
      cause: z.enum(["failed", "interrupted", "unused"]),
      fault: text(leaseTextBytesMax).optional(),
      may_exist: z.boolean(),
    },
  ),
  LeaseExtended: event("The credential's own expiry was moved to that of the renewed run grant.", {
    ...ofLease,
    expires_at: instant,
    manager: secretVersion.optional(),
  }),
  LeaseRevoked: event(
    "The credential is gone: its source confirmed that it was `destroyed` and its connections cut, or it could not " +
      "be recalled and has `expired`. Its value is to be erased.",
    { ...ofLease, how: z.enum(["destroyed", "expired"]), manager: secretVersion.optional() },
  ),
  LeaseWrittenOff: event(
    "An operator said that `server` is gone for good, so the chassis stopped trying to revoke the lease. Nothing " +
      "confirms that the credential is gone. `problem` is why the last attempt failed. Its value is to be erased.",
    { ...ofLease, server: leaseServer, reason: writeOffReason, problem: text(leaseTextBytesMax) },
  ),
  SourceSwept: event(
    "A node looked for this ledger's credentials that no lease accounts for, and destroyed these. A sweep that finds " +
      "none is recorded once for each start of a node.",
    {
      kind: sourceKindName,
      server: leaseServer,
      manager: secretVersion,
      strays: z.array(credentialName).max(straysPerEventMax),
      /** How many more it found, and has not destroyed so far. */
      remaining: ordinal.optional(),
    },
  ),
};
