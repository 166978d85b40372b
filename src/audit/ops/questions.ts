import { z } from "zod";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { defineOp, reviewers, tenantAdmins } from "../../runtime/op.js";
import {
  exposureAnswer,
  findingKind,
  findingsAnswer,
  holdersAnswer,
  identifyAnswer,
  releasesAnswer,
} from "../answers.js";
import { pasteBytesMax } from "../paste/limits.js";
import { unusedDaysDefault } from "../questions/findings.js";
import { releasesPerPageMax } from "../questions/releases.js";
import { answer } from "./answer.js";
import type { AuditNeeds } from "./needs.js";
import {
  at,
  capability,
  credential,
  cursor,
  from,
  givenCount,
  grant,
  limit,
  principal,
  rule,
  run,
  secret,
  to,
} from "./params.js";

const findingsPerPageMax = 10_000;
const unusedDaysMax = 36_500;

export const questionOps = {
  "audit/releases": defineOp({
    summary: "List every hand-over, oldest first: releases, and marked as such, rules' uses and capability calls.",
    callers: reviewers,
    params: z.strictObject({
      secret,
      capability,
      principal,
      run,
      grant,
      credential,
      rule,
      from,
      to,
      limit: limit(releasesPerPageMax),
      cursor,
    }),
    result: releasesAnswer,
    run: (params, context, needs: AuditNeeds) =>
      answer(needs, context, "releases", params, { ...params, limit: undefined }),
  }),

  "audit/holders": defineOp({
    summary: "Who might be handed a secret or capability, who could open it, and who had been handed it, at a moment.",
    callers: reviewers,
    params: z
      .strictObject({ secret, capability, principal, credential, at })
      .refine((given) => givenCount(given.secret, given.capability, given.principal, given.credential) > 0, {
        error: "name a secret, a capability, a principal or a credential",
      })
      .refine((given) => givenCount(given.secret, given.capability) < 2, {
        error: "name a secret or a capability, not both",
      }),
    result: holdersAnswer,
    run: (params, context, needs: AuditNeeds) => answer(needs, context, "holders", params, params),
  }),

  "audit/exposure": defineOp({
    summary: "What a suspect and its descendants received and could have, what is still live, and what to rotate.",
    callers: reviewers,
    params: z
      .strictObject({ run, grant, principal, credential, rule, secret, from, to, at })
      .refine(
        (given) => givenCount(given.run, given.grant, given.principal, given.credential, given.rule, given.secret) < 2,
        {
          error: "name only one of run, grant, principal, credential, rule and secret",
        },
      ),
    result: exposureAnswer,
    run: (params, context, needs: AuditNeeds) => answer(needs, context, "exposure", params, params),
  }),

  "audit/findings": defineOp({
    summary:
      "List what a reviewer should look at: unused grants, rule overrides, secrets that need rotating, and more.",
    callers: reviewers,
    params: z.strictObject({
      unused_days: z.int().min(0).max(unusedDaysMax).default(unusedDaysDefault),
      kind: findingKind.optional(),
      from,
      at,
      limit: limit(findingsPerPageMax),
      cursor,
    }),
    result: findingsAnswer,
    run: (params, context, needs: AuditNeeds) =>
      answer(needs, context, "findings", params, { ...params, limit: undefined }),
  }),

  "audit/identify": defineOp({
    summary: "Name the secret versions, retired ones included, whose values are in this text. It is kept nowhere.",
    callers: tenantAdmins,
    bodyBytesMax: 2 * pasteBytesMax,
    params: z.strictObject({
      value_base64: z
        .base64({ error: "must be the value's bytes in base64" })
        .transform((encoded) => new SecretBytes(Buffer.from(encoded, "base64")))
        .refine((value) => value.reveal().length >= 1 && value.reveal().length <= pasteBytesMax, {
          error: `must be 1 to ${pasteBytesMax} bytes`,
        }),
    }),
    result: identifyAnswer,
    run: ({ value_base64: paste }, context, needs: AuditNeeds) =>
      answer(needs, context, "identify", paste.reveal(), {}),
  }),
};
