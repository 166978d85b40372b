import * as z from "zod";
import { revokeCredential } from "../../commands/identity/credentials.js";
import { type Role, role } from "../../events/fields.js";
import { type CredentialTerms, credentialTerms } from "../../events/identity/credentials.js";
import { idOf, systemTenant } from "../../events/names.js";
import { Refused } from "../../ledger/errors.js";
import { type Credential, credentialIsLive, listedCredentials } from "../../projections/identity/credentials.js";
import { defineOp, reviewers, tenantAdmins } from "../../runtime/op.js";
import { list, listOf, noParams, positiveWhole, seconds, timestamp } from "../../runtime/shapes.js";
import type { Tenants } from "../../runtime/tenants.js";
import { finishRevocations } from "../grants/bulk-revocations.js";
import { createCredential } from "./issue-credential.js";
import { handleOf, handleOrEmail } from "./people.js";

const ttlSecondsMax = 10 * 366 * 86_400;

const credential = z.object({
  id: z.string(),
  ...credentialTerms.shape,
  created_at: timestamp,
  expires_at: timestamp.optional(),
  revoked_at: timestamp.optional(),
  issuer: z.string().optional().describe("For a sign-in"),
  live: z.boolean(),
});

function view(row: Credential, now: number): z.infer<typeof credential> {
  const times = { expires_at: seconds(row.expiresAt), revoked_at: seconds(row.revokedAt) };
  return {
    id: row.id,
    ...row.terms,
    issuer: row.identity?.issuer,
    created_at: seconds(row.createdAt),
    ...times,
    live: credentialIsLive(row, now),
  };
}

const bounds = ["stack", "principal", "allow", "node_class", "person"] as const;
type Bound = (typeof bounds)[number];

const boundsOf: Record<Exclude<Role, "workload">, { needs: Bound[]; may?: Bound }> = {
  admin: { needs: [] },
  operator: { needs: [] },
  auditor: { needs: [] },
  person: { needs: ["person"] },
  stack: { needs: ["stack"] },
  runner: { needs: ["stack", "principal", "allow"], may: "node_class" },
};

/** A bound that a role would ignore is refused, so that nobody believes a credential narrower than it is. */
function checkBounds(terms: CredentialTerms): void {
  if (terms.role === "workload") throw new Refused("invalid_arg", "role: a workload gets its credential by signing in");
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
    callers: tenantAdmins,
    params: credentialTerms.extend({
      role: role.optional(),
      person: handleOrEmail.optional(),
      ttl: positiveWhole.max(ttlSecondsMax).optional(),
    }),
    result: credential.extend({ token: z.string() }),
    ledger: "any",
    async run({ ttl, ...given }, context, tenants: Tenants) {
      const { tenant, caller } = context;
      if (given.role === undefined && given.person === undefined)
        throw new Refused("invalid_arg", "role: is required, unless person is given");
      const person = given.person && (await handleOf(context, given.person));
      const terms = { ...given, role: given.role ?? "person", person };
      checkBounds(terms);
      if (tenant.name === systemTenant && terms.role !== "auditor") {
        throw new Refused("no_tenant", `${systemTenant} is no tenant, and only an auditor can be made for it`);
      }
      // An operator's credential is unknown in `_system`, so it is refused in its own ledger.
      const home = terms.role === "admin" && caller.actor.kind === "admin" ? await tenants.system() : tenant;
      const made = await createCredential(home, caller, { terms, ttlMs: ttl && ttl * 1000 });
      return { ...view(made.credential, tenant.clock()), token: made.token.reveal().toString() };
    },
  }),

  "token/list": defineOp({
    summary: "List the tenant's credentials and, for an admin, the admins'.",
    callers: reviewers,
    ledger: "any",
    params: noParams,
    result: listOf(credential),
    async run(_params, { tenant, caller }, tenants: Tenants) {
      const homes = caller.actor.kind === "admin" ? [...new Set([await tenants.system(), tenant])] : [tenant];
      const lists = homes.map(({ ledger }) =>
        ledger.read((state, now) => listedCredentials(state, now).map((row) => view(row, now))),
      );
      return list((await Promise.all(lists)).flat());
    },
  }),

  "token/revoke": defineOp({
    summary:
      "Revoke a credential. The run grants that a stack or runner credential minted, and its tokens, end with it.",
    callers: tenantAdmins,
    ledger: "any",
    params: z.strictObject({ id: idOf("tok") }),
    result: credential.extend({ revoked: z.boolean() }),
    async run({ id }, { tenant, caller }, tenants: Tenants) {
      const system = await tenants.system();
      const home =
        caller.actor.kind === "admin" && (await system.ledger.read((state) => state.credentials.get(id)))
          ? system
          : tenant;
      const { credential: row, revoked } = await home.ledger.submit(caller, revokeCredential(id));
      await finishRevocations({ tenant: home, caller });
      return { ...view(row, tenant.clock()), revoked };
    },
  }),
};
