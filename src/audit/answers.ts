import * as z from "zod";
import { actor } from "../events/fields.js";
import { nodeClass, resourceKind } from "../events/names.js";
import { leaseStates } from "../projections/leases.js";
import { approvalNeeded, approvalRecord } from "./approval-record.js";

const name = z.string();
const whole = z.number();
const time = z.string().meta({ format: "date-time" });

/** Where in history an answer stands. */
export const standpoint = z.object({
  position: whole.describe("The last event that the answer takes in; -1 for a time before the ledger began"),
  clock_went_backwards: z.boolean().describe("Stamps are out of order here, so times do not follow positions"),
});
export type Standpoint = z.infer<typeof standpoint>;

const next = z.string().optional().describe("There is more: ask again with this as `cursor`");

function listing<Item extends z.ZodType>(
  item: Item,
): z.ZodObject<typeof standpoint.shape & { count: z.ZodNumber; items: z.ZodArray<Item> }> {
  return standpoint.extend({ count: whole, items: z.array(item) });
}

const claims = z.array(z.object({ name, value: z.string() }));

const origin = z.object({
  person: name.nullable().describe("Who minted the run grant or its ancestor, or else who had a hand in it"),
  issuer: name.optional().describe("Where that person or workload signed in"),
  claims: claims.optional().describe("A workload's"),
  entry: name.optional().describe("The entry of the applied files that admitted the mint"),
});
export type Origin = z.infer<typeof origin>;

const onePerson = name.nullable().describe("The person who was asked about, or else the only one in `people`");

const origins = z.object({
  person: onePerson,
  workloads: z
    .array(z.object({ credential: name, issuer: name, claims }))
    .describe("The newest 100 of `credentials` that are workloads'"),
  entries: z.array(name).describe("The entries of the applied files that admitted the mints"),
});
export type Origins = z.infer<typeof origins>;

const takenAlong = z.object({ grant: name, principal: name, run: name, cause: name, through: name });
export type TakenAlong = z.infer<typeof takenAlong>;

const traced = z.looseObject({
  position: whole,
  at: time,
  type: name,
  rid: name,
  actor,
  data: z.record(z.string(), z.unknown()),
  story: z.string(),
  ...origin.shape,
  person: name.optional().describe("Who acted, or else whose run grant, credential or record it is"),
  ended: z.array(takenAlong).optional().describe("The run grants that the event ended without naming them"),
});
export const traceAnswer = listing(traced).extend({ next });

const hands = z.object({
  people: z.array(name).describe("The people whose credentials those are"),
  credentials: z.array(name).describe("Those that minted a grant, fetched the token, or dispatched a rule that did"),
  rules: z.array(name).describe("Those that minted, opened or used it, each as STACK/FILE"),
  callers: z.array(name).describe("The principals whose capability calls ran those rules"),
});
export type Hands = z.infer<typeof hands>;

const release = z.object({
  position: whole,
  at: time,
  kind: z
    .enum(["release", "rule_use", "feed_use", "capability_call", "use", "echo", "lease", "manager_use"])
    .describe("A `use` is a request through the network. An `echo` is an answer to one that held the secret"),
  secret: name.nullable(),
  scope: name.nullable(),
  version: whole.nullable(),
  capability: name.optional(),
  source: name.optional().describe("Of a lease, or for whose lease a manager was used"),
  lease: name.optional(),
  lease_name: name.optional().describe("What its source calls it, such as a role's name"),
  principal: name.nullable(),
  run: name.nullable(),
  grant: name.nullable(),
  sandbox: name.nullable(),
  node_class: nodeClass.nullable(),
  chain: z.array(name).describe("The grants above `grant`, from the root down"),
  stack: name.optional(),
  overrode: z.array(name).optional().describe("The checks that failed, though a rule allowed it"),
  rule: name.optional(),
  feed: name
    .optional()
    .describe("Its use is recorded once, and is listed in each period until the version is replaced"),
  target: name.optional(),
  origin: name.optional(),
  method: name.optional(),
  approvals: z.array(approvalRecord).optional().describe("The approval of its run grant, and its own"),
  allowed_by: name.optional().describe("The entry of `allow` that a use matched"),
  ...origin.shape,
  ...hands.shape,
});
export type Release = z.infer<typeof release>;
export const releasesAnswer = listing(release).extend({ next });
export type ReleasesAnswer = z.infer<typeof releasesAnswer>;

const liveGrant = z.object({
  grant: name,
  principal: name,
  run: name,
  node_class: nodeClass,
  expires_at: time,
  exhausted: z.boolean(),
  stack: name,
  ...origin.shape,
});
export type LiveGrant = z.infer<typeof liveGrant>;

const occurrences = z.object({
  count: whole,
  first_position: whole,
  first_at: time,
  last_position: whole,
  last_at: time,
});
export type Occurrences = z.infer<typeof occurrences>;

export const pastLease = z.object({
  id: name,
  name: name.describe("What its source calls the credential, such as a role's name"),
  state: z.enum(leaseStates),
  note: name.describe("What that state means for whoever has it"),
  stack: name,
  source: name,
  kind: name,
  access: name,
  server: name.optional(),
  manager: z.object({ name, scope: name, version: whole }).optional().describe("The secret that it was made with"),
  recallable: z.boolean().describe("If not, it works until it expires, whatever becomes of its run grant"),
  principal: name,
  run: name,
  grant: name.describe("The last of its run grant's renewals"),
  person: origin.shape.person,
  position: whole.describe("Where it was requested"),
  requested_at: time,
  handed_over_at: time.optional(),
  expires_at: time.optional().describe("The credential's own expiry"),
  ended: z.object({ position: whole, at: time, cause: name }).optional().describe("From here on it was to be revoked"),
  revoked: z
    .object({ position: whole, at: time, how: z.enum(["destroyed", "expired", "never_handed_over"]) })
    .optional(),
});
export type PastLease = z.infer<typeof pastLease>;

const rotate = z
  .boolean()
  .describe("A current version, of any name or scope, has its value; or a lease is not confirmed as revoked");

const handedOver = occurrences.extend({
  versions: z.array(z.object({ scope: name, version: whole, rotate })),
  without_standing: whole.describe("How many of them a rule allowed when the standing check failed"),
  ...hands.shape,
  ...origins.shape,
});
export type HandedOver = z.infer<typeof handedOver>;

const useVerb = z.literal("use").optional().describe("It may be used through the network, and not handed over");

const holder = z.object({
  principal: name,
  kind: resourceKind,
  name,
  verb: useVerb,
  since: time.nullable().describe("When the standing grant was given; null if there was none"),
  standing_grant: z
    .object({ id: name, position: whole, stack: name, granted_by: actor, reason: z.string().optional() })
    .nullable(),
  disabled: z.boolean(),
  approval: approvalNeeded.optional(),
  person: onePerson,
  people: z
    .array(name)
    .describe("Those who could get it by acting as the principal, could open it, or had been handed it"),
  live_run_grant_count: whole,
  live_run_grants: z.array(liveGrant),
  unrevoked_leases: whole.optional().describe("For a source: its leases that were not confirmed as revoked then"),
  handed: handedOver.nullable().describe("Under the verb `use`, these are the origins' echoes"),
  used: handedOver.optional().describe("Its requests through the network"),
  caused: handedOver.optional().describe("What went to a rule or to other work because of its capability calls"),
});
export type Holder = z.infer<typeof holder>;

const actorKind = z.enum(["person", "group", "workload", "runner", "stack", "rule", "operator", "admin"]);
export const principalActor = z.object({
  principal: name,
  kind: actorKind,
  name: name.describe("Who it is, in words"),
  people: z.array(name).describe("The enabled people whom it stood for then"),
  credentials: z.array(name).describe("The live credentials that it stood for. Only an admin is told the admins'"),
  entry: name.optional().describe("Where the applied files said so"),
  role: z.literal("operator").optional().describe("The entry makes it an operator, who may act as any principal"),
  idp_group: name.optional().describe("Anyone whom `issuer` puts in this group is a member too"),
  issuer: name.optional(),
  claims: z.record(name, z.array(z.string()).readonly()).optional().describe("The values that a workload must have"),
  sandboxes: z.array(name).readonly().optional().describe("All that it may name. Absent if it may name any"),
  needs_approval: z.array(name).optional().describe("Those of its sandboxes that need an approval"),
  until: time.optional(),
});
export type PrincipalActor = z.infer<typeof principalActor>;

export const holdersAnswer = listing(holder).extend({
  at: time,
  actors: z.array(principalActor).describe("Who could mint, for each principal, a run grant that names what is listed"),
  others: z.array(holder).describe("Those with no standing grant then, who could open it or had been handed it"),
  rule_uses: z.array(z.object({ rule: name, name, handed: handedOver })).describe("Rules that used it themselves"),
  feed_uses: z
    .array(z.object({ feed: name, name, target: name, in_use: z.boolean(), handed: handedOver }))
    .describe("Feeds that used it, each for a destination. It is in use until that version is replaced"),
  manager_uses: z
    .array(z.object({ name, target: name, handed: handedOver }))
    .describe("The servers at which the chassis used it to make and destroy leases"),
});
export type HoldersAnswer = z.infer<typeof holdersAnswer>;

const secretVersion = z.object({
  secret: name.describe("Or `lease:SOURCE`, with the version 0, for the leases of a source"),
  scope: name,
  version: whole,
});
const received = secretVersion.extend({
  rotate,
  principals: z.array(name),
  feeds: z.array(name).optional().describe("The feeds that used it in the period, having begun to then or earlier"),
  ...hands.shape,
  ...origins.shape,
  ...occurrences.shape,
});
export type Received = z.infer<typeof received>;
const approvalWithNames = approvalRecord.extend({
  names: z.array(name).describe("The secrets and capabilities that it let through"),
});
export const exposureAnswer = listing(received).extend({
  stored: z
    .array(secretVersion.extend({ rotate, position: whole, at: time }))
    .describe("The versions that the person or credential set in the period, and so may know"),
  issued: z
    .array(z.object({ credential: name, role: name, label: z.string().optional(), at: time, live: z.boolean() }))
    .describe("The credentials that the person made for others, and may have kept. Ask about each of them too"),
  used: z
    .array(received.omit({ rotate: true }).extend({ origins: z.array(name) }))
    .describe("What the chassis added to its requests through the network. That alone calls for no rotation"),
  leases: z
    .array(pastLease)
    .describe("The leases that existed in the period: up to 1,000, the unrevoked first, and then the newest"),
  lease_count: whole,
  managers: z
    .array(secretVersion.extend({ servers: z.array(name), ...occurrences.shape }))
    .describe("What the chassis itself used to make and destroy leases. It is never handed over"),
  approvals: z.array(approvalWithNames).optional().describe("The approvals behind what it received, used or called"),
  approved: z
    .array(approvalWithNames.extend({ position: whole, at: time }))
    .optional()
    .describe(
      "What the person or credential voted for in the period. `names` went to the requester's work, not to them",
    ),
  called: z.array(occurrences.extend({ capability: name })),
  reachable: z
    .array(
      z.object({
        principal: name,
        kind: resourceKind,
        name,
        verb: useVerb,
        through: z.enum(["run_grant", "standing_grant"]),
        approval: approvalNeeded.optional(),
      }),
    )
    .describe("What could have been received or used in the period, and was not"),
  live_run_grant_count: whole,
  live_run_grants: z.array(liveGrant),
  rotate: z
    .array(secretVersion)
    .describe(
      "The current versions whose values were received or stored, and the sources with a lease that may still work",
    ),
  warnings: z.array(
    secretVersion.extend({
      kind: z.enum([
        "received_replacement",
        "same_value",
        "not_comparable",
        "unattributed",
        "other_credentials",
        "lease_not_revoked",
        "lease_not_recallable",
        "leases_lost",
      ]),
      message: name,
    }),
  ),
});
export type ExposureAnswer = z.infer<typeof exposureAnswer>;

export const findingKind = z.enum([
  "witness_disagreed",
  "not_rotated",
  "lease_not_revoked",
  "break_glass",
  "token_after_end",
  "feed_stuck",
  "rule_override",
  "over_budget",
  "reviewed_child",
  "disabled_person_named",
  "pull_any",
  "access_run_out",
  "unused_grant",
  "unused_access",
]);
const finding = z.object({
  id: name.describe("The same for as long as nothing new happens to it"),
  kind: findingKind,
  position: whole,
  at: time,
  principal: name.optional(),
  name: name.optional().describe("The secret, source, capability or feed"),
  grant: name.optional(),
  person: name.optional(),
  entry: name.optional().describe("Where the applied files say it"),
  message: z.string(),
});
export type Finding = z.infer<typeof finding>;
const acceptedFinding = finding.extend({
  acceptance: z.object({ position: whole, at: time, by: actor, reason: z.string(), until: time }),
});
export type AcceptedFinding = z.infer<typeof acceptedFinding>;
export const findingsAnswer = listing(finding).extend({
  total: whole.describe("Those that are not accepted, on all pages"),
  accepted: z.array(acceptedFinding).describe("Those that someone has accepted. Pages have them after all the others"),
  accepted_total: whole,
  next,
});
export type FindingsAnswer = z.infer<typeof findingsAnswer>;

export const identifyAnswer = listing(
  secretVersion.extend({
    status: z.enum(["current", "rotated", "revoked"]),
    stored_at: time,
    retired_at: time.optional(),
    lease: pastLease.optional(),
    found: z
      .enum(["value", "name"])
      .optional()
      .describe("Whether the text has the lease's secret part, or only names it"),
  }),
).extend({ not_searched: z.array(name).describe("What may be in the text and still not be found") });
export type IdentifyAnswer = z.infer<typeof identifyAnswer>;
