import { z } from "zod";
import { hasRole } from "../../commands/identity/identities.js";
import { Refused } from "../../ledger/errors.js";
import { defineOp, reviewers } from "../../runtime/op.js";
import { noParams } from "../../runtime/shapes.js";
import { formatProblem, lintStacks, stackLimits } from "../../stacks/index.js";
import { stacksHash } from "../../stacks/manifest.js";
import { backtestChange, backtestReport, replayReport } from "../replay/shapes.js";
import type { AuditNeeds } from "./needs.js";
import { recordQuery } from "./record-query.js";

const time = z.string().max(64);

export const replayOps = {
  "audit/replay": defineOp({
    summary: "Decide every mint and request again, from the first event, and compare with the record.",
    callers: reviewers,
    params: noParams,
    result: replayReport,
    async run(_params, context, { walks }: AuditNeeds) {
      await recordQuery(context, "replay");
      const report = replayReport.parse(await walks.run(context.tenant.ledger));
      return context.read(() => report);
    },
  }),

  "audit/backtest": defineOp({
    summary: "List the past decisions that edited rules, or the loss of a standing grant, would have flipped.",
    callers: reviewers,
    bodyBytesMax: 2 * stackLimits.totalBytesMax,
    params: backtestChange.extend({ from: time.optional(), to: time.optional() }),
    result: backtestReport,
    async run({ from, to, ...change }, context, { audit, walks, knownOps }: AuditNeeds) {
      const error = lintStacks(change.stacks, knownOps).find(({ severity }) => severity === "error");
      if (error !== undefined) throw new Refused("invalid_arg", `stacks: ${formatProblem(error)}`);
      const unknown = await context.read((state) =>
        change.without.find((id) => state.standingGrants.get(id) === undefined),
      );
      if (unknown !== undefined) {
        throw new Refused("not_found", `no standing grant ${unknown} in this tenant; see: txco grant list`);
      }
      const { tenant, caller } = context;
      const period =
        (from ?? to) === undefined ? undefined : await audit.ask(tenant.ledger, "range", { from, to }, tenant.clock());
      // Rules can test evidence a bit at a time, so only someone who may read any secret anyway is lent it.
      const lendsEvidence = caller.actor.kind === "admin" || hasRole(tenant.ledger.state, caller.actor, "operator");
      await recordQuery(context, "backtest", {
        from,
        to,
        prune: change.prune,
        stacks: Object.keys(change.stacks).length,
        rules: stacksHash(change.stacks),
        evidence: lendsEvidence,
        without: change.without.join(","),
      });
      const report = backtestReport.parse(await walks.run(tenant.ledger, { change, period, lendsEvidence }));
      return context.read(() => report);
    },
  }),
};
