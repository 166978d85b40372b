import type { Release, ReleasesAnswer } from "../answers.js";
import type { ApprovalRecord } from "../approval-record.js";
import type { AuditIndex } from "../index/audit-index.js";
import { sourceIn } from "../index/fold-leases.js";
import { type NetworkRoute, nobody } from "../index/handovers.js";
import { approvalAt, approvalsBehind } from "./approvals.js";
import { continuingUses } from "./feeds.js";
import { handsIn, originOf } from "./hands.js";
import { handoversOf, refuseUnknown, type Subjects } from "./subjects.js";
import { cursorOf, momentOf, periodOf, rangeLeft, refuseIfNotBegun, standpointOf, type When } from "./when.js";

export const releasesPerPageMax = 1000;

export interface ReleasesParams extends Omit<Subjects, "rid">, Omit<When, "at"> {
  readonly limit?: number | undefined;
  readonly cursor?: string | undefined;
  /** The cursor starts where the period does. */
  readonly isFirstPage?: boolean | undefined;
}

type Particulars = Omit<Release, "position" | "at">;

function particularsOf(index: AuditIndex, receiptKey: number, grantKey: number): Particulars {
  const receipt = index.handovers.receipt(receiptKey);
  const { kind, name, scope, version, route, overrode } = receipt;
  const involved = handsIn(index, [receipt]);
  const origin = originOf(index, receipt.profile);
  const hands = { ...origin, person: origin.person ?? involved.people[0] ?? null, ...involved };
  const what =
    kind === "capability_call"
      ? { kind, secret: null, scope: null, version: null, capability: name }
      : kind === "lease"
        ? { kind, secret: null, scope, version: null, source: sourceIn(name) }
        : { kind, secret: name, scope, version };
  if (grantKey === nobody) {
    const { stack, rule, feed, source, target }: Partial<Release> = JSON.parse(route);
    return {
      ...what,
      principal: null,
      run: null,
      grant: null,
      sandbox: null,
      node_class: null,
      chain: [],
      ...(feed === undefined ? { stack, rule } : { feed }),
      source,
      target,
      ...hands,
    };
  }
  const { id, run, chain, profile } = index.grants.byKey(grantKey);
  const { principal, nodeClass, stack } = index.profiles.get(profile);
  const who = { principal, run, grant: id, sandbox: route || null, node_class: nodeClass, chain: [...chain], stack };
  const { entry: allowed_by, ...sent }: Partial<NetworkRoute> =
    kind === "use" || kind === "echo" ? JSON.parse(route) : {};
  return { ...what, ...who, ...sent, allowed_by, ...hands, ...(overrode && { overrode: overrode.split(",") }) };
}

function leaseIn(
  { sql }: AuditIndex,
  position: number,
  receipt: number,
): Pick<Release, "lease" | "lease_name"> | undefined {
  const text = `SELECT id AS lease, name AS lease_name FROM lease_handovers JOIN leases ON requested = lease
                WHERE position = ? AND receipt = ?`;
  return sql.row(text, position, receipt);
}

/** One page of hand-overs, oldest first. A page may pass `limit`, since it never splits an opening. */
export function releases(index: AuditIndex, params: ReleasesParams, now = index.stamps.latest): ReleasesAnswer {
  const { cursor, limit = releasesPerPageMax, isFirstPage = cursor === undefined } = params;
  const period = periodOf(index, params, now);
  refuseIfNotBegun(index, params, now);
  refuseUnknown(index, params);
  const range = cursor === undefined ? period.range : rangeLeft(index, cursor);
  const passes = handoversOf(index, params);
  const known = new Map<string, Particulars>();
  const items = (isFirstPage ? continuingUses(index, range, passes) : []).map(
    ({ key, first }): Release => ({ ...momentOf(index, first), ...particularsOf(index, key, nobody) }),
  );
  const behind = approvalsBehind(index, range);
  const records = new Map<string, ApprovalRecord | undefined>();
  const recordOf = (id: string): ApprovalRecord | [] => {
    if (!records.has(id)) records.set(id, approvalAt(index, id, range.last));
    return records.get(id) ?? [];
  };
  let next: string | undefined;
  index.handovers.scan(range, (position, receipt, grant) => {
    if (!passes(receipt, grant)) return true;
    if (items.length >= limit && items.at(-1)?.position !== position) {
      next = cursorOf({ first: position, last: range.last });
      return false;
    }
    const particulars = known.get(`${receipt} ${grant}`) ?? particularsOf(index, receipt, grant);
    known.set(`${receipt} ${grant}`, particulars);
    const approvals = particulars.kind === "manager_use" ? [] : behind?.(position, grant).flatMap(recordOf);
    items.push({
      position,
      at: index.stamps.textOf(position),
      ...particulars,
      ...(particulars.kind === "lease" && leaseIn(index, position, receipt)),
      ...(approvals?.[0] && { approvals }),
    });
    return true;
  });
  return { ...standpointOf(period, range.last), count: items.length, items, next };
}
