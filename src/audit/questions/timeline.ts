import type { LedgerEvent } from "../../events/index.js";
import type { PullPolicy } from "../../events/names.js";
import type { Holder, PrincipalActor } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { VersionRow } from "../index/fold-access.js";
import { leaseReference } from "../index/fold-leases.js";
import { never } from "../index/schema.js";
import type { PositionRange } from "../index/segments.js";
import type { IndexedLedger } from "../indexed-ledger.js";
import type { Span, TimelineAnswer } from "../views.js";
import { bucketed, increment } from "./buckets.js";
import { holders } from "./holders.js";
import { standingDuring } from "./lookups.js";
import { recipientsOf } from "./recipients.js";
import { refuseUnknown } from "./subjects.js";
import { Values } from "./values.js";
import { momentOf, standpointOf, type When } from "./when.js";

/** Of versions, policies and rules, and of one holder's grants. Past it, the answer has the newest and counts the rest. */
const spansMax = 200;
const namedRecipientsMax = 20;
const narrowestBucketMs = 1000;

export interface TimelineParams extends Omit<When, "at"> {
  /** One of these two. A source has no versions or policies. */
  readonly secret?: string | undefined;
  readonly lease?: string | undefined;
  readonly first_row: number;
  readonly rows: number;
}

interface SpanRow {
  readonly began: number;
  readonly ended: number;
}

interface PolicyRow extends SpanRow {
  readonly scope: string;
  readonly pull: PullPolicy;
}

/** What `audit holders` says at the end of the period: a row for each principal and verb. */
function holdersAtEnd(
  index: AuditIndex,
  { secret, lease, to }: TimelineParams,
  last: number,
  now: number,
): { atEnd: Holder[]; actors: PrincipalActor[] } {
  if (last < 0) return { atEnd: [], actors: [] };
  const { items, others, actors } = holders(index, { secret, lease, at: to && `@${last}` }, now);
  return { atEnd: [...items, ...others], actors };
}

function disablings({ sql }: AuditIndex, principal: string, range: PositionRange): SpanRow[] {
  const text = `SELECT disabled AS began, enabled AS ended FROM disablings
                WHERE principal = :principal AND disabled <= :last AND enabled >= :first ORDER BY disabled`;
  return sql.rows(text, { principal, ...range });
}

async function addRevokeReasons(
  index: AuditIndex,
  ledger: IndexedLedger,
  grants: TimelineAnswer["holders"][number]["grants"],
): Promise<void> {
  const positions = [...new Set(grants.flatMap(({ ended }) => ended?.position ?? []))].sort((a, b) => a - b);
  for await (const body of ledger.bodies(index, positions)) {
    const { position, data }: LedgerEvent<"StandingGrantRevoked"> = JSON.parse(body);
    for (const grant of grants) if (grant.ended?.position === position) grant.revoke_reason = data.reason;
  }
}

/** One secret's or source's versions, pull policies, holders and hand-overs over a period. */
export async function timeline(
  index: AuditIndex,
  params: TimelineParams,
  now: number,
  ledger: IndexedLedger,
): Promise<TimelineAnswer> {
  const { secret, lease, first_row } = params;
  const period = bucketed(index, params, now, narrowestBucketMs);
  const { range } = period;
  refuseUnknown(index, { secret, lease });
  const spanOf = ({ began, ended }: SpanRow): Span => ({
    began: momentOf(index, began),
    ended: ended === never ? undefined : momentOf(index, ended),
  });
  let omitted = 0;
  const newest = <Row>(rows: readonly Row[]): Row[] => {
    omitted += Math.max(0, rows.length - spansMax);
    return rows.slice(-spansMax);
  };
  const during = <Row>(table: string, began: string, ended: string): Row[] => {
    const text = `SELECT * FROM ${table} WHERE name = :secret AND ${began} <= :last AND ${ended} >= :first ORDER BY ${began}`;
    return newest(index.sql.rows<Row>(text, { secret, ...range }));
  };

  const recipients = recipientsOf(index, secret ?? leaseReference(lease ?? ""), period);
  const values = new Values(index, period.head);
  const versions = during<VersionRow>("versions", "stored", "retired").map((row) => {
    const { scope, version, cause } = row;
    const { releases, rule_uses, by } = recipients.ofVersion(row);
    return {
      ...{ scope, version, ...spanOf({ began: row.stored, ended: row.retired }), cause: cause ?? undefined },
      rotate: values.fateOf(row).toRotate.length > 0,
      ...{ releases, rule_uses, recipient_count: by.length, recipients: by.slice(0, namedRecipientsMax) },
    };
  });
  const policies = during<PolicyRow>("policies", "began", "ended").map((row) => ({
    ...{ scope: row.scope, pull: row.pull },
    ...spanOf(row),
  }));
  const rules = newest(recipients.names("rule")).map((rule) => ({ rule, ticks: recipients.ticks("rule", rule) }));
  const feeds = newest(recipients.names("feed")).map((feed) => ({ feed, ticks: recipients.ticks("feed", feed) }));
  const servers = newest(recipients.names("server")).map((server) => ({
    server,
    ticks: recipients.ticks("server", server),
  }));

  // A grant that the period's first event ended was held when the period began.
  const standing = standingDuring(index, { first: range.first - 1, last: range.last }, { secret, lease });
  const { atEnd, actors } = holdersAtEnd(index, params, range.last, now);
  const involved = atEnd.filter(
    ({ live_run_grant_count: live, caused, used }) =>
      live > 0 || [caused, used].some((each) => each !== undefined && each.last_position >= range.first),
  );
  const held = [...standing, ...involved].map(({ principal }) => principal);
  const principals = [...new Set([...held, ...recipients.names("principal")])].sort();
  const page = principals.slice(first_row, first_row + params.rows).map((principal) => {
    const grants = newest(standing.filter((row) => row.principal === principal)).map(
      ({ put, revoked, verb, reason }) => ({
        ...spanOf({ began: put, ended: revoked }),
        verb: verb ?? undefined,
        reason: reason ?? undefined,
      }),
    );
    const ticks = recipients.ticks("principal", principal);
    const releases = period.zeros();
    for (const { first, count } of ticks) increment(releases, period.bucketOf(first.position), count);
    const own = atEnd.filter((holder) => holder.principal === principal);
    const total = (countOf: (holder: Holder) => number | undefined): number =>
      own.reduce((sum, holder) => sum + (countOf(holder) ?? 0), 0);
    const live = total((holder) => holder.live_run_grant_count);
    const disabled = disablings(index, principal, range);
    const state = {
      standing: own.some(({ since }) => since !== null),
      disabled: disabled.some(({ ended }) => ended > range.last),
      live,
    };
    return {
      principal,
      ...state,
      caused: total(({ caused }) => caused?.count),
      used: total(({ used }) => used?.count),
      people: [...new Set(own.flatMap(({ handed }) => handed?.people ?? []))],
      grants,
      disablings: newest(disabled).map(spanOf),
      releases,
      ticks,
    };
  });
  await addRevokeReasons(
    index,
    ledger,
    page.flatMap(({ grants }) => grants),
  );
  const drawn = { versions, policies, rules, feeds, servers, omitted, holder_count: principals.length, holders: page };
  const shown = actors.filter(({ principal }) => page.some((holder) => holder.principal === principal));
  return { ...standpointOf(period, range.last), buckets: period.buckets, ...drawn, actors: shown };
}
