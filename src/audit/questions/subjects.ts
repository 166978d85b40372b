import { Refused } from "../../ledger/errors.js";
import type { AuditIndex } from "../index/audit-index.js";
import { credentialsOfPerson } from "../index/credentials.js";
import { leaseReference } from "../index/fold-leases.js";
import type { HandoverTest } from "../index/handovers.js";
import { type Field, term, type Wanted } from "../index/postings.js";
import { grantsUnder } from "./approvals.js";

/** Each with where to look for the right name, rarest first. */
const listings = {
  rid: "txco trace",
  approval: "txco approval list",
  grant: "txco delegate list",
  run: "txco delegate list",
  credential: "txco auth token list",
  person: "txco person list",
  rule: "txco trace --type RulesFired",
  capability: "txco caps list",
  lease: "txco lease list",
  secret: "txco secrets list",
  principal: "txco principal list",
  stack: "txco stack list",
} satisfies Partial<Record<Field, string>>;

/** What a question is about. */
export type Subjects = { readonly [Name in keyof typeof listings]?: string | undefined };

export function named(subjects: Subjects): [keyof Subjects, string][] {
  return (Object.keys(listings) as (keyof Subjects)[]).flatMap((field) => {
    const value = subjects[field];
    return value === undefined ? [] : [[field, value]];
  });
}

/** A misspelt name must not read as a clean record. */
export function refuseUnknown(index: AuditIndex, subjects: Subjects): void {
  for (const [field, value] of named(subjects)) {
    if (!index.postings.matching([term(field, value)], { first: 0, last: index.size - 1 }).next().done) continue;
    const what = field === "rid" ? "request id" : field === "lease" ? "source" : field;
    throw new Refused(
      "not_found",
      `unknown ${what} ${value}: no event of this tenant names it; see: ${listings[field]}`,
    );
  }
}

/** What `trace` looks for. An event is posted under its grant's ancestors, so those alone stand for a family. */
export function wantedOf(index: AuditIndex, subjects: Subjects): Wanted[] {
  return named(subjects).map(([field, value]) => {
    if (field === "approval") return [term(field, value), ...grantsUnder(index, value).map((id) => term("grant", id))];
    if (field !== "run" && field !== "grant") return term(field, value);
    const family = index.grants.family(field === "run" ? "run" : "id", value);
    const keys = new Set<number | null>(family.map(({ key }) => key));
    const others = family.filter(({ parent, run, id }) => !keys.has(parent) && (field === "run" ? run : id) !== value);
    return [term(field, value), ...others.map(({ id }) => term("grant", id))];
  });
}

/** One who may have had a hand in hand-overs: its run grants, and the terms that name it in other grants' records. */
export interface Party {
  readonly grants: { readonly column: "key" | "profile"; readonly among: readonly number[] };
  readonly terms: readonly string[];
}

export function partyOf(index: AuditIndex, field: keyof Subjects, value: string): Party {
  if (field !== "run" && field !== "grant") {
    const name = term(field, value);
    const credentials = field === "person" ? credentialsOfPerson(index.sql, value) : [];
    const terms = [name, ...credentials.map(({ id }) => term("credential", id))];
    return { grants: { column: "profile", among: index.profiles.withTerm(name) }, terms };
  }
  const family = index.grants.family(field === "run" ? "run" : "id", value);
  const among = family.map(({ key }) => key);
  return { grants: { column: "key", among }, terms: family.map(({ id }) => term("grant", id)) };
}

export function handoversOfParty({ sql }: AuditIndex, { grants: { column, among }, terms }: Party): HandoverTest {
  const text = `SELECT key FROM receipts WHERE profile IN (SELECT value FROM json_each(?))
                UNION SELECT receipt FROM receipt_terms WHERE term IN (SELECT value FROM json_each(?))`;
  const [profiles, keys] = column === "profile" ? [among, []] : [[], among];
  const receipts = new Set(sql.values<number>(text, JSON.stringify(profiles), JSON.stringify(terms)));
  const grants = new Set(keys);
  return (receipt, grant) => receipts.has(receipt) || grants.has(grant);
}

function handoversOfOne(index: AuditIndex, field: keyof Subjects, value: string): HandoverTest {
  if (field === "secret" || field === "capability" || field === "lease") {
    const byName = "SELECT key FROM receipts WHERE name = ? AND (kind = 'capability_call') = ?";
    const name = field === "lease" ? leaseReference(value) : value;
    const receipts = new Set(index.sql.values<number>(byName, name, Number(field === "capability")));
    return (receipt) => receipts.has(receipt);
  }
  const party = partyOf(index, field, value);
  if (field !== "principal") return handoversOfParty(index, party);
  // Only `exposure` counts against a principal the grants that were narrowed from its own for another.
  const among = party.grants.among.filter((key) => {
    const { principal, hands } = index.profiles.get(key);
    return principal === value || hands.includes(term(field, value));
  });
  return handoversOfParty(index, { ...party, grants: { column: "profile", among } });
}

/** Passes the hand-overs that fit every subject. A run or grant stands for its whole family. */
export function handoversOf(index: AuditIndex, subjects: Subjects): HandoverTest {
  const tests = named(subjects).map(([field, value]) => handoversOfOne(index, field, value));
  return (receipt, grant) => tests.every((passes) => passes(receipt, grant));
}
