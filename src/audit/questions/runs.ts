import { isoTime } from "../../commands/decision.js";
import { Refused } from "../../ledger/errors.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { GrantRow } from "../index/grants.js";
import { never } from "../index/schema.js";
import type { IndexedLedger } from "../indexed-ledger.js";
import { storyOf } from "../story/index.js";
import type { Run, RunsAnswer, TreeAnswer } from "../views.js";
import { leasesOfGrant } from "./leases.js";
import { chosen, type GrantChoice } from "./lookups.js";
import { refuseUnknown, type Subjects } from "./subjects.js";
import { momentOf } from "./when.js";

export const runsPerPageMax = 500;

export interface RunsParams extends Pick<Subjects, "run" | "principal"> {
  readonly only?: "live" | "parents" | undefined;
  readonly before?: number | undefined;
  readonly limit: number;
}

function runOf(index: AuditIndex, row: GrantRow): Run {
  const { id, run, generation, budget, spent, parent, cause, through } = row;
  const { principal, nodeClass, isolated, sandboxes } = index.profiles.get(row.profile);
  const text = "SELECT count(*) AS children, total(budget) AS carved FROM grants WHERE parent = ?";
  const { children, carved } = index.sql.row(text, row.key) as Pick<Run, "children" | "carved">;
  return {
    ...{ grant: id, parent: parent === null ? undefined : index.grants.byKey(parent).id },
    ...{ principal, run, generation, node_class: nodeClass, isolated, allow: sandboxes.map(({ name }) => name) },
    ...{ budget, used: spent - carved, carved, children },
    minted: momentOf(index, row.minted),
    expires_at: isoTime(row.expires_at),
    end: cause === null ? undefined : { ...momentOf(index, row.ended), cause, through: through ?? undefined },
  };
}

const kinds = {
  live: `key IN (SELECT key FROM grants WHERE ended = ${never})`,
  parents: "key IN (SELECT parent FROM grants WHERE parent IS NOT NULL)",
};

/** One page of run grants, newest first. */
export function runs(index: AuditIndex, params: RunsParams, now: number): RunsAnswer {
  const { run, principal, only, before = never, limit } = params;
  refuseUnknown(index, { run, principal });
  const choice: GrantChoice = principal
    ? { column: "profile", among: index.profiles.ofPrincipal(principal) }
    : undefined;
  const { where, among } = chosen(choice);
  const fitting = [where, run && "run = :run", only && kinds[only]].filter(Boolean).join(" AND ");
  const given = { before, among, run, limit };
  const older = `SELECT * FROM grants WHERE key < :before AND ${fitting} ORDER BY key DESC LIMIT :limit + 1`;
  const newer = `SELECT key FROM grants WHERE key >= :before AND ${fitting} ORDER BY key LIMIT 1 OFFSET :limit`;
  const rows = index.sql.rows<GrantRow>(older, given);
  const items = rows.slice(0, limit).map((row) => runOf(index, row));
  const live_count = index.sql.value(`SELECT count(*) FROM grants WHERE ended = ${never}`) as number;
  const next = rows.length > limit ? rows[limit - 1]?.key : undefined;
  return { now: isoTime(now), count: items.length, items, live_count, next, previous: index.sql.value(newer, given) };
}

/** The tree that a grant is in, oldest first. Past the limit it keeps the oldest, and the way down to that grant. */
export async function tree(
  index: AuditIndex,
  { grant }: { grant: string },
  now: number,
  ledger: IndexedLedger,
): Promise<TreeAnswer> {
  const found = index.grants.find(grant);
  if (found === undefined) throw new Refused("not_found", `unknown run grant ${grant}; see: txco delegate list`);
  const family = index.grants.tree(found.chain[0] ?? grant).sort((a, b) => a - b);
  const rows = index.sql.rows<GrantRow>(
    `SELECT * FROM grants WHERE key IN (SELECT value FROM json_each(?)) OR id IN (SELECT value FROM json_each(?))
     ORDER BY key`,
    JSON.stringify(family.slice(0, runsPerPageMax)),
    JSON.stringify([...found.chain, grant]),
  );
  const items = rows.map((row): Run => {
    const leases = leasesOfGrant(index, row.key);
    return { ...runOf(index, row), ...(leases.length > 0 && { leases }) };
  });
  const ends = [...new Set(items.flatMap(({ end }) => end?.position ?? []))].sort((a, b) => a - b);
  const stories = new Map<number, string>();
  for await (const body of ledger.bodies(index, ends)) {
    const event = JSON.parse(body);
    stories.set(event.position, storyOf(event));
  }
  for (const { end } of items) if (end !== undefined) end.story = stories.get(end.position);
  return { now: isoTime(now), count: items.length, items };
}
