import type { VNode } from "preact";
import type { ActivityAnswer } from "#built/audit/views.js";
import type { OpResult } from "../api.js";
import { counted, duration, figure, sum, utc } from "../format.js";
import { ActivityChart } from "../parts/activity-chart.js";
import { Download } from "../parts/download.js";
import { PeriodChoice } from "../parts/filters.js";
import { Tile } from "../parts/marks.js";
import { ClockWarning, Empty, Facts, Heading, Loaded, Panel } from "../parts/panel.js";
import { runColumns, TimeLeft } from "../parts/runs.js";
import { Table } from "../parts/table.js";
import { href, type Query, tenant, txco } from "../route.js";
import { type Answer, useAnswer } from "../use-answer.js";
import { Feeds } from "./feeds.js";
import { Findings } from "./findings.js";
import { Witnesses } from "./witnesses.js";

const liveGrantsShown = 6;

function LiveGrants({ answer }: { answer: Answer<OpResult<"audit/runs">> }): VNode {
  const total = answer.data?.live_count ?? 0;
  const all = total > liveGrantsShown && <a href={href("delegation", { only: "live" })}>All {figure(total)}</a>;
  return (
    <Panel title="Live run grants" tools={all}>
      <Loaded answer={answer}>
        {({ items, now }) => (
          <Table
            columns={[
              ...runColumns,
              { title: "Time left", kind: "number", cell: (run) => <TimeLeft until={run.expires_at} now={now} /> },
            ]}
            rows={items}
            empty="No work holds a run grant now."
          />
        )}
      </Loaded>
    </Panel>
  );
}

function Verified({ status: { last_verified: last, size } }: { status: OpResult<"ledger/status"> }): VNode {
  if (last !== undefined) return <>{`${utc(last.at)} UTC, ${counted(size - last.size, "event")} ago`}</>;
  return (
    <>
      Never. Run <code>{txco("ledger verify")}</code>
    </>
  );
}

function Checkpoint(): VNode {
  const head = useAnswer("ledger/checkpoint", {});
  const status = useAnswer("ledger/status", {});
  const { data: signed } = head;
  const keep = signed && (
    <Download make={async () => new File([signed.checkpoint], `${tenant}-${signed.size}.checkpoint`)}>
      Download
    </Download>
  );
  return (
    <Panel title="Checkpoint" tools={keep}>
      <Loaded answer={head}>
        {({ origin, size, root }) => (
          <Facts
            facts={{
              Events: figure(size),
              Root: <code>{root}</code>,
              Ledger: <code>{origin}</code>,
              "Last verified": <Loaded answer={status}>{(data) => <Verified status={data} />}</Loaded>,
            }}
          />
        )}
      </Loaded>
    </Panel>
  );
}

function Totals({ activity, period }: { activity: ActivityAnswer | undefined; period: Query }): VNode {
  type Series = "releases" | "openings" | "calls" | "rule_uses" | "network_uses" | "echoes" | "refusals";
  const traced = (series: Series, filter: Query, noun?: string): VNode | undefined => {
    const total = activity && sum(activity[series]);
    if (total === undefined) return undefined;
    return <a href={href("trace", { ...filter, ...period })}>{noun ? counted(total, noun) : figure(total)}</a>;
  };
  const opened = { type: "SandboxOpened" };
  const releasesNote = activity && (
    <>
      in {traced("openings", opened, "opening")}
      {sum(activity.rule_uses) > 0 && <>, and {traced("rule_uses", { type: "SecretUsed" }, "use")} by rules</>}
    </>
  );
  const networkNote = activity && sum(activity.network_uses) > 0 && (
    <>
      and {traced("network_uses", { type: "NetworkCalled" }, "request")} through the network
      {sum(activity.echoes) > 0 && <>, with {traced("echoes", { type: "SecretEchoed" }, "echoed secret")}</>}
    </>
  );
  return (
    <>
      <Tile label="Releases" note={releasesNote}>
        {traced("releases", opened)}
      </Tile>
      <Tile label="Capability calls" note={networkNote || undefined}>
        {traced("calls", { type: "CapabilityCalled" })}
      </Tile>
      <Tile label="Refusals">{traced("refusals", { only: "refusals" })}</Tile>
    </>
  );
}

export function Overview({ query }: { query: Query }): VNode {
  const { from = "30d", to } = query;
  const activity = useAnswer("audit/activity", { from, to });
  const live = useAnswer("audit/runs", { only: "live", limit: liveGrantsShown });
  const quiet = activity.data && sum(activity.data.releases) + sum(activity.data.refusals) === 0;
  const width =
    activity.data &&
    !quiet &&
    `Each bar is ${duration(activity.data.buckets.seconds * 1000)}. Click one to trace it, or use ← → and Enter.`;
  return (
    <>
      <Heading title="Overview" tools={<PeriodChoice from={from} />} />
      <div class="tiles">
        <Totals activity={activity.data} period={{ from, to }} />
        <Tile label="Live run grants">
          {live.data && <a href={href("delegation", { only: "live" })}>{figure(live.data.live_count)}</a>}
        </Tile>
      </div>
      <Panel title="Releases and refusals" about={width}>
        <Loaded answer={activity}>
          {(data) => (
            <>
              <ClockWarning of={data} />
              {quiet ? (
                <Empty>No opening released anything in this period, and nothing was refused.</Empty>
              ) : (
                <ActivityChart activity={data} asked={{ from, to }} />
              )}
            </>
          )}
        </Loaded>
      </Panel>
      <div class="pair">
        <LiveGrants answer={live} />
        <Checkpoint />
      </div>
      <Feeds />
      <Witnesses />
      <Findings query={query} />
    </>
  );
}
