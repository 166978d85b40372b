import { Refused } from "../../ledger/errors.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { HandoverTest } from "../index/handovers.js";
import { type Field, term } from "../index/postings.js";

/** Each with where to look for the right name, rarest first. */
const listings = {
  rid: "txco trace",
  grant: "txco delegate list",
  run: "txco delegate list",
  credential: "txco auth token list",
  capability: "txco caps list",
  secret: "txco secrets list",
  principal: "txco principal list",
} satisfies Partial<Record<Field, string>>;

/** What a question is about. */
export type Subjects = { readonly [Name in keyof typeof listings]?: string | undefined };

function named(subjects: Subjects): [keyof Subjects, string][] {
  return (Object.keys(listings) as (keyof Subjects)[]).flatMap((field) => {
    const value = subjects[field];
    return value === undefined ? [] : [[field, value]];
  });
}

export function termsOf(subjects: Subjects): string[] {
  return named(subjects).map(([field, value]) => term(field, value));
}

/** A misspelt name must not read as a clean record. */
export function refuseUnknown(index: AuditIndex, subjects: Subjects): void {
  for (const [field, value] of named(subjects)) {
    if (!index.postings.matching([term(field, value)], { first: 0, last: index.size - 1 }).next().done) continue;
    const what = field === "rid" ? "request id" : field;
    throw new Refused(
      "not_found",
      `unknown ${what} ${value}: no event of this tenant names it; see: ${listings[field]}`,
    );
  }
}

export function receiptsOfProfiles({ sql }: AuditIndex, profiles: readonly number[]): Set<number> {
  const text = "SELECT key FROM receipts WHERE profile IN (SELECT value FROM json_each(?))";
  return new Set(sql.values(text, JSON.stringify(profiles)));
}

/** Passes the hand-overs that fit every subject. A run or grant stands for its descendants too. */
export function handoversOf(index: AuditIndex, { secret, capability, principal, run, grant }: Subjects): HandoverTest {
  const byName = "SELECT key FROM receipts WHERE name = ? AND (kind = 'capability_call') = ?";
  const receipts = [
    secret !== undefined && new Set(index.sql.values<number>(byName, secret, 0)),
    capability !== undefined && new Set(index.sql.values<number>(byName, capability, 1)),
    principal !== undefined && receiptsOfProfiles(index, index.profiles.ofPrincipal(principal)),
  ];
  const grants = [
    run !== undefined && new Set(index.grants.family("run", run)),
    grant !== undefined && new Set(index.grants.family("id", grant)),
  ];
  const [receiptKeys, grantKeys] = [receipts, grants].map((sets) => common(sets.filter((set) => set !== false)));
  return (receiptKey, grantKey) => (receiptKeys?.has(receiptKey) ?? true) && (grantKeys?.has(grantKey) ?? true);
}

function common([first, ...others]: readonly Set<number>[]): Set<number> | undefined {
  return first && new Set([...first].filter((key) => others.every((set) => set.has(key))));
}
