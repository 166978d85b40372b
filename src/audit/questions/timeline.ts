import type { PullPolicy } from "../../events/names.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { VersionRow } from "../index/fold-access.js";
import { type ReceiptRow, selectReceipts } from "../index/handovers.js";
import { never } from "../index/schema.js";
import type { Span, TimelineAnswer } from "../views.js";
import { type Bucketed, bucketed, increment } from "./buckets.js";
import { holdingOf, standingDuring } from "./lookups.js";
import { refuseUnknown } from "./subjects.js";
import { Values } from "./values.js";
import { momentOf, standpointOf, type When } from "./when.js";

/** Of versions, of policies, and of one holder's grants. Past it, the answer has the newest and counts the rest. */
const spansMax = 200;

export interface TimelineParams extends Omit<When, "at"> {
  readonly secret: string;
  readonly first_row: number;
  readonly rows: number;
}

interface PolicyRow {
  readonly scope: string;
  readonly pull: PullPolicy;
  readonly began: number;
  readonly ended: number;
}

interface Released {
  /** By scope and version. */
  readonly totals: Map<string, number>;
  readonly byPrincipal: Map<string, number[]>;
}

function released(index: AuditIndex, secret: string, { range, bucketOf, zeros }: Bucketed): Released {
  const rows = index.sql.rows<ReceiptRow>(`${selectReceipts} WHERE name = ? AND kind = 'release'`, secret);
  const receipts = new Map(rows.map((row) => [row.key, { version: `${row.scope} ${row.version}`, ...holdingOf(row) }]));
  const { totals, byPrincipal }: Released = { totals: new Map(), byPrincipal: new Map() };
  index.handovers.scan(range, (position, key) => {
    const receipt = receipts.get(key);
    if (receipt === undefined) return true;
    const counts = byPrincipal.get(receipt.principal) ?? zeros();
    byPrincipal.set(receipt.principal, counts);
    increment(counts, bucketOf(position));
    totals.set(receipt.version, (totals.get(receipt.version) ?? 0) + 1);
    return true;
  });
  return { totals, byPrincipal };
}

/** One secret's versions, pull policies, holders and releases over a period. */
export function timeline(index: AuditIndex, params: TimelineParams, now: number): TimelineAnswer {
  const { secret, first_row } = params;
  const period = bucketed(index, params, now);
  const { range } = period;
  refuseUnknown(index, { secret });
  const spanOf = (began: number, ended: number): Span => ({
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

  const { totals, byPrincipal } = released(index, secret, period);
  const values = new Values(index, period.head);
  const versions = during<VersionRow>("versions", "stored", "retired").map(({ scope, version, stored, retired }) => ({
    ...{ scope, version, releases: totals.get(`${scope} ${version}`) ?? 0 },
    rotate: values.fateOf({ name: secret, scope, version }).toRotate.length > 0,
    ...spanOf(stored, retired),
  }));
  const policies = during<PolicyRow>("policies", "began", "ended").map(({ scope, pull, began, ended }) => ({
    ...{ scope, pull },
    ...spanOf(began, ended),
  }));
  // A grant that the period's first event ended was held when the period began.
  const standing = standingDuring(index, { first: range.first - 1, last: range.last }, { secret });
  const principals = [...new Set([...standing.map(({ principal }) => principal), ...byPrincipal.keys()])].sort();
  const holders = principals.slice(first_row, first_row + params.rows).map((principal) => ({
    principal,
    grants: newest(standing.filter((row) => row.principal === principal)).map(({ put, revoked, reason }) => ({
      ...spanOf(put, revoked),
      reason: reason ?? undefined,
    })),
    releases: byPrincipal.get(principal) ?? period.zeros(),
  }));
  const drawn = { versions, policies, omitted, holder_count: principals.length, holders };
  return { ...standpointOf(period, range.last), buckets: period.buckets, ...drawn };
}
