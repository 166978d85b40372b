import * as z from "zod";
import { resourcesPerGrantMax } from "../../commands/grants/mint-checks.js";
import { scopeOf, stackPath } from "../../events/fields.js";
import { appStack, pullPolicy, secretName, stackName } from "../../events/names.js";
import { type Secret, secretKey } from "../../projections/secrets.js";
import { defineOp, tenantAdmins } from "../../runtime/op.js";
import { stackLimits } from "../../stacks/index.js";
import type { KnownOps } from "../../stacks/op-options.js";
import { quietlyMaskedBytesMin, sealVersion, secretValue } from "../secrets/new-versions.js";
import { applyStacks } from "./apply.js";
import { applied } from "./ops.js";

const outcome = z
  .enum(["stored", "same", "differs", "revoked"])
  .describe("Only `stored` changed anything: a secret that exists, or was revoked, is left as it is");

export const initOps = {
  "stack/init": defineOp({
    summary: "Apply one stack and store those of its own secrets that are new, all of it or none.",
    callers: tenantAdmins,
    bodyBytesMax: 2 * stackLimits.totalBytesMax,
    params: z.strictObject({
      stack: stackName,
      files: z.record(stackPath, z.string()),
      secrets: z
        .array(z.strictObject({ name: secretName, value_base64: secretValue }))
        .max(
          resourcesPerGrantMax,
          `are more than the ${resourcesPerGrantMax} that a run can hold; name those that are no secret with --plain`,
        )
        .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, { error: "names a secret twice" }),
    }),
    result: applied.extend({
      secrets: z.array(z.object({ name: z.string(), outcome, pull: pullPolicy, short: z.boolean() })),
    }),
    async run({ stack, files, secrets }, context, knownOps: KnownOps) {
      const { tenant } = context;
      const scope = scopeOf(appStack(stack));
      const rowOf = (name: string): Secret | undefined => tenant.ledger.state.secrets.get(secretKey({ scope, name }));
      const judged = await context.read(() =>
        secrets.map(({ name, value_base64: bytes }) => {
          const row = rowOf(name);
          // A value that was revoked in an incident may still be in someone's file, and must not come back by this.
          const existing = row?.revokedAt
            ? "revoked"
            : row && tenant.values.matches(bytes, row.value)
              ? "same"
              : "differs";
          return { name, bytes, outcome: row === undefined ? "stored" : existing } as const;
        }),
      );
      const fresh = judged
        .filter((each) => each.outcome === "stored")
        .map(({ name, bytes }) => sealVersion(tenant, { scope, name }, bytes));
      const done = await applyStacks(context, { stacks: { [stack]: files }, prune: false, secrets: fresh }, knownOps);
      const reported = judged.map(({ bytes, ...each }) => ({
        ...each,
        pull: rowOf(each.name)?.pull ?? "none",
        short: bytes.reveal().length < quietlyMaskedBytesMin,
      }));
      return { ...done, secrets: reported };
    },
  }),
};
