import { z } from "zod";
import { refuse, reply } from "../../commands/decision.js";
import { createUser, setDisabled, userByEmail } from "../../commands/identity/principals.js";
import { idOf, text } from "../../events/names.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import type { Principal } from "../../projections/identity/principals.js";
import { defineOp, type OpContext, stackCallers, stackReaders } from "../../runtime/op.js";
import { seconds, timestamp } from "../../runtime/shapes.js";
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
});

function bytesOf(value: string): SecretBytes {
  return new SecretBytes(Buffer.from(value));
}

async function view({ tenant }: OpContext, row: Principal): Promise<z.infer<typeof user>> {
  if (row.user === undefined) throw new Refused("not_found", `${row.name} is not a user`);
  const sealed = await tenant.values.read(row.user.profile);
  return {
    id: row.name.slice("user:".length),
    principal: row.name,
    ...profile.parse(JSON.parse(sealed.reveal().toString())),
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

  "user/disable": defineOp({
    summary: "Disable a user, who holds nothing meanwhile, or enable them again with `disabled: false`.",
    callers: stackCallers,
    params: z.strictObject({ id: idOf("usr"), disabled: z.boolean().default(true) }),
    result: user,
    run: async ({ id, disabled }, context) =>
      view(context, await context.submit(setDisabled(context.stack, `user:${id}`, disabled))),
  }),
};
