import { z } from "zod";
import { LedgerFault, Refused } from "../../ledger/errors.js";
import type { Chassis } from "../../runtime/chassis.js";
import { defineOp, type OpContext, reviewers } from "../../runtime/op.js";
import { noParams } from "../../runtime/shapes.js";
import { knownOps } from "../../server/rule-ops.js";
import { formatProblem, lintStacks, stackLimits } from "../../stacks/index.js";
import { fromThread } from "../../system/thread.js";
import { walkHeap } from "../heaps.js";
import { backtestChange, backtestReport, replayReport } from "../replay/shapes.js";
import type { Job, News } from "../replay/store-thread.js";
import { stopFor } from "../stop.js";
import { recordQuery } from "./record-query.js";
import { auditOf } from "./service.js";

/** Each takes two threads, and reads the whole ledger. */
const walksPerNodeMax = 2;
const walks = new WeakMap<Chassis, number>();

async function inThread({ chassis, tenant }: OpContext, backtest?: Job["backtest"]): Promise<News["report"]> {
  const count = (change: number): unknown => walks.set(chassis, (walks.get(chassis) ?? 0) + change);
  if (walks.get(chassis) === walksPerNodeMax) {
    throw new Refused("unavailable", `this node is running ${walksPerNodeMax} replays or backtests; try again later`);
  }
  const { storeUrl, master } = chassis.storage;
  const job: Job = { storeUrl, master, tenant: tenant.name, head: tenant.ledger.head, backtest };
  count(1);
  try {
    let last: News = {};
    for await (last of fromThread<News>("audit/replay/store-thread.js", job, chassis.stopping, walkHeap));
    if (last.fault !== undefined)
      throw stopFor(tenant.ledger, new LedgerFault(last.fault.position, last.fault.problem));
    if (last.outage !== undefined) throw new Refused("store", `the store is unavailable: ${last.outage}`);
    return last.report;
  } catch (error) {
    throw chassis.stopping.aborted ? new Refused("unavailable", "this node is shutting down") : error;
  } finally {
    count(-1);
  }
}

const time = z.string().max(64);

export const replayOps = {
  "audit/replay": defineOp({
    summary: "Decide every mint and request again, from the first event, and compare with the record.",
    callers: reviewers,
    params: noParams,
    result: replayReport,
    async run(_params, context) {
      await recordQuery(context, "replay");
      return replayReport.parse(await inThread(context));
    },
  }),

  "audit/backtest": defineOp({
    summary: "List the past decisions that edited rules, or the loss of a standing grant, would have flipped.",
    callers: reviewers,
    bodyBytesMax: 2 * stackLimits.totalBytesMax,
    params: backtestChange.extend({ from: time.optional(), to: time.optional() }),
    result: backtestReport,
    async run({ from, to, ...change }, context) {
      const error = lintStacks(change.stacks, knownOps).find(({ severity }) => severity === "error");
      if (error !== undefined) throw new Refused("invalid_arg", `stacks: ${formatProblem(error)}`);
      const unknown = await context.tenant.ledger.read((state) =>
        change.without.find((id) => state.standingGrants.get(id) === undefined),
      );
      if (unknown !== undefined) {
        throw new Refused("not_found", `no standing grant ${unknown} in this tenant; see: txco grant list`);
      }
      const { chassis, tenant } = context;
      const period =
        (from ?? to) === undefined
          ? undefined
          : await auditOf(chassis).ask(tenant.ledger, "range", { from, to }, chassis.clock());
      await recordQuery(context, "backtest", {
        from,
        to,
        prune: change.prune,
        stacks: Object.keys(change.stacks).length,
        without: change.without.join(","),
      });
      return backtestReport.parse(await inThread(context, { change, period }));
    },
  }),
};
