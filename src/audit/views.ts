import * as z from "zod";
import { nodeClass, pullPolicy, resourceKind } from "../events/names.js";
import { pastLease, principalActor, standpoint } from "./answers.js";

const name = z.string();
const whole = z.number();
const time = z.string().meta({ format: "date-time" });
const moment = z.object({ position: whole, at: time });
export type Moment = z.infer<typeof moment>;

const buckets = z.object({ from: time.describe("When the first bucket begins"), seconds: whole, count: whole });
export type Buckets = z.infer<typeof buckets>;

export const activityAnswer = standpoint.extend({
  buckets,
  period: z.object({ from: time, to: time }).describe("What is counted: the first and last buckets reach past it"),
  releases: z.array(whole).describe("One for each secret version or lease that an opening handed over"),
  openings: z.array(whole),
  calls: z.array(whole),
  rule_uses: z.array(whole),
  network_uses: z.array(whole).describe("Requests through the network"),
  echoes: z.array(whole).describe("Answers to those that held the secret"),
  refusals: z.array(whole).describe("The events that record a refusal; one that sums up repeats counts once"),
});
export type ActivityAnswer = z.infer<typeof activityAnswer>;

const cell = z.object({
  standing: z.boolean(),
  live: whole.describe("How many live run grants name it"),
  handed: z.boolean().describe("Whether it had been handed over by then"),
  leases: whole.optional().describe("How many of its leases were not confirmed as revoked then"),
  network: z.literal(true).optional().describe("Its standing grant is only for use through the network"),
  used: z.literal(true).optional().describe("It had been used through the network by then"),
  caused: z.literal(true).optional().describe("Its capability calls had sent it to a rule or to other work"),
});
export type Cell = z.infer<typeof cell>;

export const holdingsAnswer = standpoint.extend({
  at: time,
  history: z.object({ from: time, to: time }),
  previous_change: whole
    .optional()
    .describe("The nearest put or revoke of a standing grant, or disable or enable, that fits the search"),
  next_change: whole.optional(),
  row_count: whole,
  column_count: whole,
  columns: z
    .array(z.object({ kind: resourceKind, name }))
    .describe("What these rows' principals have ever held, and beside the first rows, what rules have used"),
  used_by_rules: z
    .array(z.boolean())
    .describe("For each column, whether a rule, a feed or a source had used it by then"),
  rows: z.array(
    z.object({
      principal: name,
      disabled: z.boolean(),
      cells: z.array(cell.nullable()),
      actors: z.array(principalActor).describe("Who could act as it then, as `audit/holders` has them"),
    }),
  ),
});
export type HoldingsAnswer = z.infer<typeof holdingsAnswer>;

const span = z.object({ began: moment, ended: moment.optional() });
export type Span = z.infer<typeof span>;

const tick = z
  .object({ scope: name, version: whole, count: whole, first: moment })
  .describe("The hand-overs of one version in one bucket");
export type Tick = z.infer<typeof tick>;

const recipient = z.object({ kind: z.enum(["principal", "rule", "feed", "server"]), name, count: whole });
export type Recipient = z.infer<typeof recipient>;

export const timelineAnswer = standpoint.extend({
  buckets,
  versions: z.array(
    span.extend({
      scope: name,
      version: whole,
      cause: z.enum(["rotated", "revoked"]).optional().describe("What ended it"),
      releases: whole,
      rule_uses: whole,
      rotate: z.boolean().describe("A current version has its value"),
      recipient_count: whole,
      recipients: z.array(recipient).describe("The first 20 by name"),
    }),
  ),
  policies: z.array(span.extend({ scope: name, pull: pullPolicy })),
  rules: z.array(z.object({ rule: name, ticks: z.array(tick) })).describe("The rules that used it themselves"),
  feeds: z
    .array(z.object({ feed: name, ticks: z.array(tick) }))
    .describe("A use goes on until its version is replaced"),
  servers: z
    .array(z.object({ server: name, ticks: z.array(tick) }))
    .describe("Where the chassis used it as the manager of leases"),
  omitted: whole.describe("Earlier versions, policies, rules, grants and disablings of the period that are left out"),
  actors: z.array(principalActor).describe("Who could get it as one of these holders, at the period's end"),
  holder_count: whole,
  holders: z.array(
    z.object({
      principal: name,
      standing: z.boolean().describe("Like `disabled` and `live`, as `audit/holders` has it at the period's end"),
      disabled: z.boolean(),
      live: whole.describe("How many live run grants name it"),
      caused: whole.describe("How often, by then, its capability calls had sent it to a rule or to other work"),
      used: whole.describe("How often, by then, it had used it through the network"),
      grants: z.array(
        span.extend({
          verb: z.literal("use").optional(),
          reason: z.string().optional(),
          revoke_reason: z.string().optional(),
        }),
      ),
      people: z.array(name).describe("Those who had been handed it as this principal, by the period's end"),
      disablings: z.array(span),
      releases: z.array(whole).describe("In each bucket"),
      ticks: z.array(tick),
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
  isolated: z.literal(true).optional().describe("As its launcher claimed"),
  allow: z.array(name),
  budget: whole,
  used: whole.describe("Calls charged to this grant itself"),
  carved: whole.describe("The budgets of its children"),
  children: whole,
  minted: moment,
  expires_at: time,
  end: moment.extend({ cause: name, through: name.optional(), story: z.string().optional() }).optional(),
  leases: z.array(pastLease).optional().describe("In a tree: the newest lease of each source that it held"),
});
export type Run = z.infer<typeof run>;

const runList = z.object({ now: time, count: whole, items: z.array(run) });

export const runsAnswer = runList.extend({
  live_count: whole.describe("In the whole tenant"),
  next: whole.optional().describe("There is more: ask again with this as `before`"),
  previous: whole.optional().describe("The `before` of the page of newer ones, unless that is the first page"),
});
export type RunsAnswer = z.infer<typeof runsAnswer>;

export const treeAnswer = runList;
export type TreeAnswer = z.infer<typeof treeAnswer>;

const usage = z.object({
  releases: whole.describe("The secret versions and leases that were handed over, in all of history"),
  last_release_at: time.optional().describe("The last of those, or of the uses through the network"),
});
export type Usage = z.infer<typeof usage>;

const person = usage.extend({
  handle: name,
  name: name.optional(),
  disabled: z.boolean(),
  added: moment,
  last_sign_in_at: time.optional().describe("Or when they were last issued a credential"),
  live_credentials: whole,
  groups: z.array(name).describe("Those that list them, or that a live sign-in claimed"),
  roles: z.array(name),
  edits: z.array(name).describe("The stacks whose secrets they may set"),
  may_run: z.array(principalActor.pick({ principal: true, sandboxes: true, until: true, entry: true })),
  current: z
    .array(name)
    .describe(
      "The secrets that still have a value which they received or set, and as `lease:SOURCE` their unrevoked leases",
    ),
});
export type PersonAccess = z.infer<typeof person>;

const workload = principalActor
  .pick({ name: true, issuer: true, claims: true, entry: true, sandboxes: true, until: true })
  .extend({
    principal: name.optional().describe("Whom it may act as"),
    role: name.optional().describe("Or else `auditor`, `operator` or `editor`"),
    ...usage.shape,
  });
export type WorkloadAccess = z.infer<typeof workload>;

export const peopleAnswer = standpoint.extend({
  at: time,
  total: whole,
  items: z.array(person),
  groups: z.array(principalActor.pick({ name: true, people: true, issuer: true, idp_group: true })),
  workloads: z.array(workload).describe("One for each entry that names a workload and has not run out"),
});
export type PeopleAnswer = z.infer<typeof peopleAnswer>;
