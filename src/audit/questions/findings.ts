import { hash } from "node:crypto";
import { isoTime } from "../../commands/decision.js";
import { counted } from "../../wording/counts.js";
import type { AcceptedFinding, Finding, FindingsAnswer } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { MarkKind } from "../index/fold-runs.js";
import { secretLabel } from "../story/line.js";
import { brokenGlass } from "./approvals.js";
import { witnessDisagreements } from "./disagreements.js";
import { stuckFeeds } from "./feeds.js";
import type { Found } from "./found.js";
import { leasesNotRevoked } from "./lease-findings.js";
import { notRotated, notRotatedByVersion } from "./not-rotated.js";
import { disabledButNamed, runOut, unusedAccess } from "./stale-access.js";
import { unused } from "./unused.js";
import { type Period, periodOf, standpointOf, type When } from "./when.js";

export const unusedDaysDefault = 30;
const idDigits = 16;

type Acceptance = AcceptedFinding["acceptance"];

export interface FindingsParams extends Omit<When, "to"> {
  readonly unused_days?: number | undefined;
  readonly kind?: Finding["kind"] | undefined;
  /** With no limit, one answer holds them all. */
  readonly limit?: number | undefined;
  readonly cursor?: string | undefined;
  /** Only to recompute a report of the first format. */
  readonly rotationByVersion?: boolean;
}

interface Mark {
  readonly grant: string;
  readonly run: string;
  readonly budget: number;
  readonly principal: string;
  readonly name: string;
  readonly detail: string;
  readonly position: number;
  readonly grants: number;
}

const markMessages: Record<MarkKind, (mark: Mark) => string> = {
  token_after_end: ({ run, detail }) =>
    `a token of the run ${run} was presented after ${detail === "credential_ended" ? "the credential that obtained it had ended" : `its grant ended (${detail})`}`,
  rule_override: ({ name, detail, grants }) =>
    `a rule allowed ${name} though checks failed (${detail}), under ${counted(grants, "run grant")}`,
  over_budget: ({ run, budget }) => `the run ${run} spent more than its budget of ${budget}`,
  reviewed_child: ({ run, detail }) => `the run ${run} is reviewed, though its parent ${detail} is not`,
};

function marked({ sql }: AuditIndex, { range }: Period, kind: MarkKind): Found[] {
  // A rule that overrides does so on every run, so those are told once for each principal.
  const each = kind === "rule_override" ? "principal" : "marks.grant";
  const text = `SELECT id AS grant, run, budget, principal, name, detail, min(position) AS position, count(*) AS grants
                FROM marks JOIN grants ON grants.key = marks.grant JOIN profiles ON profiles.key = grants.profile
                WHERE kind = :kind AND position BETWEEN :first AND :last GROUP BY ${each}, name, detail`;
  return sql.rows<Mark>(text, { kind, ...range }).map((mark) => {
    const { position, principal, name, grant } = mark;
    const key = [kind === "rule_override" ? principal : grant, name, mark.detail].join(" ");
    return { kind, position, principal, name: name || undefined, grant, key, message: markMessages[kind](mark) };
  });
}

function pullAny({ sql }: AuditIndex, { head }: Period): Found[] {
  const text = "SELECT name, scope, began FROM policies WHERE pull = 'any' AND began <= :head AND ended > :head";
  return sql.rows<{ name: string; scope: string; began: number }>(text, { head }).map((secret) => ({
    kind: "pull_any",
    position: secret.began,
    name: secret.name,
    key: `${secret.began} ${secretLabel(secret)}`,
    message: `${secretLabel(secret)} may be pulled by unreviewed nodes`,
  }));
}

function idOf({
  kind,
  position,
  principal,
  name,
  grant,
  key = [position, principal, name, grant].join(" "),
}: Found): string {
  return `fnd_${hash("sha256", `${kind} ${key}`).slice(0, idDigits)}`;
}

/** By finding. The last one for a finding counts, so a later one can shorten it. */
function acceptancesAt({ sql, stamps }: AuditIndex, { head, moment }: Period): Map<string, Acceptance> {
  const text = `SELECT finding, max(position) AS position, until, reason, actor FROM acceptances WHERE position <= ?
                GROUP BY finding HAVING until >= ?`;
  const rows = sql.rows<{ finding: string; position: number; until: number; reason: string; actor: string }>(
    text,
    head,
    moment,
  );
  return new Map(
    rows.map(({ finding, position, until, reason, actor }) => [
      finding,
      { position, at: stamps.textOf(position), by: JSON.parse(actor), reason, until: isoTime(until) },
    ]),
  );
}

/** What a reviewer should look at, most urgent kind first. `from` leaves out earlier incidents, and no lasting state. */
export function findings(index: AuditIndex, params: FindingsParams, now = index.stamps.latest): FindingsAnswer {
  // A cursor holds how many were told, and the head and time of the first page.
  const [skip = 0, pinned, asked = now] = params.cursor?.split("-").map(Number) ?? [];
  const unpinned = periodOf(index, params, asked);
  const head = Math.min(pinned ?? unpinned.head, unpinned.head);
  const period = { ...unpinned, head, range: { first: unpinned.range.first, last: head } };
  const unusedDays = params.unused_days ?? unusedDaysDefault;
  const finders: Record<Finding["kind"], () => Found[]> = {
    witness_disagreed: () => witnessDisagreements(index, period),
    not_rotated: () => (params.rotationByVersion ? notRotatedByVersion : notRotated)(index, period),
    lease_not_revoked: () => leasesNotRevoked(index, period),
    break_glass: () => brokenGlass(index, period.range),
    token_after_end: () => marked(index, period, "token_after_end"),
    feed_stuck: () => stuckFeeds(index, head),
    rule_override: () => marked(index, period, "rule_override"),
    over_budget: () => marked(index, period, "over_budget"),
    reviewed_child: () => marked(index, period, "reviewed_child"),
    disabled_person_named: () => disabledButNamed(index, period),
    pull_any: () => pullAny(index, period),
    access_run_out: () => runOut(index, period),
    unused_grant: () => unused(index, period, unusedDays),
    unused_access: () => unusedAccess(index, period, unusedDays),
  };
  const all = (params.kind === undefined ? Object.values(finders) : [finders[params.kind]]).flatMap((find) =>
    find().sort((a, b) => a.position - b.position),
  );
  const acceptances = acceptancesAt(index, period);
  const isAccepted = (found: Found): boolean => acceptances.size > 0 && acceptances.has(idOf(found));
  const [open, accepted] = [all.filter((found) => !isAccepted(found)), all.filter(isAccepted)];
  const told = (found: Found): Finding => {
    const { key: _key, ...rest } = found;
    return { id: idOf(found), ...rest, at: index.stamps.textOf(found.position) };
  };
  const end = skip + (params.limit ?? all.length);
  const items = open.slice(skip, end).map(told);
  return {
    ...standpointOf(period, head),
    ...{ count: items.length, total: open.length, items, accepted_total: accepted.length },
    accepted: accepted
      .slice(Math.max(0, skip - open.length), Math.max(0, end - open.length))
      .map((found) => ({ ...told(found), acceptance: acceptances.get(idOf(found)) as Acceptance })),
    next: end < all.length ? `${end}-${head}-${asked}` : undefined,
  };
}
