import { randomBytes } from "node:crypto";
import * as z from "zod";
import { ifAuthorized } from "../../commands/authority.js";
import { isDeclined, reply } from "../../commands/decision.js";
import { existingSecret, revokeSecret, type SecretName, setPullPolicy, storeSecrets } from "../../commands/secrets.js";
import { scopeOf, tenantScope } from "../../events/fields.js";
import { appStack, pullPolicy, secretName } from "../../events/names.js";
import { importedSecretsMax } from "../../events/secrets.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { liveSecret, type Secret } from "../../projections/secrets.js";
import { rows, under } from "../../projections/table.js";
import { defineOp, type OpContext, reviewers, signedIn, tenantAdmins } from "../../runtime/op.js";
import { list, listOf, noParams, seconds, timestamp } from "../../runtime/shapes.js";
import { quietlyMaskedBytesMin, sealVersion, secretValue } from "./new-versions.js";

const editors = [...tenantAdmins, ...signedIn];
const byName = z.strictObject({ name: secretName });
const withValue = byName.extend({ value_base64: secretValue });

const secret = z.object({
  name: z.string(),
  scope: z.string(),
  version: z.number(),
  pull: pullPolicy,
  created_at: timestamp,
  rotated_at: timestamp,
  revoked_at: timestamp.optional(),
});
const stored = secret.extend({ warnings: z.array(z.string()) });

function view({ name, scope, version, pull, createdAt, rotatedAt, revokedAt }: Secret): z.infer<typeof secret> {
  const times = { created_at: seconds(createdAt), rotated_at: seconds(rotatedAt), revoked_at: seconds(revokedAt) };
  return { name, scope, version, pull, ...times };
}

/** With `?stack=`, a secret is that app stack's own; without, the tenant's. */
function scoped({ caller: { actor } }: OpContext, name: string): SecretName {
  return { scope: scopeOf(actor.stack && appStack(actor.stack)), name };
}

function fallBackAdvice({ name, scope }: Secret): string {
  const stack = scope.slice("stack:".length);
  const command = `txco secrets revoke ${name} --stack ${stack} --fall-back`;
  return `${stack} does not get the tenant's ${name}, since its own was revoked; to allow that: ${command}`;
}

function warningsAbout({ tenant }: OpContext, { name, scope }: SecretName, bytes: SecretBytes): string[] {
  const before = liveSecret(tenant.ledger.state, name, scope);
  const blocked = rows(tenant.ledger.state.secrets, { prefix: under(name) }).filter((row) => row.blocksFallBack);
  return [
    ...(scope === tenantScope ? blocked.map(fallBackAdvice) : []),
    bytes.reveal().length < quietlyMaskedBytesMin && `${name} is very short, so masking it in output will be noisy`,
    bytes.reveal().includes(0) && `${name} holds a NUL byte, so no program can be given it in a variable`,
    before &&
      tenant.values.matches(bytes, before.value) &&
      `${name} has the same value as before, so nothing was rotated`,
  ].filter((warning) => typeof warning === "string");
}

async function store(
  context: OpContext,
  entries: readonly { name: string; value_base64?: SecretBytes | undefined }[],
  must?: Parameters<typeof storeSecrets>[1],
): Promise<z.infer<typeof stored>[]> {
  const versions = entries.map(({ name, value_base64: given }) => {
    const [which, bytes] = [scoped(context, name), given ?? generated()];
    const { version, sealed } = sealVersion(context.tenant, which, bytes);
    const warnings = warningsAbout(context, which, bytes);
    return { version: { ...version, generated: given === undefined }, sealed, warnings };
  });
  const secrets = await context.submit(
    ifAuthorized(
      { verb: "edit secrets", names: entries.map(({ name }) => name) },
      storeSecrets(
        versions.map(({ version }) => version),
        must,
      ),
    ),
    versions.map(({ sealed }) => sealed),
  );
  return secrets.map((row, index) => ({ ...view(row), warnings: versions[index]?.warnings ?? [] }));
}

async function storeOne(
  context: OpContext,
  { name, value_base64 }: { name: string; value_base64?: SecretBytes | undefined },
  must?: Parameters<typeof storeSecrets>[1],
): Promise<z.infer<typeof stored>> {
  return (await store(context, [{ name, value_base64 }], must))[0] as z.infer<typeof stored>;
}

function generated(): SecretBytes {
  return new SecretBytes(Buffer.from(randomBytes(32).toString("base64url")));
}

export const secretOps = {
  "secret/set": defineOp({
    summary: "Store a secret, or its next version.",
    callers: editors,
    params: withValue,
    result: stored,
    run: (params, context) => storeOne(context, params),
  }),

  "secret/generate": defineOp({
    summary: "Store a new secret with a random value, which nobody is shown.",
    callers: editors,
    params: byName,
    result: stored,
    run: (params, context) => storeOne(context, params, "be new"),
  }),

  "secret/rotate": defineOp({
    summary: "Store the next version of a secret that exists: the given value or, with `generate`, a random one.",
    callers: editors,
    params: byName
      .extend({ value_base64: secretValue.optional(), generate: z.boolean().default(false) })
      .refine(({ value_base64, generate }) => generate === (value_base64 === undefined), {
        error: "give either value_base64 or generate",
      }),
    result: stored,
    run: (params, context) => storeOne(context, params, "exist"),
  }),

  "secret/import": defineOp({
    summary: "Store several secrets, all of them or none.",
    callers: editors,
    bodyBytesMax: 8 * 1024 * 1024,
    params: z.strictObject({
      secrets: z
        .array(withValue)
        .min(1)
        .max(importedSecretsMax)
        .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, { error: "names a secret twice" }),
      only_new: z.boolean().default(false).describe("Store none if one of them exists"),
    }),
    result: listOf(stored),
    run: async ({ secrets, only_new }, context) => list(await store(context, secrets, only_new ? "be new" : undefined)),
  }),

  "secret/policy": defineOp({
    summary: "Say which work may be handed the secret: none, work on a reviewed node, or any.",
    callers: tenantAdmins,
    params: byName.extend({ pull: pullPolicy }),
    result: secret,
    run: async ({ name, pull }, context) => view(await context.submit(setPullPolicy(scoped(context, name), pull))),
  }),

  "secret/revoke": defineOp({
    summary: "Erase the value of every version of a secret. A stack gets the tenant's instead only with `fall_back`.",
    callers: tenantAdmins,
    params: byName.extend({ fall_back: z.boolean().default(false) }),
    result: secret.extend({ warnings: z.array(z.string()) }),
    async run({ name, fall_back }, context) {
      const revoked = await context.submit(revokeSecret(scoped(context, name), fall_back));
      const erased = await context.tenant.values.tryErasing();
      const blocks = revoked.blocksFallBack && liveSecret(context.tenant.ledger.state, name, tenantScope);
      const warnings = [
        !erased && `${name} is revoked, but the store has yet to erase its value; the chassis keeps trying`,
        blocks && fallBackAdvice(revoked),
      ];
      return { ...view(revoked), warnings: warnings.filter((warning) => typeof warning === "string") };
    },
  }),

  "secret/show": defineOp({
    summary: "Show a secret's version and policy. Nothing shows its value.",
    callers: [...reviewers, ...signedIn],
    params: byName,
    result: secret,
    run: ({ name }, context) =>
      context.submit(
        ifAuthorized({ verb: "edit secrets", names: [] }, (state) => {
          const found = existingSecret(state, scoped(context, name));
          return isDeclined(found) ? found : reply(view(found));
        }),
      ),
  }),

  "secret/list": defineOp({
    summary: "List the secrets of the named stack's own scope, or of every scope.",
    callers: [...reviewers, ...signedIn],
    params: noParams,
    result: listOf(secret),
    async run(_params, context) {
      const all = await context.submit(
        ifAuthorized({ verb: "edit secrets", names: [] }, (state) => reply(rows(state.secrets))),
      );
      const only = context.caller.actor.stack && scoped(context, "").scope;
      return list(all.filter(({ scope, revokedAt }) => revokedAt === undefined && scope === (only ?? scope)).map(view));
    },
  }),
};
