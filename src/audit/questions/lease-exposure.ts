import { counted, someOf } from "../../wording/counts.js";
import type { ExposureAnswer, PastLease } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { leaseReference, type ManagerRoute, scopeOfSources } from "../index/fold-leases.js";
import { type Handed, totalOf } from "../index/handovers.js";
import { union } from "../index/hands.js";
import { indexBy, inKeyOrder } from "./collections.js";
import { leaseAt } from "./leases.js";
import { chosen } from "./lookups.js";
import { lostLeases } from "./lost-leases.js";
import { groupedByVersion } from "./rotation.js";
import { named, partyOf, type Subjects } from "./subjects.js";
import { occurrencesOf, type Period } from "./when.js";

const listedLeasesMax = 1000;
const namedRunsMax = 3;

type Warning = ExposureAnswer["warnings"][number];
type SourceName = ExposureAnswer["rotate"][number];

interface Candidate {
  readonly requested: number;
  readonly revoked: number;
  readonly source: string;
  readonly scope: string;
  readonly manager: string | null;
}

/** The leases that a party's grants held, and those in whose hand-over it had a hand. */
function leasesOfParty(index: AuditIndex, subject: [keyof Subjects, string], last: number): Set<number> {
  const { grants, terms } = partyOf(index, ...subject);
  const { where, among } = chosen(grants);
  const text = `SELECT lease FROM lease_steps JOIN grants ON key = grant WHERE position <= :last AND ${where}
                UNION SELECT lease FROM receipt_terms JOIN lease_handovers USING (receipt)
                WHERE position <= :last AND term IN (SELECT value FROM json_each(:terms))`;
  return new Set(index.sql.values<number>(text, { last, among, terms: JSON.stringify(terms) }));
}

/** Newest first. One that was handed over before the period could still be used in it. */
function leasesDuring(index: AuditIndex, { secret, lease, ...parties }: Subjects, { range }: Period): Candidate[] {
  const text = `SELECT requested, revoked, source, scope, manager FROM leases WHERE requested <= :last AND revoked >= :first
                AND (:secret IS NULL OR manager = :secret) AND (:lease IS NULL OR source = :lease) ORDER BY requested DESC`;
  const all = index.sql.rows<Candidate>(text, { ...range, secret, lease });
  const held = all.length === 0 ? [] : named(parties).map((subject) => leasesOfParty(index, subject, range.last));
  return all.filter(({ requested }) => held.every((keys) => keys.has(requested)));
}

function sourceName({ source, scope }: Pick<Candidate, "source" | "scope">): SourceName {
  return { secret: leaseReference(source), scope, version: 0 };
}

function keyOf({ secret, scope }: SourceName): string {
  return `${secret} ${scope}`;
}

function sourceOf({ source, stack }: PastLease): SourceName {
  return sourceName({ source, scope: scopeOfSources(stack) });
}

function inWords(leases: readonly PastLease[]): string {
  const [{ stack, source }] = leases as [PastLease];
  const runs = union(leases.map(({ run }) => run));
  return `${counted(leases.length, "lease")} of ${stack}/${source} (run ${someOf(runs, namedRunsMax)})`;
}

function serversOf(leases: readonly PastLease[]): string {
  return union(leases.map(({ server = "its source" }) => server)).join(", ");
}

/** Of one source's leases that are not confirmed as revoked. */
function* whyNotClear(source: SourceName, leases: readonly PastLease[]): Generator<Warning> {
  const recallable = leases.filter((lease) => lease.recallable);
  const live = recallable.filter(({ state }) => state === "issuing" || state === "live");
  const writtenOff = recallable.filter(({ state }) => state === "written_off");
  const ending = recallable.filter(({ state }) => state === "revoking");
  const lasting = leases.filter((lease) => !lease.recallable);
  if (live.length > 0) {
    yield {
      ...source,
      kind: "lease_not_revoked",
      message: `${inWords(live)} will work until the run grant ends; revoke that`,
    };
  }
  if (ending.length > 0) {
    const message = `${inWords(ending)} may still work: ${serversOf(ending)} has not confirmed the revocation`;
    yield { ...source, kind: "lease_not_revoked", message };
  }
  if (writtenOff.length > 0) {
    const message = `${inWords(writtenOff)} was written off, and may still work if ${serversOf(writtenOff)} or a copy of it runs`;
    yield { ...source, kind: "lease_not_revoked", message };
  }
  if (lasting.length > 0) {
    const until =
      union(lasting.flatMap(({ expires_at }) => expires_at ?? [])).at(-1) ?? "the run grant would have ended";
    const message = `${inWords(lasting)} cannot be recalled, and will work until ${until}; only the verifier can refuse it sooner`;
    yield { ...source, kind: "lease_not_recallable", message };
  }
}

/** The suspect's leases, and the sources that are not clear: those with a lease that may still work. */
export function leaseExposure(
  index: AuditIndex,
  subjects: Subjects,
  period: Period,
): Pick<ExposureAnswer, "leases" | "lease_count" | "rotate" | "warnings"> {
  const { head, range } = period;
  const all = leasesDuring(index, subjects, period);
  const told = ({ requested }: Candidate): PastLease => leaseAt(index, requested, head);
  const open = all.filter(({ revoked }) => revoked > head).map(told);
  const gone = all.filter(({ revoked }) => revoked <= head);
  const sources = (names: readonly SourceName[]): SourceName[] =>
    inKeyOrder(new Map(names.map((each) => [keyOf(each), each])));
  const openOf = indexBy(open, (lease) => [keyOf(sourceOf(lease))]);
  const unclear = sources(open.map(sourceOf));

  const { secret, lease, stack } = subjects;
  const lost = lostLeases(index, period).filter(
    (each) =>
      (each.open || each.restore >= range.first) &&
      each.restore - 1 <= range.last &&
      (secret ?? each.manager) === each.manager &&
      (lease ?? each.source) === each.source &&
      (stack === undefined || `${each.scope}/`.startsWith(`${scopeOfSources(stack)}/`)),
  );
  const exchanged = sources(all.filter(({ manager }) => manager === null).map(sourceName));
  return {
    leases: [...open, ...gone.slice(0, Math.max(0, listedLeasesMax - open.length)).map(told)].slice(0, listedLeasesMax),
    lease_count: all.length,
    rotate: sources([...unclear, ...lost.filter((each) => each.open).map(sourceName)]),
    warnings: [
      ...unclear.flatMap((source) => [...whyNotClear(source, openOf(keyOf(source)))]),
      ...lost.map((each): Warning => ({ ...sourceName(each), kind: "leases_lost", message: each.message })),
      ...exchanged.map((source): Warning => {
        const message = `what a verifier gave in exchange for ${source.secret} may outlast it; end those sessions there`;
        return { ...source, kind: "other_credentials", message };
      }),
    ],
  };
}

export function serverOf({ route }: Pick<Handed, "route">): string {
  return (JSON.parse(route) as ManagerRoute).target;
}

/** The chassis's own uses of managers among these hand-overs, for each version. */
export function managersAmong(index: AuditIndex, handed: readonly Handed[]): ExposureAnswer["managers"] {
  return groupedByVersion(handed.filter(({ kind }) => kind === "manager_use")).map((group) => {
    const [{ name: secret, scope, version }] = group;
    return { secret, scope, version, servers: union(group.map(serverOf)), ...occurrencesOf(index, totalOf(group)) };
  });
}
