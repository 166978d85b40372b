import * as z from "zod";
import { idOf, personHandle, secretName, stackName } from "./names.js";

export const count = z.int().min(0);
export const ordinal = z.int().min(1);

/** A moment in UTC, with milliseconds, as `Date.toISOString` writes it. */
export const instant = z.string().length(24);

/** The version of the rules of decision that produced an event, so that replay knows which apply. */
export const semantics = ordinal;

/** Names one generation of a ledger's keys. */
export const keySetId = z.string().regex(/^k[0-9]{1,9}$/);

/** A keyed fingerprint, which says nothing of its value to someone who lacks the key. */
export const fingerprint = z.strictObject({ keys: keySetId, mac: z.string().length(43) });
export type Fingerprint = z.infer<typeof fingerprint>;

/** Refers to a value that is stored encrypted beside the ledger, where it can be erased. */
export const sealedRef = z.strictObject({ id: idOf("sld"), ...fingerprint.shape });
export type SealedRef = z.infer<typeof sealedRef>;

export const tenantScope = "tenant";

/** Whose secret it is: `tenant`, or `stack:NAME`. */
export const secretScope = z
  .string()
  .max(134)
  .regex(/^(tenant|stack:\S+)$/);

export function scopeOf(stack: string | undefined): string {
  return stack === undefined ? tenantScope : `stack:${stack}`;
}

export const secretVersion = z.strictObject({ scope: secretScope, name: secretName, version: ordinal });

export const role = z.enum(["admin", "auditor", "stack", "runner", "operator", "person", "workload"]);
export type Role = z.infer<typeof role>;

/** A file's path inside its stack. */
export const stackPath = z.string().max(1024);

/**
 * Who caused an event: a credential (by its role), a seat, a rule, the work that holds a run grant, or a node by itself.
 * `id` names the credential, seat, run grant or node, `stack` the stack that it acted as, and `person` whose
 * credential it is. `judging` is the run grant and the token whose request a `_grant` rule was deciding.
 */
export const actor = z.strictObject({
  kind: z.enum([...role.options, "seat", "rule", "run", "node"]),
  id: z.string().max(64).optional(),
  stack: stackName.optional(),
  rule: stackPath.optional(),
  person: personHandle.optional(),
  judging: z.strictObject({ grant: idOf("rgr"), token_id: idOf("rtk").optional() }).optional(),
});
export type Actor = z.infer<typeof actor>;

const roles: ReadonlySet<string> = new Set(role.options);

/** The id of the credential that the actor is, if it is one. */
export function credentialOf({ kind, id }: Actor): string | undefined {
  return roles.has(kind) ? id : undefined;
}

/** On a change of access that is too large for one commit: it does nothing until a `StacksActivated` names this id. */
export const staged = idOf("stg").optional();

/** Declares an event's data, with what it means for the reference page. */
export function event<Shape extends z.ZodRawShape>(meaning: string, shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape).describe(meaning);
}
