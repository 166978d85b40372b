import type { EventData } from "../../events/index.js";
import { owningStack } from "../../events/names.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { GrantRow } from "../index/grants.js";
import { term } from "../index/postings.js";
import type { IndexedLedger } from "../indexed-ledger.js";

type Sought =
  { readonly subject: string } | { readonly grant: string } | { readonly stack: string; readonly run: string };
export type LookBack = Sought & { readonly before: number };

function positionOf({ sql }: AuditIndex, sought: LookBack): number | undefined {
  if ("subject" in sought) {
    return sql.value(
      "SELECT position FROM changes WHERE subject = :subject AND effective < :before ORDER BY effective DESC LIMIT 1",
      sought,
    );
  }
  if ("grant" in sought) return sql.value("SELECT minted FROM grants WHERE id = :grant AND minted < :before", sought);
  const text = `SELECT minted FROM grants INDEXED BY grants_by_run JOIN profiles ON profiles.key = profile
                WHERE run = :run AND minted < :before AND instr((json ->> 'stack') || '/', :owner) = 1
                ORDER BY grants.key DESC LIMIT 1`;
  return sql.value(text, { ...sought, owner: `${owningStack(sought.stack)}/` });
}

async function bodyAt(index: AuditIndex, ledger: IndexedLedger, position?: number): Promise<string | undefined> {
  for await (const body of ledger.bodies(index, position === undefined ? [] : [position])) return body;
  return undefined;
}

/** The last change to a subject, a grant's mint, or a run's last mint. It runs in the index's thread. */
export function lookBack(
  index: AuditIndex,
  sought: LookBack,
  _now: number,
  ledger: IndexedLedger,
): Promise<string | undefined> {
  return bodyAt(index, ledger, positionOf(index, sought));
}

/** A charge holds the grant's new total, so only the children that were carved after the last one are added up. */
export async function spending(
  index: AuditIndex,
  { grant, before }: { readonly grant: string; readonly before: number },
  _now: number,
  ledger: IndexedLedger,
): Promise<{ spent: number; last: string | undefined }> {
  const { key, minted } = index.sql.row("SELECT * FROM grants WHERE id = ?", grant) as GrantRow;
  const [charged] = index.postings.matching([term("charged", grant)], { first: minted, last: before - 1 }, true);
  const charge = await bodyAt(index, ledger, charged);
  const total = charge === undefined ? 0 : (JSON.parse(charge).data as EventData<"BudgetCharged">).spent;
  const text =
    "SELECT total(budget) AS carved, max(minted) AS last FROM grants WHERE parent = ? AND minted BETWEEN ? AND ?";
  const children = index.sql.row<{ carved: number; last: number | null }>(text, key, charged ?? minted, before - 1);
  const last = children?.last ? await bodyAt(index, ledger, children.last) : charge;
  return { spent: total + (children?.carved ?? 0), last };
}
