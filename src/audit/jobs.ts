import { Refused } from "../ledger/errors.js";
import { lookBack, spending } from "./explain/lookups.js";
import { feedBatch } from "./feeds/batch.js";
import type { AuditIndex } from "./index/audit-index.js";
import type { PositionRange } from "./index/segments.js";
import type { IndexedLedger } from "./indexed-ledger.js";
import { activity } from "./questions/activity.js";
import { approvalEvents } from "./questions/approvals.js";
import { exposure } from "./questions/exposure.js";
import { findings } from "./questions/findings.js";
import { holders } from "./questions/holders.js";
import { holdings } from "./questions/holdings.js";
import { identify } from "./questions/identify.js";
import { people } from "./questions/people.js";
import { releaseKinds } from "./questions/release-kinds.js";
import { releases } from "./questions/releases.js";
import { runs, tree } from "./questions/runs.js";
import { timeline } from "./questions/timeline.js";
import { trace } from "./questions/trace.js";
import { periodOf, type When } from "./questions/when.js";
import { reportPart } from "./report/part.js";
import { scopeOfReport } from "./report/scope.js";

async function bodies(
  index: AuditIndex,
  positions: readonly number[],
  _now: number,
  ledger: IndexedLedger,
): Promise<string[]> {
  const beyond = positions.find((position) => position >= index.size);
  if (beyond !== undefined) {
    throw new Refused("not_found", `there is no event at position ${beyond}; the last is at ${index.size - 1}`);
  }
  const found: string[] = [];
  for await (const body of ledger.bodies(index, positions)) found.push(body);
  return found;
}

/** What the worker can be asked. Each runs on an index that has reached the head it was asked at. */
export const jobs = {
  catchUp: (_index: AuditIndex, _params: undefined): void => undefined,
  bodies,
  trace,
  feedBatch,
  releases,
  releaseKinds,
  holders,
  exposure,
  findings,
  identify,
  activity,
  holdings,
  people,
  timeline,
  runs,
  tree,
  scopeOfReport,
  reportPart,
  approvalEvents,
  lookBack,
  spending,
  range: (index: AuditIndex, when: When, now: number): PositionRange => periodOf(index, when, now).range,
};

export type JobName = keyof typeof jobs;
export type JobParams<Name extends JobName> = Parameters<(typeof jobs)[Name]>[1];
export type JobAnswer<Name extends JobName> = Awaited<ReturnType<(typeof jobs)[Name]>>;
export type Job = (index: AuditIndex, params: unknown, now: number, ledger: IndexedLedger) => unknown;
