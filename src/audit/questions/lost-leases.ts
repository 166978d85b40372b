import { isoTime } from "../../commands/decision.js";
import { tenantScope } from "../../events/fields.js";
import { dayMs } from "../../system/time.js";
import type { AuditIndex } from "../index/audit-index.js";
import { scopeOfSources } from "../index/fold-leases.js";
import { term } from "../index/postings.js";
import { currentVersion } from "./lookups.js";
import type { Period } from "./when.js";

/** A source that may have made leases in the history that a restore gave up. */
export interface LostLeases {
  readonly restore: number;
  readonly source: string;
  readonly scope: string;
  readonly manager: string | undefined;
  /** Whether one of them may still work. */
  readonly open: boolean;
  readonly message: string;
}

type Fate = Pick<LostLeases, "open" | "message">;

function bySweep(index: AuditIndex, restore: number, head: number, name: string, own: string): Fate {
  const scopes = currentVersion(index, { name, scope: own }, restore) ? [own, own] : [own, tenantScope];
  const sweeps = "FROM sweeps WHERE position BETWEEN ? AND ? AND manager = ? AND scope IN (?, ?)";
  const finished = index.sql.value<number>(
    `SELECT min(position) ${sweeps} AND remaining = 0`,
    restore,
    head,
    name,
    ...scopes,
  );
  if (finished === undefined)
    return { open: true, message: "they may still work, since no sweep of its server has finished" };
  const destroyed = index.sql.value<number>(`SELECT sum(destroyed) ${sweeps}`, restore, finished, name, ...scopes);
  return { open: false, message: `the sweep at @${finished} found and destroyed ${destroyed} at its server` };
}

/** No event holds a node's longest TTL, so this takes its default of a day, or the longest that a grant has had. */
function byExpiry({ sql, stamps }: AuditIndex, restore: number, moment: number): Fate {
  const longest = `SELECT max(expires_at - (SELECT at FROM stamps WHERE position <= minted ORDER BY position DESC LIMIT 1))
                   FROM grants WHERE minted < ?`;
  const until = stamps.timeOf(restore) + Math.max(dayMs, sql.value<number>(longest, restore) ?? 0);
  const open = moment < until;
  return {
    open,
    message: `they cannot be recalled, and ${open ? "may work until" : "had expired by"} ${isoTime(until)}`,
  };
}

/** Nobody knows whose such leases were, so they count against every suspect. */
export function lostLeases(index: AuditIndex, { head, moment }: Period): LostLeases[] {
  const restores = [...index.postings.matching([term("type", "LedgerRestored")], { first: 0, last: head })];
  return restores.flatMap((restore) =>
    index.files.sourcesAt(restore).map(({ name: source, stack, manager }) => {
      const scope = scopeOfSources(stack);
      const { open, message } =
        manager === undefined ? byExpiry(index, restore, moment) : bySweep(index, restore, head, manager, scope);
      const lost = `the restore at @${restore} lost the record of any leases of ${stack}/${source} that were made after its backup`;
      return { restore, source, scope, manager, open, message: `${lost}; ${message}` };
    }),
  );
}
