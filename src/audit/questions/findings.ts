import type { Finding, FindingsAnswer } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { MarkKind } from "../index/fold-runs.js";
import { secretLabel } from "../story/line.js";
import type { Found } from "./found.js";
import { notRotated, notRotatedByVersion } from "./not-rotated.js";
import { unused } from "./unused.js";
import { type Period, periodOf, standpointOf, type When } from "./when.js";

export const unusedDaysDefault = 30;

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
    `a rule allowed ${name} though checks failed (${detail}), under ${grants} run ${grants === 1 ? "grant" : "grants"}`,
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
    return { kind, position, principal, name: name || undefined, grant, message: markMessages[kind](mark) };
  });
}

function pullAny({ sql }: AuditIndex, { head }: Period): Found[] {
  const text = "SELECT name, scope, began FROM policies WHERE pull = 'any' AND began <= :head AND ended > :head";
  return sql.rows<{ name: string; scope: string; began: number }>(text, { head }).map((secret) => ({
    kind: "pull_any",
    position: secret.began,
    name: secret.name,
    message: `${secretLabel(secret)} may be pulled by unreviewed nodes`,
  }));
}

/** What a reviewer should look at, most urgent kind first. `from` leaves out earlier incidents, and no lasting state. */
export function findings(index: AuditIndex, params: FindingsParams, now = index.stamps.latest): FindingsAnswer {
  // A cursor holds how many were told, and the head and time of the first page.
  const [skip = 0, pinned, asked = now] = params.cursor?.split("-").map(Number) ?? [];
  const unpinned = periodOf(index, params, asked);
  const head = Math.min(pinned ?? unpinned.head, unpinned.head);
  const period = { ...unpinned, head, range: { first: unpinned.range.first, last: head } };
  const finders: Record<Finding["kind"], () => Found[]> = {
    not_rotated: () => (params.rotationByVersion ? notRotatedByVersion : notRotated)(index, period),
    token_after_end: () => marked(index, period, "token_after_end"),
    rule_override: () => marked(index, period, "rule_override"),
    over_budget: () => marked(index, period, "over_budget"),
    reviewed_child: () => marked(index, period, "reviewed_child"),
    pull_any: () => pullAny(index, period),
    unused_grant: () => unused(index, period, params.unused_days ?? unusedDaysDefault),
  };
  const all = (params.kind === undefined ? Object.values(finders) : [finders[params.kind]]).flatMap((find) =>
    find().sort((a, b) => a.position - b.position),
  );
  const end = skip + (params.limit ?? all.length);
  const items = all.slice(skip, end).map((found) => ({ ...found, at: index.stamps.textOf(found.position) }));
  const next = end < all.length ? `${end}-${head}-${asked}` : undefined;
  return { ...standpointOf(period, head), count: items.length, total: all.length, items, next };
}
