import * as z from "zod";
import { choicesOf } from "../../commands/grants/choices.js";
import { revokeCredential } from "../../commands/identity/credentials.js";
import { identityOf } from "../../commands/identity/identities.js";
import { addPerson, disablePerson, enablePerson, erasePerson } from "../../commands/identity/people.js";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import { role } from "../../events/fields.js";
import { identity } from "../../events/identity/people.js";
import { nodeClass, personHandle, text } from "../../events/names.js";
import { credentialIsLive } from "../../projections/identity/credentials.js";
import type { Person } from "../../projections/identity/people.js";
import { ledgerFacts } from "../../projections/ledger.js";
import { required, rows } from "../../projections/table.js";
import { defineOp, type OpContext, reviewers, signedIn, tenantAdmins } from "../../runtime/op.js";
import { list, listOf, noParams, seconds, timestamp } from "../../runtime/shapes.js";
import { finishRevocations } from "../grants/bulk-revocations.js";
import { eraseNow } from "../retention/erased.js";
import { email, findPerson, fingerprintsOf, handleOrEmail, personRef, profileOf, sealProfile } from "./people.js";
import { status } from "./principal-ops.js";

const person = z.object({
  handle: z.string(),
  name: z.string().optional(),
  email: z.string().optional(),
  status,
  linked_to: z.string().optional().describe("The issuer at which they have signed in"),
  groups: z.array(z.string()).describe("Those that list them. A sign-in may claim more"),
  roles: z.array(z.string()).describe("Those that TENANT.yaml gives them or those groups"),
  named_in: z.array(z.string()).describe("Where the applied files have their handle"),
  created_at: timestamp,
  disabled_at: timestamp.optional(),
  erased_at: timestamp.optional().describe("When their email and name were erased"),
});

const byHandle = z.strictObject({ person: handleOrEmail });

async function view({ tenant }: OpContext, row: Person): Promise<z.infer<typeof person>> {
  const { access } = catalogueOf(tenant.ledger.state);
  return {
    handle: row.handle,
    ...(await profileOf(tenant, row)),
    status: row.disabledAt === undefined ? "active" : "disabled",
    linked_to: row.linkedTo,
    groups: access.groupsOf({ person: row.handle }),
    roles: access.rolesOf({ person: row.handle }),
    named_in: access.naming(row.handle).map(({ name }) => name),
    created_at: seconds(row.createdAt),
    disabled_at: seconds(row.disabledAt),
    erased_at: seconds(row.erasedAt),
  };
}

const choice = z.object({
  stack: z.string(),
  principal: z.string(),
  sandboxes: z.array(z.string()).readonly(),
  node_class: nodeClass.optional(),
  ttl: z.number().optional(),
  budget: z.number().optional(),
  until: timestamp.optional(),
  entry: z.string().optional(),
});

export const personOps = {
  "person/add": defineOp({
    summary: "Add a person, whom files can then name. Their first sign-in with this verified email links the account.",
    callers: tenantAdmins,
    params: z.strictObject({ handle: personHandle, email: email.optional(), name: text(256).optional() }),
    result: person.extend({ created: z.boolean() }),
    async run({ handle, ...profile }, context) {
      const sealed = sealProfile(context.tenant, profile);
      const all = profile.email === undefined ? undefined : fingerprintsOf(context.tenant, profile.email);
      const added = await context.submit(
        addPerson({ handle, profile: sealed?.ref, email: all && { current: all[0], all } }),
        sealed && [sealed],
      );
      return { ...(await view(context, added.person)), created: added.created };
    },
  }),

  "person/list": defineOp({
    summary: "List the tenant's people, by handle.",
    callers: reviewers,
    params: noParams,
    result: listOf(person),
    async run(_params, context) {
      const items = [];
      for (const row of await context.read((state) => rows(state.people))) items.push(await view(context, row));
      return list(items);
    },
  }),

  "person/show": defineOp({
    summary: "Show a person, by handle or email.",
    callers: reviewers,
    params: byHandle,
    result: person,
    run: async (params, context) => view(context, await findPerson(context, params.person)),
  }),

  "person/disable": defineOp({
    summary:
      "Offboard a person: end their credentials, console sessions and live run grants, and refuse their sign-ins.",
    callers: tenantAdmins,
    params: byHandle,
    result: person.extend({
      changed: z.boolean(),
      credentials_revoked: z.array(z.string()),
      credentials_issued: z
        .array(z.string())
        .describe("Live credentials that they made for others, and may have kept. They are not revoked"),
    }),
    async run(params, context) {
      const {
        person: row,
        changed,
        revoked,
      } = await context.submit(disablePerson(personRef(context.tenant, params.person)));
      await finishRevocations(context);
      const { ledger, clock } = context.tenant;
      const issued = rows(ledger.state.issuedCredentials)
        .map((id) => required(ledger.state.credentials, id))
        .filter((credential) => credential.issuedBy === row.handle && credentialIsLive(credential, clock()));
      return {
        ...(await view(context, row)),
        changed,
        credentials_revoked: revoked.map(({ id }) => id),
        credentials_issued: issued.map(({ id }) => id),
      };
    },
  }),

  "person/enable": defineOp({
    summary: "Let a disabled person sign in again. What was revoked stays revoked.",
    callers: tenantAdmins,
    params: byHandle,
    result: person.extend({ changed: z.boolean() }),
    async run(params, context) {
      const { person: row, changed } = await context.submit(enablePerson(personRef(context.tenant, params.person)));
      return { ...(await view(context, row)), changed };
    },
  }),

  "person/erase": defineOp({
    summary: "Erase a person's email and name for good. Their handle, history and access stay.",
    callers: tenantAdmins,
    params: byHandle,
    result: person.extend({ changed: z.boolean(), warnings: z.array(z.string()) }),
    async run(params, context) {
      const { person: row, changed } = await context.submit(erasePerson(personRef(context.tenant, params.person)));
      const warnings = await eraseNow(context.tenant);
      if (row.disabledAt === undefined)
        warnings.push(`${row.handle} keeps their access; to end it: txco person disable ${row.handle}`);
      return { ...(await view(context, row)), changed, warnings };
    },
  }),

  "person/sign-out": defineOp({
    summary: "Revoke the caller's own credential, and the run grants that it minted.",
    callers: signedIn,
    params: noParams,
    result: z.object({ credential: z.string() }),
    async run(_params, context) {
      const { credential } = await context.submit(revokeCredential(context.caller.actor.id ?? ""));
      await finishRevocations(context);
      return { credential: credential.id };
    },
  }),

  "person/whoami": defineOp({
    summary: "Say who the caller is, and what it may run.",
    callers: [...reviewers, "stack", "runner", ...signedIn],
    params: noParams,
    result: z.object({
      tenant: z.string(),
      tenant_suspended: z.literal(true).optional(),
      credential: z.string(),
      role,
      ...identity.pick({ person: true, issuer: true, claims: true }).shape,
      name: z.string().optional(),
      groups: z.array(z.string()),
      roles: z.array(z.string()).describe("Those that TENANT.yaml gives"),
      edits: z.array(z.string()).describe("The stacks whose secrets it may set as an editor"),
      expires_at: timestamp.optional(),
      may_run: z.array(choice),
    }),
    async run(_params, context) {
      const {
        tenant,
        caller: { actor },
      } = context;
      const { row, ...answer } = await context.read((state, now) => {
        const [who = {}, { access }] = [identityOf(state, actor), catalogueOf(state)];
        return {
          row: state.people.get(who.person ?? ""),
          tenant_suspended: ledgerFacts(state).suspended ? (true as const) : undefined,
          person: who.person,
          issuer: who.issuer,
          claims: who.claims,
          groups: access.groupsOf(who),
          roles: access.rolesOf(who),
          edits: [...access.editors.keys()].filter((stack) => access.edits(stack, who)),
          expires_at: seconds(state.credentials.get(actor.id ?? "")?.expiresAt),
          may_run: choicesOf(state, actor, now).map((each) => ({ ...each, until: seconds(each.until) })),
        };
      });
      const name = row && (await profileOf(tenant, row)).name;
      return { tenant: tenant.name, credential: actor.id ?? "", role: role.parse(actor.kind), name, ...answer };
    },
  }),
};
