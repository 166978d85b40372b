import type { Hands, Origin, Origins } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { findCredential } from "../index/credentials.js";
import { nobody, type Receipt } from "../index/handovers.js";
import { union } from "../index/hands.js";
import { valuesOf } from "../index/postings.js";

/** Who had a hand in these hand-overs, besides the principals that were handed them. */
export function handsIn({ profiles }: AuditIndex, receipts: readonly Receipt[]): Hands {
  const ofReceipt = ({ profile, hands }: Receipt): readonly string[] => [
    ...(profile === nobody ? [] : profiles.get(profile).hands),
    ...JSON.parse(hands),
  ];
  const terms = union(receipts.flatMap(ofReceipt));
  return {
    people: valuesOf("person", terms),
    credentials: valuesOf("credential", terms),
    rules: valuesOf("rule", terms),
    callers: valuesOf("principal", terms),
  };
}

/** Every CI job is another workload. `credentials` still names them all. */
const listedWorkloadsMax = 100;

/** The person or workload that minted a profile's grants or their ancestors, and the entry that admitted it. */
export function originOf({ sql, profiles }: AuditIndex, profile: number): Origin {
  const { origin, hands = [] } = profile === nobody ? {} : profiles.get(profile);
  const { person, issuer, claims } = (origin && findCredential(sql, origin.credential)?.identity) ?? {};
  return { person: person ?? soleOf(valuesOf("person", hands)), issuer, claims, entry: origin?.entry };
}

/** The person who was asked about, or else the only one. */
export function soleOf(people: readonly string[], asked?: string): string | null {
  return asked ?? (people.length === 1 ? (people[0] as string) : null);
}

/** Who had a hand in these hand-overs, with the workloads among them and the entries that admitted their mints. */
export function originsIn(index: AuditIndex, receipts: readonly Receipt[], asked?: string): Hands & Origins {
  const hands = handsIn(index, receipts);
  const workloads: Origins["workloads"] = [];
  // Ids begin with their time.
  for (const credential of hands.credentials.toReversed()) {
    const { person, issuer, claims = [] } = findCredential(index.sql, credential)?.identity ?? {};
    if (person !== undefined || issuer === undefined) continue;
    if (workloads.push({ credential, issuer, claims }) === listedWorkloadsMax) break;
  }
  const entries = receipts.flatMap(
    ({ profile }) => (profile !== nobody && index.profiles.get(profile).origin?.entry) || [],
  );
  return { person: soleOf(hands.people, asked), ...hands, workloads, entries: union(entries) };
}
