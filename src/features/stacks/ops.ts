import * as z from "zod";
import { stackFiles } from "../../commands/stacks/catalogue.js";
import { stackName } from "../../events/names.js";
import { Refused } from "../../ledger/errors.js";
import { deploymentOf, type StackVersion } from "../../projections/stacks.js";
import type { State } from "../../projections/state.js";
import { keyOf, required, rows, under } from "../../projections/table.js";
import { defineOp, reviewers, tenantAdmins } from "../../runtime/op.js";
import { list, listOf, noParams, positiveWhole, seconds, timestamp } from "../../runtime/shapes.js";
import { stackLimits } from "../../stacks/index.js";
import type { KnownOps } from "../../stacks/op-options.js";
import { applyStacks } from "./apply.js";
import { application } from "./plan/op.js";

export const applied = z.object({
  stacks: z.array(z.object({ name: z.string(), version: z.number(), manifest: z.string(), changed: z.boolean() })),
  removed: z.array(z.string()),
  warnings: z.array(z.string()),
  access: z.array(z.string()).describe("Each change of access, as a sentence"),
});

const stackVersion = z.object({
  name: z.string(),
  version: z.number(),
  active: z.boolean(),
  manifest: z.string(),
  applied_at: timestamp,
  applied_by: z.string(),
  by_operator: z
    .literal(true)
    .optional()
    .describe("Its commands run only isolated, and it dials only what --allow-egress allows"),
});

function view(
  state: State,
  { name, version, manifest, appliedAt, appliedBy, byOperator }: StackVersion,
): z.infer<typeof stackVersion> {
  const active = deploymentOf(state).stacks.some((stack) => stack.name === name && stack.version === version);
  return {
    name,
    version,
    active,
    manifest,
    applied_at: seconds(appliedAt),
    applied_by: appliedBy.id ?? appliedBy.kind,
    by_operator: byOperator,
  };
}

const overwriteDrift = z.boolean().default(false).describe("Undo revokes and tighter policies that were made by hand");

export const stackOps = {
  "stack/apply": defineOp({
    summary: "Put these stacks into effect, all or none. With `prune`, stacks that are not named are removed.",
    callers: tenantAdmins,
    // JSON escapes can double a file's size.
    bodyBytesMax: 2 * stackLimits.totalBytesMax,
    params: application.extend({
      overwrite_drift: overwriteDrift,
      plan: z.string().length(64).optional().describe("The digest of a plan"),
    }),
    result: applied,
    run: (params, context, knownOps: KnownOps) => applyStacks(context, params, knownOps),
  }),

  "stack/rollback": defineOp({
    summary: "Apply an earlier version's files as a stack's next version. By default, the one before the latest.",
    callers: tenantAdmins,
    params: z.strictObject({ name: stackName, version: positiveWhole.optional(), overwrite_drift: overwriteDrift }),
    result: applied,
    async run({ name, version, overwrite_drift }, context, knownOps: KnownOps) {
      const earlier = await context.tenant.ledger.read((state) => {
        const [, previous] = rows(state.stackVersions, { prefix: under(name), reverse: true, limit: 2 });
        const wanted = version === undefined ? previous : state.stackVersions.get(keyOf(name, version));
        return wanted && { stacks: { [name]: stackFiles(state, wanted.manifest) }, byOperator: wanted.byOperator };
      });
      if (earlier === undefined) {
        throw new Refused("not_found", `${name} has no such earlier version; see: txco stack versions ${name}`);
      }
      return applyStacks(context, { ...earlier, prune: false, overwrite_drift }, knownOps);
    },
  }),

  "stack/list": defineOp({
    summary: "List the stacks in effect.",
    callers: reviewers,
    params: noParams,
    result: listOf(stackVersion),
    run: (_params, { tenant }) =>
      tenant.ledger.read((state) =>
        list(
          deploymentOf(state).stacks.map(({ name, version }) =>
            view(state, required(state.stackVersions, keyOf(name, version))),
          ),
        ),
      ),
  }),

  "stack/versions": defineOp({
    summary: "List a stack's versions, newest first.",
    callers: reviewers,
    params: z.strictObject({ name: stackName }),
    result: listOf(stackVersion),
    async run({ name }, { tenant }) {
      const versions = await tenant.ledger.read((state) =>
        rows(state.stackVersions, { prefix: under(name), reverse: true }).map((row) => view(state, row)),
      );
      if (versions.length === 0) throw new Refused("not_found", `no stack ${name} was applied; see: txco stack list`);
      return list(versions);
    },
  }),
};
