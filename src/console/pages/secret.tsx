import type { VNode } from "preact";
import { counted } from "../format.js";
import { Events } from "../parts/events.js";
import { PeriodChoice } from "../parts/filters.js";
import { Legend } from "../parts/marks.js";
import { Outdated } from "../parts/outdated.js";
import { ClockWarning, Heading, Loaded, Panel } from "../parts/panel.js";
import { Pager } from "../parts/table.js";
import { href, type Query, wholeNumber } from "../route.js";
import { useAnswer } from "../use-answer.js";
import { useTrace } from "../use-trace.js";
import { Lanes, laneKeys } from "./lanes.js";
import { SecretTables } from "./secret-tables.js";

const rows = 25;
const releasesShown = 8;

function LatestReleases({ secret, lease, from, to }: Query): VNode {
  const filters = { secret, lease, only: "exposure", from, to } as const;
  const answer = useTrace(filters, { size: releasesShown, live: true });
  return (
    <Panel title="Latest releases and uses by rules" tools={<a href={href("trace", filters)}>All in the trace</a>}>
      <Loaded answer={answer}>
        {({ events }) => (
          <Events
            events={events}
            empty="It was neither released nor used by a rule in this period."
            opens={({ position }) => href("trace", { ...filters, open: position })}
          />
        )}
      </Loaded>
    </Panel>
  );
}

export function Secret({ query }: { query: Query }): VNode {
  const { name = "", lease, from = "@0", to } = query;
  const subject = lease === undefined ? { secret: name } : { lease };
  const first_row = wholeNumber(query.row) ?? 0;
  const answer = useAnswer("audit/timeline", { ...subject, from, to, first_row, rows });
  const tools = (
    <>
      <PeriodChoice from={from} />
      <a class="button" href={href("incident", { ...subject, from: query.from, to })}>
        Investigate
      </a>
    </>
  );
  return (
    <>
      <Heading
        title={lease === undefined ? name || "Secret" : `lease:${lease}`}
        about={
          lease === undefined
            ? "Its versions, who held it, and when it was released."
            : "Who could take its leases, and when they did."
        }
        tools={tools}
      />
      <Loaded answer={answer}>
        {(timeline) => (
          <>
            <Panel title="Timeline" tools={<Legend keys={laneKeys} />}>
              {to === undefined && <Outdated of={timeline} />}
              <ClockWarning of={timeline} />
              {timeline.omitted > 0 && (
                <p class="warning">{counted(timeline.omitted, "earlier span")} left out. Choose a shorter period.</p>
              )}
              <Lanes subject={subject} timeline={timeline} />
              <Pager noun="Holders" param="row" first={first_row} size={rows} total={timeline.holder_count} />
            </Panel>
            <SecretTables subject={subject} timeline={timeline} />
            <LatestReleases {...subject} from={query.from} to={to} />
          </>
        )}
      </Loaded>
    </>
  );
}
