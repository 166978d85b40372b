import { z } from "zod";
import { revokeCredential } from "../../commands/identity/credentials.js";
import { type CredentialTerms, credentialTerms } from "../../events/identity.js";
import { idOf } from "../../events/names.js";
import { Refused } from "../../ledger/errors.js";
import { type Credential, credentialIsLive } from "../../projections/identity/credentials.js";
import { rows } from "../../projections/table.js";
import { adminOnly, defineOp, reviewers } from "../../runtime/op.js";
import { list, listOf, noParams, positiveWhole, seconds, timestamp } from "../../runtime/shapes.js";
import type { Tenants } from "../../runtime/tenants.js";
import { createCredential } from "./issue-credential.js";

const ttlSecondsMax = 10 * 366 * 86_400;

const credential = z.object({
  id: z.string(),
  ...credentialTerms.shape,
  created_at: timestamp,
  expires_at: timestamp.optional(),
  revoked_at: timestamp.optional(),
  live: z.boolean(),
});

function view(row: Credential, now: number): z.infer<typeof credential> {
  const times = { expires_at: seconds(row.expiresAt), revoked_at: seconds(row.revokedAt) };
  return { id: row.id, ...row.terms, created_at: seconds(row.createdAt), ...times, live: credentialIsLive(row, now) };
}

const bounds = ["stack", "principal", "allow", "node_class"] as const;
type Bound = (typeof bounds)[number];

const boundsOf: Record<CredentialTerms["role"], { needs: Bound[]; may?: Bound }> = {
  admin: { needs: [] },
  auditor: { needs: [] },
  stack: { needs: ["stack"] },
  runner: { needs: ["stack", "principal", "allow"], may: "node_class" },
};

/** A bound that a role would ignore is refused, so that nobody believes a credential narrower than it is. */
function checkBounds(terms: CredentialTerms): void {
  const { needs, may } = boundsOf[terms.role];
  for (const bound of bounds) {
    const given = terms[bound] !== undefined && terms[bound].length > 0;
    if (given === needs.includes(bound) || bound === may) continue;
    throw new Refused(
      "invalid_arg",
      `${bound}: ${given ? "does not apply to" : "is required for"} the role ${terms.role}`,
    );
  }
}

export const tokenOps = {
  "token/create": defineOp({
    summary: "Make a credential for this API. Its token is shown once. `ttl` is in seconds.",
    callers: adminOnly,
    params: credentialTerms.extend({ ttl: positiveWhole.max(ttlSecondsMax).optional() }),
    result: credential.extend({ token: z.string() }),
    async run({ ttl, ...terms }, { tenant, caller }, tenants: Tenants) {
      checkBounds(terms);
      const home = terms.role === "admin" ? await tenants.system() : tenant;
      const made = await createCredential(home, caller, { terms, ttlMs: ttl && ttl * 1000 });
      return { ...view(made.credential, tenant.clock()), token: made.token.reveal().toString() };
    },
  }),

  "token/list": defineOp({
    summary: "List the tenant's credentials and, for an admin, the admins'.",
    callers: reviewers,
    params: noParams,
    result: listOf(credential),
    async run(_params, { tenant, caller }, tenants: Tenants) {
      const homes = caller.actor.kind === "admin" ? [await tenants.system(), tenant] : [tenant];
      const lists = homes.map(({ ledger }) =>
        ledger.read((state, now) => rows(state.credentials).map((row) => view(row, now))),
      );
      return list((await Promise.all(lists)).flat());
    },
  }),

  "token/revoke": defineOp({
    summary:
      "Revoke a credential. The run grants that a stack or runner credential minted, and its tokens, end with it.",
    callers: adminOnly,
    params: z.strictObject({ id: idOf("tok") }),
    result: credential.extend({ revoked: z.boolean() }),
    async run({ id }, { tenant, caller }, tenants: Tenants) {
      const system = await tenants.system();
      const home = (await system.ledger.read((state) => state.credentials.get(id))) ? system : tenant;
      const { credential: row, revoked } = await home.ledger.submit(caller, revokeCredential(id));
      return { ...view(row, tenant.clock()), revoked };
    },
  }),
};
