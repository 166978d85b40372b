import * as z from "zod";
import type { ReleaseKind } from "../../../commands/access/release-kind.js";
import { stackPath } from "../../../events/fields.js";
import { stackName } from "../../../events/names.js";
import type { Ledger } from "../../../ledger/ledger.js";
import { defineOp, reviewers } from "../../../runtime/op.js";
import { whileWanted } from "../../../runtime/while-wanted.js";
import { stackLimits } from "../../../stacks/index.js";
import type { KnownOps } from "../../../stacks/op-options.js";
import { dayMs } from "../../../system/time.js";
import { type Application, draftApplication } from "../draft.js";
import { limitsLiftedByAdmin } from "../operator-limits.js";
import { editsGrantRules, reviewDraft } from "./review.js";
import { plannedChange } from "./shapes.js";
import { judgeReleases, type RefusedReleases, refusedReleases } from "./would-refuse.js";

const plannedDays = 30;

/** What a plan asks of the ledger's history. */
export interface PlanHistory {
  /** `claims` are the only ones by which workloads need to be told apart. */
  releasesSince(ledger: Ledger, from: number, claims: readonly string[]): Promise<ReleaseKind[]>;
  /** Tries edited `_grant` rules on those releases, with no evidence. */
  refusedByRules(
    ledger: Ledger,
    from: number,
    change: Application,
    signal: AbortSignal,
  ): Promise<{ refused: RefusedReleases[]; unknown: number }>;
}

interface PlanNeeds {
  readonly knownOps: KnownOps;
  readonly history: PlanHistory;
  readonly stopping: AbortSignal;
}

export const application = z.strictObject({
  stacks: z.record(stackName, z.record(stackPath, z.string())),
  prune: z.boolean().default(false),
});

export const planOps = {
  "stack/plan": defineOp({
    summary:
      "Say who would gain and lose what if these stacks were applied, and which past releases that would refuse.",
    callers: reviewers,
    bodyBytesMax: 2 * stackLimits.totalBytesMax,
    params: application,
    result: z.object({
      changes: z.array(plannedChange),
      would_refuse: z
        .number()
        .describe(`How many releases of the last ${plannedDays} days the change would have refused`),
      unknown: z.number().describe("How many it could not judge"),
      days: z.number(),
      refused: z.array(refusedReleases),
      warnings: z.array(z.string()),
      notes: z.array(z.string()).describe("The access files that differ. Their effects, if any, are in `changes`"),
      digest: z.string().describe("Give it to stack/apply as `plan`"),
    }),
    run: (asked, context, { knownOps, history, stopping }: PlanNeeds) =>
      whileWanted(context, stopping, async (signal) => {
        const { ledger, clock } = context.tenant;
        const now = clock();
        const draft = await draftApplication(context, asked, knownOps, signal);
        const { before, after, changes, warnings, notes, digest } = await reviewDraft(ledger.state, draft, now, signal);

        const from = now - plannedDays * dayMs;
        const workloads = [before, after].flatMap(({ catalogue }) =>
          catalogue.access.mentions.flatMap(({ who }) => who.workload ?? []),
        );
        const claims = [...new Set(workloads.flatMap((workload) => Object.keys(workload.claims)))];
        const kinds = changes.length === 0 ? [] : await history.releasesSince(ledger, from, claims);
        const byAccess = await judgeReleases(kinds, before, after, signal);

        const editsRules = kinds.length > 0 && editsGrantRules(changes);
        const byRules = editsRules
          ? await history.refusedByRules(ledger, from, asked, signal)
          : { refused: [], unknown: 0 };
        const refused = [...byAccess.refused, ...beyond(byRules.refused, byAccess.refused, kinds)].sort(
          (a, b) => b.count - a.count,
        );
        const would_refuse = refused.reduce((sum, { count }) => sum + count, 0);
        return context.read(() => ({
          changes,
          would_refuse,
          unknown: byAccess.unknown + byRules.unknown,
          days: plannedDays,
          refused,
          warnings: context.caller.actor.kind === "admin" ? [...warnings, ...limitsLiftedByAdmin(draft)] : warnings,
          notes,
          digest,
        }));
      }),
  }),
};

/** A release that both the rules and the access files would refuse is one release, so none is counted past the total. */
function beyond(
  byRules: readonly RefusedReleases[],
  byAccess: readonly RefusedReleases[],
  kinds: readonly ReleaseKind[],
): RefusedReleases[] {
  const left = new Map<string, number>();
  const add = ({ principal, secret }: Pick<ReleaseKind, "principal" | "secret">, count: number): number => {
    const key = `${principal} ${secret}`;
    return left.set(key, (left.get(key) ?? 0) + count).get(key) ?? 0;
  };
  for (const kind of kinds) add(kind, kind.count);
  for (const each of byAccess) add(each, -each.count);
  return byRules.flatMap((each) => {
    const count = Math.min(each.count, add(each, 0));
    add(each, -count);
    return count > 0 ? { ...each, count } : [];
  });
}
