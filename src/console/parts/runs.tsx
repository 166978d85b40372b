import type { VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Run } from "#built/audit/views.js";
import { duration, figure } from "../format.js";
import { PrincipalLink, RunLink } from "./marks.js";
import type { Column } from "./table.js";

export const budgetKeys = { used: "Spent", carved: "Carved for children", left: "Left" };

export function BudgetBar({ run: { budget, used, carved } }: { run: Run }): VNode {
  const share = (calls: number): { width: string } => ({
    width: `${(100 * calls) / Math.max(budget, used + carved)}%`,
  });
  return (
    <span class="budget">
      <i class="used" style={share(used)} />
      <i class="carved" style={share(carved)} />
    </span>
  );
}

export function budgetLeft({ budget, used, carved }: Run): string {
  const left = budget - used - carved;
  return left < 0 ? `${figure(-left)} over ${figure(budget)}` : `${figure(left)} of ${figure(budget)} left`;
}

/** Counts down from the chassis's time, since the browser's clock may be wrong. The chassis says when it has expired. */
export function TimeLeft({ until, now }: { until: string; now: string }): VNode {
  const deadline = useMemo(() => Date.now() + Date.parse(until) - Date.parse(now), [until, now]);
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return <span title={until}>{duration(deadline - Date.now())}</span>;
}

export const runColumns: readonly Column<Run>[] = [
  { title: "Run", cell: (run) => <RunLink {...run} /> },
  { title: "Principal", cell: (run) => <PrincipalLink {...run} /> },
  {
    title: "Budget",
    cell: (run) => (
      <span>
        <BudgetBar run={run} /> {budgetLeft(run)}
      </span>
    ),
  },
];
