import { isoTime } from "../../commands/decision.js";
import { owningStack, type ResourceKind } from "../../events/names.js";
import type { LiveGrant } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { StandingRow, VersionRow } from "../index/fold-access.js";
import { sourceIn } from "../index/fold-leases.js";
import type { GrantRow } from "../index/grants.js";
import type { Receipt, ReceiptRow } from "../index/handovers.js";
import type { PositionRange } from "../index/segments.js";
import { originOf } from "./hands.js";
import type { Party, Subjects } from "./subjects.js";
import type { Period } from "./when.js";

/** Past this, an answer lists the newest and counts the rest. */
export const listedLiveGrantsMax = 1000;

export interface Holding {
  readonly principal: string;
  readonly kind: ResourceKind;
  readonly name: string;
  /** It is for use through the network. An echo belongs to the use that drew it. */
  readonly verb?: "use" | null | undefined;
}

/** It sorts by principal, then kind, then name, then verb. */
export function holdingKey({ principal, kind, name, verb }: Holding): string {
  return `${principal} ${kind} ${name}${verb ? ` ${verb}` : ""}`;
}

export function holdingOf({ principal, kind, name }: ReceiptRow): Holding {
  if (kind === "use" || kind === "echo") return { principal, kind: "secret", name, verb: "use" };
  if (kind === "lease") return { principal, kind, name: sourceIn(name) };
  return { principal, kind: kind === "capability_call" ? "capability" : "secret", name };
}

export function fits({ principal, kind, name }: Holding, subjects: Subjects): boolean {
  const asked = subjects.secret ?? subjects.capability ?? subjects.lease;
  const named = subjects[kind] === name;
  return (subjects.principal ?? principal) === principal && (asked === undefined || named);
}

/** The standing grants that held after any event of the range. */
export function standingDuring({ sql }: AuditIndex, { first, last }: PositionRange, subjects: Subjects): StandingRow[] {
  const name = subjects.secret ?? subjects.capability ?? subjects.lease;
  const { principal } = subjects;
  const narrowed =
    name !== undefined ? "name = :name AND" : principal !== undefined ? "principal = :principal AND" : "";
  const text = `SELECT * FROM standing WHERE ${narrowed} put <= :last AND revoked > :first`;
  return sql.rows<StandingRow>(text, { name, principal, first, last }).filter((row) => fits(row, subjects));
}

/** The position of the disabling that was in force at `position`. */
export function disabledSince({ sql }: AuditIndex, principal: string, position: number): number | undefined {
  const text = `SELECT disabled FROM disablings
                WHERE principal = :principal AND disabled <= :position AND enabled > :position`;
  return sql.value(text, { principal, position });
}

/** The people who were disabled at `position`, each with where that happened. */
export function offboardingsAt({ sql }: AuditIndex, position: number): Map<string, number> {
  const text = "SELECT person, disabled FROM offboardings WHERE disabled <= :position AND enabled > :position";
  return new Map(
    sql.rows<{ person: string; disabled: number }>(text, { position }).map((row) => [row.person, row.disabled]),
  );
}

/** A slot may mint for any principal that its stack manages. */
export function isOpenTo(stack: string | undefined, row: StandingRow): boolean {
  return stack === undefined || row.stack === owningStack(stack);
}

/** The version that was current at `position`, if the secret existed then. */
export function currentVersion(
  { sql }: AuditIndex,
  { name, scope }: Pick<Receipt, "name" | "scope">,
  position: number,
): VersionRow | undefined {
  const text = `SELECT * FROM versions
                WHERE name = :name AND scope = :scope AND stored <= :position AND retired > :position`;
  return sql.row(text, { name, scope, position });
}

/** Which run grants a question is about: those with one of these keys or profiles and those in `alsoKeys`, or all. */
export type GrantChoice = (Party["grants"] & { readonly alsoKeys?: readonly number[] }) | undefined;

export function chosen(choice: GrantChoice): { where: string; among: string } {
  const isIn = (column: string, list: number): string =>
    `${column} IN (SELECT value FROM json_each(:among, '$[${list}]'))`;
  const where = choice === undefined ? "1" : `(${isIn(choice.column, 0)} OR ${isIn("key", 1)})`;
  return { where, among: JSON.stringify([choice?.among ?? [], choice?.alsoKeys ?? []]) };
}

/** A party's own run grants, and those for which it had obtained a token by the position `issuedBy`. */
export function grantsOpenTo({ sql }: AuditIndex, { grants, terms }: Party, issuedBy: number): GrantChoice {
  const text = "SELECT grant FROM token_holders WHERE term IN (SELECT value FROM json_each(?)) AND issued <= ?";
  return { ...grants, alsoKeys: sql.values(text, JSON.stringify(terms), issuedBy) };
}

/** The same at the period's head, where a token no longer counts if the credential that fetched it has ended. */
export function grantsStillOpenTo(
  { sql }: AuditIndex,
  { grants, terms }: Party,
  { head, moment }: Period,
): GrantChoice {
  const text = `SELECT grant FROM token_holders LEFT JOIN credentials USING (term)
                WHERE term IN (SELECT value FROM json_each(:terms)) AND token_holders.issued <= :head
                AND (NOT fetched OR revoked IS NULL OR (revoked > :head AND expires_at > :moment))`;
  return { ...grants, alsoKeys: sql.values(text, { terms: JSON.stringify(terms), head, moment }) };
}

/** The run grants that were live at the period's head, newest first, as keys with their profiles. */
export function liveGrantKeys(
  { sql }: AuditIndex,
  { head, moment }: Period,
  choice: GrantChoice,
): Pick<GrantRow, "key" | "profile">[] {
  const { where, among } = chosen(choice);
  const text = `SELECT key, profile FROM grants INDEXED BY grants_by_life
                WHERE ended > :head AND minted <= :head AND ${where} AND expires_at > :moment ORDER BY key DESC`;
  return sql.rows(text, { head, moment, among });
}

export function liveGrant(index: AuditIndex, key: number, { head }: Period): LiveGrant {
  const { sql, profiles } = index;
  const { id, profile, run, expires_at, exhausted } = sql.row("SELECT * FROM grants WHERE key = ?", key) as GrantRow;
  const { principal, stack, nodeClass: node_class } = profiles.get(profile);
  return {
    grant: id,
    principal,
    run,
    node_class,
    expires_at: isoTime(expires_at),
    exhausted: exhausted <= head,
    stack,
    ...originOf(index, profile),
  };
}
