import { secretBytesMax } from "../../events/secrets.js";
import type { KeySet } from "../../keys/key-set.js";
import { fingerprintOf } from "../../keys/sealing.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import type { Source } from "../../ledger/history.js";
import { readSealed } from "../../ledger/sealed-values.js";
import { counted } from "../../wording/counts.js";
import type { IdentifyAnswer } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { VersionRow } from "../index/fold-access.js";
import type { IndexedLedger } from "../indexed-ledger.js";
import { leakedForms } from "../paste/leaked-forms.js";
import { embeddedBytesMin, encodingsDeepMax } from "../paste/limits.js";
import { piecesOf } from "../paste/pieces.js";
import { readingsOf } from "../paste/readings.js";
import { occurring, squeezed } from "../paste/search.js";
import { leasesAmong } from "./identify-leases.js";
import { Values } from "./values.js";

/** The values that the store still has, squeezed, by their fingerprints. */
async function storedValues(source: Source, versions: readonly VersionRow[]): Promise<Map<string, string>> {
  const values = new Map<string, string>();
  for (const { sealed: id, keys, mac } of versions) {
    const value = values.has(mac) ? undefined : await readSealed(source, { id, keys, mac });
    if (value !== undefined) values.set(mac, squeezed(value.reveal().toString("latin1")));
  }
  return values;
}

function* candidatesIn(paste: Buffer, pieces: Iterable<string>): Generator<SecretBytes> {
  // Encoding a value of the greatest size may triple it.
  if (paste.length <= 3 * secretBytesMax) yield* leakedForms(new SecretBytes(paste));
  for (const piece of pieces) {
    for (const ending of ["", "\n"]) yield new SecretBytes(Buffer.from(piece + ending, "latin1"));
  }
}

async function keySetsOf({ keyring }: Source, versions: readonly Pick<VersionRow, "keys">[]): Promise<KeySet[]> {
  const sets = await Promise.all([...new Set(versions.map(({ keys }) => keys))].map((id) => keyring.find(id)));
  if (sets.includes(undefined)) throw new Refused("store", "a key set of this ledger is missing from the store");
  return sets as KeySet[];
}

function notSearched(erased: number, short: number, hasLeases: boolean): string[] {
  const apart = "found only as a whole word, line, quoted string or field";
  return [
    erased > 0 &&
      `Erased values (${counted(erased, "version")}) inside other text: they are known by fingerprint, and ${apart}.`,
    short > 0 &&
      `Values under ${embeddedBytesMin} bytes (${counted(short, "version")}) inside other text: they are ${apart}.`,
    hasLeases && `Leases that a restore lost, and leases inside other text: they are ${apart}.`,
    "Part of a value, and other tenants' secrets.",
    `Encodings other than UTF-16, base64, hex, and URL or backslash escapes, or nested over ${encodingsDeepMax} deep.`,
  ].filter((line) => typeof line === "string");
}

/** The secret versions and leases whose values are in a paste. An event keeps its fingerprint after the value is erased. */
export async function identify(
  index: AuditIndex,
  bytes: Uint8Array,
  _now: number,
  { source }: IndexedLedger,
): Promise<IdentifyAnswer> {
  const { sql, stamps, size } = index;
  const paste = Buffer.from(bytes);
  const readings = readingsOf(paste);
  const versions = sql.rows<VersionRow>("SELECT * FROM versions ORDER BY stored");
  const stored = await storedValues(source, versions);
  const isSearchable = (value = ""): boolean => value.length >= embeddedBytesMin;
  const inPaste = occurring(
    [...stored.values()].filter(isSearchable),
    [...readings.texts, ...readings.bytes].map(squeezed),
  );
  const macs = new Set([...stored].filter(([, value]) => inPaste.has(value)).map(([mac]) => mac));

  const rest = versions.filter(({ mac }) => !isSearchable(stored.get(mac)));
  const wanted = new Set(rest.map(({ mac }) => mac));
  const keySets = await keySetsOf(source, rest);
  const leaseKeys = await keySetsOf(source, sql.rows("SELECT DISTINCT keys FROM leases WHERE keys IS NOT NULL"));
  const hasLeases = sql.value("SELECT 1 FROM leases") !== undefined;
  const pieces = rest.length > 0 || hasLeases ? piecesOf(readings.texts) : [];
  for (const candidate of rest.length === 0 ? [] : candidatesIn(paste, pieces)) {
    for (const { mac } of keySets.map((keys) => fingerprintOf(keys, candidate))) if (wanted.has(mac)) macs.add(mac);
  }

  const values = new Values(index, size - 1);
  const matched = versions.filter(({ mac }) => macs.has(mac));
  const found = new Set(matched.flatMap((row) => values.fateOf(row).equal.map(({ stored }) => stored)));
  const secrets = versions
    .filter((row) => found.has(row.stored))
    .map((row) => ({
      secret: row.name,
      scope: row.scope,
      version: row.version,
      status: row.cause ?? ("current" as const),
      stored_at: stamps.textOf(row.stored),
      retired_at: row.cause === null ? undefined : stamps.textOf(row.retired),
    }));
  const items = [...secrets, ...(hasLeases ? leasesAmong(index, pieces, leaseKeys) : [])];
  const erased = rest.filter(({ mac }) => !stored.has(mac)).length;
  const not_searched = notSearched(erased, rest.length - erased, hasLeases);
  return { position: size - 1, clock_went_backwards: false, count: items.length, items, not_searched };
}
