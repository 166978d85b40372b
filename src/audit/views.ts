import { z } from "zod";
import { nodeClass, pullPolicy, resourceKind } from "../events/names.js";
import { standpoint } from "./answers.js";

const name = z.string();
const whole = z.number();
const time = z.string().meta({ format: "date-time" });
const moment = z.object({ position: whole, at: time });
export type Moment = z.infer<typeof moment>;

const buckets = z.object({ from: time.describe("When the first bucket begins"), seconds: whole, count: whole });
export type Buckets = z.infer<typeof buckets>;

export const activityAnswer = standpoint.extend({
  buckets,
  releases: z.array(whole),
  calls: z.array(whole),
  refusals: z.array(whole).describe("Openings, calls and mints; repeats inside a refusal window are left out"),
});
export type ActivityAnswer = z.infer<typeof activityAnswer>;

const cell = z.object({
  standing: z.boolean(),
  live: whole.describe("How many live run grants name it"),
  handed: z.boolean().describe("Whether it had been handed over by then"),
});
export type Cell = z.infer<typeof cell>;

export const holdingsAnswer = standpoint.extend({
  at: time,
  history: z.object({ from: time, to: time }),
  previous_change: whole.optional().describe("The nearest position at which a standing grant was put or revoked"),
  next_change: whole.optional(),
  row_count: whole,
  column_count: whole,
  columns: z.array(z.object({ kind: resourceKind, name })).describe("What these rows' principals have ever held"),
  rows: z.array(z.object({ principal: name, disabled: z.boolean(), cells: z.array(cell.nullable()) })),
});
export type HoldingsAnswer = z.infer<typeof holdingsAnswer>;

const span = z.object({ began: moment, ended: moment.optional() });
export type Span = z.infer<typeof span>;

export const timelineAnswer = standpoint.extend({
  buckets,
  versions: z.array(
    span.extend({
      scope: name,
      version: whole,
      releases: whole,
      rotate: z.boolean().describe("A current version has its value"),
    }),
  ),
  policies: z.array(span.extend({ scope: name, pull: pullPolicy })),
  omitted: whole.describe("Earlier versions, policies and grants of the period that are left out"),
  holder_count: whole,
  holders: z.array(
    z.object({
      principal: name,
      grants: z.array(span.extend({ reason: z.string().optional() })),
      releases: z.array(whole).describe("In each bucket"),
    }),
  ),
});
export type TimelineAnswer = z.infer<typeof timelineAnswer>;

const run = z.object({
  grant: name,
  parent: name.optional(),
  principal: name,
  run: name,
  generation: whole,
  node_class: nodeClass,
  allow: z.array(name),
  budget: whole,
  used: whole.describe("Calls charged to this grant itself"),
  carved: whole.describe("The budgets of its children"),
  children: whole,
  minted: moment,
  expires_at: time,
  end: moment.extend({ cause: name, through: name.optional(), story: z.string().optional() }).optional(),
});
export type Run = z.infer<typeof run>;

const runList = z.object({ now: time, count: whole, items: z.array(run) });

export const runsAnswer = runList.extend({
  live_count: whole.describe("In the whole tenant"),
  next: whole.optional().describe("There is more: ask again with this as `before`"),
});
export type RunsAnswer = z.infer<typeof runsAnswer>;

export const treeAnswer = runList;
export type TreeAnswer = z.infer<typeof treeAnswer>;
