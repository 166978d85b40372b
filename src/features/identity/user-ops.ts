import * as z from "zod";
import { refuse, reply } from "../../commands/decision.js";
import { createUser, eraseUser, setDisabled, userByEmail } from "../../commands/identity/principals.js";
import type { SealedRef } from "../../events/fields.js";
import { idOf, text } from "../../events/names.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import { unreadable } from "../../ledger/sealed-values.js";
import type { Principal } from "../../projections/identity/principals.js";
import { defineOp, type OpContext, stackCallers, stackReaders } from "../../runtime/op.js";
import { seconds, timestamp } from "../../runtime/shapes.js";
import type { Tenant } from "../../runtime/tenant.js";
import { eraseNow, erasureOfMissing } from "../retention/erased.js";
import { email } from "./people.js";
import { status, statusOf } from "./principal-ops.js";

/** Personal data, so it is sealed. */
const profile = z.object({ email: z.string(), display_name: z.string() });

const user = z.object({
  id: z.string(),
  principal: z.string(),
  ...profile.shape,
  status,
  email_verified: z.boolean(),
  created_by: z.string(),
  created_at: timestamp,
  erased_at: timestamp.optional().describe("When the email and name were erased. Both are then empty"),
});

function bytesOf(value: string): SecretBytes {
  return new SecretBytes(Buffer.from(value));
}

async function profileOf(tenant: Tenant, value: SealedRef): Promise<z.infer<typeof profile> & { erased_at?: string }> {
  const bytes = await tenant.values.find(value);
  if (bytes !== undefined) return profile.parse(JSON.parse(bytes.reveal().toString()));
  const erasure = await erasureOfMissing(tenant, value);
  if (erasure === undefined) throw unreadable(value);
  return { email: "", display_name: "", erased_at: seconds(erasure.at) };
}

async function view({ tenant }: OpContext, row: Principal): Promise<z.infer<typeof user>> {
  if (row.user === undefined) throw new Refused("not_found", `${row.name} is not a user`);
  return {
    id: row.name.slice("user:".length),
    principal: row.name,
    ...(await profileOf(tenant, row.user.profile)),
    status: statusOf(row),
    email_verified: row.user.verified,
    created_by: row.stack,
    created_at: seconds(row.createdAt),
  };
}

export const userOps = {
  "user/create": defineOp({
    summary: "Make a user that the calling stack manages. The same email gives the same user.",
    callers: stackCallers,
    params: z.strictObject({ email, display_name: text(256).nullish(), verified: z.boolean().default(false) }),
    result: user.extend({ created: z.boolean() }),
    async run({ email, display_name, verified }, context) {
      const { values } = context.tenant;
      const sealed = values.seal(bytesOf(JSON.stringify({ email, display_name: display_name ?? "" })));
      const lookup = { email: values.fingerprint(bytesOf(email)), emails: values.fingerprints(bytesOf(email)) };
      const create = createUser({ stack: context.stack, ...lookup, profile: sealed.ref, verified });
      const { principal, created } = await context.submit(create, [sealed]);
      return { ...(await view(context, principal)), created };
    },
  }),

  "user/get": defineOp({
    summary: "Show a user, by id or by email. Any stack may.",
    callers: stackReaders,
    params: z
      .strictObject({ id: idOf("usr").optional(), email: email.optional() })
      .refine(({ id, email }) => (id === undefined) !== (email === undefined), { error: "give either id or email" }),
    result: user,
    async run({ id, email = "" }, context) {
      const emails = context.tenant.values.fingerprints(bytesOf(email));
      const found = await context.submit((state) => {
        const row = state.principals.get(id === undefined ? (userByEmail(state, emails) ?? "") : `user:${id}`);
        return row === undefined ? refuse("not_found", "no such user in this tenant") : reply(row);
      });
      return view(context, found);
    },
  }),

  "user/erase": defineOp({
    summary: "Erase a user's email and name for good. Their id and grants stay, and that email makes a new user.",
    callers: stackCallers,
    params: z.strictObject({ id: idOf("usr") }),
    result: user.extend({ warnings: z.array(z.string()) }),
    async run({ id }, context) {
      const row = await context.submit(eraseUser(context.stack, `user:${id}`));
      return { warnings: await eraseNow(context.tenant), ...(await view(context, row)) };
    },
  }),

  "user/disable": defineOp({
    summary: "Disable a user, who holds nothing meanwhile, or enable them again with `disabled: false`.",
    callers: stackCallers,
    params: z.strictObject({ id: idOf("usr"), disabled: z.boolean().default(true) }),
    result: user,
    run: async ({ id, disabled }, context) =>
      view(context, await context.submit(setDisabled(context.stack, `user:${id}`, disabled))),
  }),
};
