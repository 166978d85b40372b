import * as z from "zod";
import { hasRole } from "../../commands/identity/identities.js";
import { Refused } from "../../ledger/errors.js";
import { defineOp, reviewers } from "../../runtime/op.js";
import { inSlices } from "../../runtime/pace.js";
import { noParams } from "../../runtime/shapes.js";
import { whileWanted } from "../../runtime/while-wanted.js";
import { stackLimits } from "../../stacks/index.js";
import { hashingStacks } from "../../stacks/manifest.js";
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
    async run(_params, context, { walks, stopping }: AuditNeeds) {
      await recordQuery(context, "replay");
      const report = await whileWanted(context, stopping, (signal) => walks.replay(context.tenant.ledger, signal));
      return context.read(() => report);
    },
  }),

  "audit/backtest": defineOp({
    summary: "List the past decisions that edited rules, or the loss of a standing grant, would have flipped.",
    callers: reviewers,
    bodyBytesMax: 2 * stackLimits.totalBytesMax,
    params: backtestChange.extend({ from: time.optional(), to: time.optional() }),
    result: backtestReport,
    async run({ from, to, ...change }, context, { audit, walks, stopping }: AuditNeeds) {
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
        rules: await inSlices(hashingStacks(change.stacks)),
        evidence: lendsEvidence,
        without: change.without.join(","),
      });
      const job = { change, period, lendsEvidence };
      const report = await whileWanted(context, stopping, (signal) => walks.backtest(tenant.ledger, job, signal));
      return context.read(() => report);
    },
  }),
};
