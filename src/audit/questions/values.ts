import type { AuditIndex } from "../index/audit-index.js";
import type { VersionRow } from "../index/fold-access.js";

export type VersionName = Pick<VersionRow, "name" | "scope" | "version">;

/** What has become of one version's value. */
export interface Fate {
  readonly version: VersionRow;
  /** Every version that is known to have the value, under any name or scope, itself included. */
  readonly equal: readonly VersionRow[];
  /** The current versions that have it, and those of the same name that cannot be compared with it. */
  readonly toRotate: readonly VersionRow[];
  /** The current versions of other names that cannot be compared with it. */
  readonly doubtful: readonly VersionRow[];
}

const withValue = `WITH RECURSIVE same (mac) AS (
                     SELECT :mac
                     UNION SELECT other FROM same JOIN same_values USING (mac) WHERE position <= :head
                   ) SELECT versions.* FROM same JOIN versions USING (mac) WHERE stored <= :head ORDER BY stored`;

/** Fingerprints under different key sets differ whatever the values, so the later event must say how they compare. */
function areComparable(a: VersionRow, b: VersionRow): boolean {
  return a.keys === b.keys || (a.stored > b.stored ? a : b).uncompared === 0;
}

/** Judges rotation by value, from the events up to `head`. A new version number proves nothing. */
export class Values {
  readonly #index: AuditIndex;
  readonly #head: number;
  readonly #fates = new Map<string, Fate>();
  /** Every current version, or none where all versions can be compared. */
  readonly #toCompare: readonly VersionRow[];

  constructor(index: AuditIndex, head: number) {
    this.#index = index;
    this.#head = head;
    const inDoubt = index.sql.value("SELECT 1 FROM versions WHERE uncompared = 1 AND stored <= ?", head);
    const current = "SELECT * FROM versions WHERE stored <= :head AND retired > :head";
    this.#toCompare = inDoubt === undefined ? [] : index.sql.rows(current, { head });
  }

  fateOf({ name, scope, version }: VersionName): Fate {
    const key = `${name} ${scope} ${version}`;
    const fate = this.#fates.get(key) ?? this.#judge(versionRow(this.#index, { name, scope, version }));
    this.#fates.set(key, fate);
    return fate;
  }

  #judge(version: VersionRow): Fate {
    const head = this.#head;
    const equal = this.#index.sql.rows<VersionRow>(withValue, { mac: version.mac, head });
    const macs = new Set(equal.map(({ mac }) => mac));
    const unknown = this.#toCompare.filter((other) => !macs.has(other.mac) && !areComparable(version, other));
    return {
      version,
      equal,
      toRotate: [
        ...equal.filter(({ retired }) => retired > head),
        ...unknown.filter(({ name }) => name === version.name),
      ],
      doubtful: unknown.filter(({ name }) => name !== version.name),
    };
  }
}

export function versionRow({ sql }: AuditIndex, { name, scope, version }: VersionName): VersionRow {
  const text = "SELECT * FROM versions WHERE name = ? AND scope = ? AND version = ?";
  return sql.row(text, name, scope, version) as VersionRow;
}

export function isKnownEqual({ equal }: Fate, { stored }: VersionRow): boolean {
  return equal.some((each) => each.stored === stored);
}

export const whyNotComparable = "the ledger's keys were rotated between the two; store it again to settle that";
