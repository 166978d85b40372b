import * as z from "zod";
import {
  listHeldBy,
  listHolders,
  putStandingGrant,
  revokeStandingGrant,
  type StandingGrantRef,
} from "../../commands/grants/standing-grants.js";
import { secretVerb, standingReason } from "../../events/grants/grants.js";
import { nameOfKind, owningStack, principalName, type ResourceKind, resourceKind } from "../../events/names.js";
import { Refused } from "../../ledger/errors.js";
import type { StandingGrant } from "../../projections/grants/standing-grants.js";
import { rows } from "../../projections/table.js";
import { defineOp, parseParams, reviewers, stackCallers, stackReaders } from "../../runtime/op.js";
import { list, listOf, oneOrMore, seconds, timestamp } from "../../runtime/shapes.js";

/** What a grant means when it names no verb. */
const verbOf = { secret: "release", capability: "invoke", lease: "release" } as const;

const standingGrant = z.object({
  id: z.string(),
  principal: z.string(),
  kind: resourceKind,
  name: z.string(),
  verbs: z.array(z.string()),
  reason: z.string().optional(),
  created_by: z.string(),
  created_at: timestamp,
  revoked_at: timestamp.optional(),
});

function view(grant: StandingGrant): z.infer<typeof standingGrant> {
  const { id, principal, kind, name, reason } = grant;
  const times = { created_at: seconds(grant.createdAt), revoked_at: seconds(grant.revokedAt) };
  return {
    id,
    principal,
    kind,
    name,
    verbs: [...(grant.verbs ?? [verbOf[kind]])],
    reason,
    created_by: grant.stack,
    ...times,
  };
}

function resource(kind: ResourceKind | undefined, name: string | undefined): { kind: ResourceKind; name: string } {
  if (kind === undefined) throw new Refused("invalid_arg", "kind: is required with name: secret, lease or capability");
  return { kind, name: parseParams(z.object({ name: nameOfKind[kind] }), { name }).name };
}

function checkedVerbs(kind: ResourceKind, verbs: readonly string[]): StandingGrant["verbs"] {
  if (verbs.every((verb) => verb === verbOf[kind])) return undefined;
  const parsed = kind === "secret" ? z.array(secretVerb).safeParse(verbs).data : undefined;
  if (parsed !== undefined) return parsed;
  const known =
    kind === "secret" ? "the verbs of a secret are release and use" : `the only verb of a ${kind} is ${verbOf[kind]}`;
  throw new Refused("invalid_arg", `verbs: ${known}`);
}

const revokeParams = z.strictObject({
  id: z.string().min(1).max(64).optional(),
  principal: principalName.optional(),
  kind: resourceKind.optional(),
  name: z.string().optional(),
  reason: standingReason.optional(),
});

function refOf({ id, principal, kind, name }: z.infer<typeof revokeParams>): StandingGrantRef {
  if (id !== undefined && kind === undefined && name === undefined) return { id, principal };
  if (id === undefined && principal !== undefined) return { principal, ...resource(kind, name) };
  throw new Refused("invalid_arg", "give either id (with principal, to pin it), or principal, kind and name");
}

export const grantOps = {
  "grant/put": defineOp({
    summary: "Say that a principal may be handed or use a secret, take a lease, or call a capability. Safe to retry.",
    callers: stackCallers,
    params: z.strictObject({
      principal: principalName,
      kind: resourceKind,
      name: z.string({ error: "is required: a secret's, a source's or a capability's name" }),
      verbs: oneOrMore(z.string(), 2).optional().describe("For a secret: `release` (the default), `use` or both"),
      reason: standingReason.optional(),
    }),
    result: standingGrant.extend({ created: z.boolean() }),
    async run({ principal, kind, name, verbs = [], reason }, context) {
      const wanted = { principal, ...resource(kind, name), verbs: checkedVerbs(kind, verbs) };
      const { grant, created } = await context.submit(putStandingGrant(context.stack, wanted, reason));
      return { ...view(grant), created };
    },
  }),

  "grant/list": defineOp({
    summary: "List what one principal holds, or who holds one resource, newest first.",
    callers: stackReaders,
    params: z.strictObject({
      principal: principalName.optional(),
      kind: resourceKind.optional(),
      name: z.string().optional(),
      include_revoked: z.boolean().default(false),
    }),
    result: listOf(standingGrant).extend({
      principal: z.string().optional(),
      kind: resourceKind.optional(),
      name: z.string().optional(),
    }),
    async run({ principal, kind, name, include_revoked: includeRevoked }, context) {
      if ((principal === undefined) === (name === undefined)) {
        throw new Refused("invalid_arg", "give either principal, or kind and name");
      }
      const stack = context.readingStack;
      if (principal !== undefined) {
        const held = await context.submit(listHeldBy({ stack, principal, kind, includeRevoked }));
        return { principal, ...list(held.map(view)) };
      }
      const wanted = resource(kind, name);
      return { ...wanted, ...list((await context.submit(listHolders(wanted.kind, wanted.name))).map(view)) };
    },
  }),

  "grant/inventory": defineOp({
    summary: "List the standing grants of the named stack, or of every stack, newest first.",
    callers: reviewers,
    params: z.strictObject({ kind: resourceKind.optional(), include_revoked: z.boolean().default(false) }),
    result: listOf(standingGrant),
    async run({ kind, include_revoked }, { tenant, caller: { actor } }) {
      const all = await tenant.ledger.read((state) => rows(state.standingGrants));
      const wanted = all.filter(
        (grant) =>
          (actor.stack === undefined || grant.stack === owningStack(actor.stack)) &&
          (kind ?? grant.kind) === grant.kind &&
          (include_revoked || grant.revokedAt === undefined),
      );
      return list(wanted.sort((a, b) => b.position - a.position).map(view));
    },
  }),

  "grant/revoke": defineOp({
    summary: "Revoke a standing grant, by its id, or by what it grants with every verb.",
    callers: stackCallers,
    params: revokeParams,
    result: standingGrant.extend({ revoked: z.boolean() }),
    async run(params, context) {
      const ref = refOf(params);
      const { grant, revoked } = await context.submit(revokeStandingGrant(context.stack, ref, params.reason));
      return { ...view(grant), revoked };
    },
  }),
};
