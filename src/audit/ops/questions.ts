import * as z from "zod";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { listedCredentials } from "../../projections/identity/credentials.js";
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
import { releasesPerPageMax } from "../questions/releases.js";
import { answer, byHandle } from "./answer.js";
import type { AuditNeeds } from "./needs.js";
import {
  at,
  capability,
  credential,
  cursor,
  from,
  givenCount,
  grant,
  lease,
  limit,
  person,
  principal,
  rule,
  run,
  secret,
  stack,
  to,
  unusedDays,
} from "./params.js";

const findingsPerPageMax = 10_000;

/** `_system` has an order of its own, so this goes by time, and a credential counts at the very instant that it ends. */
async function adminsAt({ tenants }: AuditNeeds, time: string): Promise<string[]> {
  const all = await (await tenants.system()).ledger.read((state, now) => listedCredentials(state, now));
  return all.flatMap(({ id, terms, createdAt, revokedAt = time, expiresAt = time }) =>
    terms.role === "admin" && createdAt <= time && revokedAt >= time && expiresAt >= time ? id : [],
  );
}

export const questionOps = {
  "audit/releases": defineOp({
    summary:
      "List every hand-over, oldest first: releases, and marked as such, leases, rules' uses and capability calls.",
    callers: reviewers,
    params: z.strictObject({
      secret,
      capability,
      lease,
      principal,
      run,
      grant,
      credential,
      person,
      stack,
      rule,
      from,
      to,
      limit: limit(releasesPerPageMax),
      cursor,
    }),
    result: releasesAnswer,
    async run(given, context, needs: AuditNeeds) {
      const params = await byHandle(needs, context, given);
      return answer(needs, context, "releases", params, { ...params, limit: undefined });
    },
  }),

  "audit/holders": defineOp({
    summary: "Who might be handed a secret or capability, who could open it, and who had been handed it, at a moment.",
    callers: reviewers,
    params: z
      .strictObject({ secret, capability, lease, principal, credential, person, stack, at })
      .refine(({ at: _at, ...subjects }) => givenCount(...Object.values(subjects)) > 0, {
        error: "name a secret, a capability, a principal or a credential, or a person or a stack",
      })
      .refine((given) => givenCount(given.secret, given.capability) < 2, {
        error: "name a secret or a capability, not both",
      })
      .refine((given) => givenCount(given.secret ?? given.capability, given.lease) < 2, {
        error: "name a lease's source without a secret or a capability",
      }),
    result: holdersAnswer,
    async run(given, context, needs: AuditNeeds) {
      const params = await byHandle(needs, context, given);
      const holders = await answer(needs, context, "holders", params, params);
      // Admins reach every tenant, so only they are told each other's credentials.
      const admins = context.caller.actor.kind === "admin" ? await adminsAt(needs, holders.at) : [];
      return {
        ...holders,
        actors: holders.actors.map((each) => (each.kind === "admin" ? { ...each, credentials: admins } : each)),
      };
    },
  }),

  "audit/exposure": defineOp({
    summary: "What a suspect and its descendants received and could have, what is still live, and what to rotate.",
    callers: reviewers,
    params: z
      .strictObject({ run, grant, principal, credential, person, rule, secret, lease, stack, from, to, at })
      .refine(
        ({ stack: _stack, from: _from, to: _to, at: _at, ...suspects }) => givenCount(...Object.values(suspects)) < 2,
        {
          error: "name only one of run, grant, principal, credential, person, rule, lease and secret",
        },
      ),
    result: exposureAnswer,
    async run(given, context, needs: AuditNeeds) {
      const params = await byHandle(needs, context, given);
      return answer(needs, context, "exposure", params, params);
    },
  }),

  "audit/findings": defineOp({
    summary:
      "List what a reviewer should look at: unused grants, rule overrides, secrets that need rotating, and more.",
    callers: reviewers,
    params: z.strictObject({
      unused_days: unusedDays,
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
    summary:
      "Name the secret versions and leases, retired ones included, whose values are in this text. It is kept nowhere.",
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
