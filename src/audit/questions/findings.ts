import type { Finding, FindingsAnswer } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { MarkKind } from "../index/fold-runs.js";
import { nobody, type ReceiptRow, type Tally } from "../index/handovers.js";
import { secretLabel } from "../story/line.js";
import { disabledSince, holdingKey, holdingOf, standingDuring, versionRow } from "./lookups.js";
import { type Period, periodOf, standpointOf, type When } from "./when.js";

export const unusedDaysDefault = 30;
const dayMs = 86_400_000;

export interface FindingsParams extends Omit<When, "to"> {
  readonly unused_days?: number | undefined;
  readonly kind?: Finding["kind"] | undefined;
  /** With no limit, one answer holds them all. */
  readonly limit?: number | undefined;
  readonly cursor?: string | undefined;
}

type Found = Omit<Finding, "at">;
type Handed = ReceiptRow & Tally;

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
  token_after_end: ({ run, detail }) => `a token of the run ${run} was presented after its grant ended (${detail})`,
  rule_override: ({ name, detail, grants }) =>
    `a rule allowed ${name} though checks failed (${detail}), under ${grants} run ${grants === 1 ? "grant" : "grants"}`,
  over_budget: ({ run, budget }) => `the run ${run} spent more than its budget of ${budget}`,
  reviewed_child: ({ run, detail }) => `the run ${run} is reviewed, though its parent ${detail} is not`,
};

function marked({ sql }: AuditIndex, { stretch }: Period, kind: MarkKind): Found[] {
  // A rule that overrides does so on every run, so those are told once for each principal.
  const each = kind === "rule_override" ? "principal" : "marks.grant";
  const text = `SELECT id AS grant, run, budget, principal, name, detail, min(position) AS position, count(*) AS grants
                FROM marks JOIN grants ON grants.key = marks.grant JOIN profiles ON profiles.key = grants.profile
                WHERE kind = :kind AND position BETWEEN :first AND :last GROUP BY ${each}, name, detail`;
  return sql.rows<Mark>(text, { kind, ...stretch }).map((mark) => {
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

function unused(index: AuditIndex, { head, moment }: Period, handed: readonly Handed[], days: number): Found[] {
  const lastUse = new Map<string, number>();
  for (const each of handed) {
    const key = holdingKey(holdingOf(index, each));
    lastUse.set(key, Math.max(each.last, lastUse.get(key) ?? 0));
  }
  return standingDuring(index, { first: head, last: head }, {}).flatMap((grant): Found[] => {
    const { put, principal, name, id } = grant;
    const last = Math.max(put, lastUse.get(holdingKey(grant)) ?? 0);
    const idleDays = Math.floor(Math.max(0, moment - index.stamps.timeOf(last)) / dayMs);
    if (idleDays < days) return [];
    const message = `${name} has not been used in the ${idleDays} days since ${last === put ? "it was granted" : "its last use"}`;
    return [{ kind: "unused_grant", position: put, principal, name, grant: id, message }];
  });
}

/** How a principal lost the secret, if it has. */
function lossOf(index: AuditIndex, head: number, receipt: ReceiptRow): { position: number; how: string } | undefined {
  const { principal, name } = holdingOf(index, receipt);
  const disabled = disabledSince(index, principal, head);
  if (disabled !== undefined) return { position: disabled, how: "was disabled" };
  const text = `SELECT max(revoked) FROM standing INDEXED BY standing_by_principal
                WHERE principal = ? AND kind = 'secret' AND name = ? AND put <= ?`;
  const revoked = index.sql.value<number>(text, principal, name, head);
  return revoked !== undefined && revoked <= head ? { position: revoked, how: "lost its standing grant" } : undefined;
}

function notRotated(index: AuditIndex, { head }: Period, handed: readonly Handed[]): Found[] {
  const found = new Map<string, Found>();
  const report = (receipt: ReceiptRow, position: number, how: string, grant?: string): void => {
    const { stored, retired } = versionRow(index, receipt);
    const { principal, name } = holdingOf(index, receipt);
    if (stored > position || retired <= head || found.has(`${stored} ${principal}`)) return;
    const message = `${secretLabel(receipt)} is still current, though ${principal} was handed it and ${how}`;
    found.set(`${stored} ${principal}`, { kind: "not_rotated", position, principal, name, grant, message });
  };
  for (const receipt of handed.filter(({ kind }) => kind === "release")) {
    const loss = lossOf(index, head, receipt);
    if (loss !== undefined) report(receipt, loss.position, loss.how);
  }

  const text = "SELECT key, id, ended FROM grants WHERE cause = 'revoked' AND ended <= ?";
  const rows = index.sql.rows<{ key: number; id: string; ended: number }>(text, head);
  const revoked = new Map(rows.map((row) => [row.key, row]));
  const seen = new Set<number>();
  index.handovers.scan({ first: 0, last: revoked.size === 0 ? -1 : head }, (_position, key, grantKey) => {
    const grant = revoked.get(grantKey);
    if (grant === undefined || seen.has(key)) return true;
    seen.add(key);
    const receipt = index.handovers.receipt(key);
    if (receipt.kind === "release") report(receipt, grant.ended, "its run grant was revoked", grant.id);
    return true;
  });
  return [...found.values()];
}

/** What a reviewer should look at, most urgent kind first. `from` leaves out earlier incidents, and no lasting state. */
export function findings(index: AuditIndex, params: FindingsParams, now = index.stamps.latest): FindingsAnswer {
  // A cursor holds how many were told, and the head and time of the first page.
  const [skip = 0, pinned, asked = now] = params.cursor?.split("-").map(Number) ?? [];
  const unpinned = periodOf(index, params, asked);
  const head = Math.min(pinned ?? unpinned.head, unpinned.head);
  const period = { ...unpinned, head, stretch: { first: unpinned.stretch.first, last: head } };
  let tallied: Handed[] | undefined;
  const handed = (): Handed[] => {
    tallied ??= index.handovers.tally({ first: 0, last: head }, (_receipt, grant) => grant !== nobody);
    return tallied;
  };
  const finders: Record<Finding["kind"], () => Found[]> = {
    not_rotated: () => notRotated(index, period, handed()),
    token_after_end: () => marked(index, period, "token_after_end"),
    rule_override: () => marked(index, period, "rule_override"),
    over_budget: () => marked(index, period, "over_budget"),
    reviewed_child: () => marked(index, period, "reviewed_child"),
    pull_any: () => pullAny(index, period),
    unused_grant: () => unused(index, period, handed(), params.unused_days ?? unusedDaysDefault),
  };
  const all = (params.kind === undefined ? Object.values(finders) : [finders[params.kind]]).flatMap((find) =>
    find().sort((a, b) => a.position - b.position),
  );
  const end = skip + (params.limit ?? all.length);
  const items = all.slice(skip, end).map((found) => ({ ...found, at: index.stamps.textOf(found.position) }));
  const next = end < all.length ? `${end}-${head}-${asked}` : undefined;
  return { ...standpointOf(period, head), count: items.length, items, next };
}
