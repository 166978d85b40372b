import * as z from "zod";
import { reply } from "../../commands/decision.js";
import { createPassword, listPasswords, revokePassword, usablePassword } from "../../commands/identity/passwords.js";
import { passwordScope } from "../../events/identity/credentials.js";
import { idOf, principalName, text } from "../../events/names.js";
import { generateBearer, parseBearer } from "../../keys/bearer.js";
import type { Password } from "../../projections/identity/principals.js";
import { defineOp, stackCallers, stackReaders } from "../../runtime/op.js";
import { list, listOf, oneOrMore, seconds, timestamp } from "../../runtime/shapes.js";
import { newId } from "../../system/ids.js";

const credential = z.object({
  id: z.string(),
  short_id: z.string(),
  principal: z.string(),
  kind: z.literal("app_password"),
  scopes: z.array(z.string()),
  label: z.string(),
  created_by: z.string(),
  created_at: timestamp,
  revoked_at: timestamp.optional(),
});

function view({
  id,
  principal,
  scopes,
  label = "",
  stack,
  createdAt,
  revokedAt,
}: Password): z.infer<typeof credential> {
  const made = { created_by: stack, created_at: seconds(createdAt), revoked_at: seconds(revokedAt) };
  return { id, short_id: id.slice(-8), principal, kind: "app_password", scopes: [...scopes], label, ...made };
}

export const passwordOps = {
  "credential/create": defineOp({
    summary: "Give a principal an app password, which is shown once. It makes a principal that is not a user.",
    callers: stackCallers,
    params: z.strictObject({
      principal: principalName,
      scopes: oneOrMore(passwordScope, 32),
      label: text(128).optional(),
    }),
    result: credential.extend({ password: z.string() }),
    async run(params, context) {
      const id = newId("crd");
      const password = generateBearer("password", id);
      const data = { password_id: id, ...params, fingerprint: context.tenant.values.fingerprint(password) };
      const created = await context.submit(createPassword(context.stack, data));
      return { ...view(created), password: password.reveal().toString() };
    },
  }),

  "credential/list": defineOp({
    summary: "List a principal's live app passwords, without the passwords.",
    callers: stackReaders,
    params: z.strictObject({ principal: principalName }),
    result: listOf(credential).extend({ principal: z.string() }),
    run: async ({ principal }, context) => ({
      principal,
      ...list((await context.submit(listPasswords(context.readingStack, principal))).map(view)),
    }),
  }),

  "credential/revoke": defineOp({
    summary: "Revoke an app password. Give `principal` to pin whose it must be.",
    callers: stackCallers,
    params: z.strictObject({ id: idOf("crd"), principal: principalName.optional() }),
    result: credential.extend({ revoked: z.boolean() }),
    async run({ id, principal }, context) {
      const { password, revoked } = await context.submit(revokePassword(context.stack, id, principal));
      return { ...view(password), revoked };
    },
  }),

  "credential/verify": defineOp({
    summary: "Say whose app password this is, if it is live and covers the scope.",
    callers: stackCallers,
    params: z.strictObject({ password: z.string().max(1024), scope: passwordScope.optional() }),
    result: z.object({ ok: z.boolean(), principal: z.string().optional() }),
    async run({ password, scope }, context) {
      const bearer = parseBearer(password);
      const row = bearer && (await context.submit((state) => reply(usablePassword(state, bearer.id, scope))));
      if (!bearer || !row || !context.tenant.values.matches(bearer.secret, row.fingerprint)) return { ok: false };
      return { ok: true, principal: row.principal };
    },
  }),
};
