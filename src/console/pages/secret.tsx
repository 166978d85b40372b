import type { VNode } from "preact";
import type { TimelineAnswer } from "#built/audit/views.js";
import { counted, figure, versionLabel, visible } from "../format.js";
import { Events } from "../parts/events.js";
import { PeriodChoice } from "../parts/filters.js";
import { Badge, Legend, MomentLink, PrincipalLink } from "../parts/marks.js";
import { ClockWarning, Heading, Loaded, Panel } from "../parts/panel.js";
import { type Column, Pager, Table } from "../parts/table.js";
import { href, type Query, wholeNumber } from "../route.js";
import { useAnswer } from "../use-answer.js";
import { useTrace } from "../use-trace.js";
import { Lanes } from "./lanes.js";

const rows = 25;
const releasesShown = 8;

type Version = TimelineAnswer["versions"][number];
type Held = TimelineAnswer["holders"][number]["grants"][number] & { readonly principal: string };

const versionColumns: Column<Version>[] = [
  { title: "Version", cell: versionLabel },
  { title: "Stored (UTC)", cell: ({ began }) => <MomentLink {...began} /> },
  { title: "Retired (UTC)", cell: ({ ended }) => (ended ? <MomentLink {...ended} /> : <Badge word="current" />) },
  { title: "Releases", kind: "number", cell: ({ releases }) => figure(releases) },
];

const heldColumns: Column<Held>[] = [
  { title: "Principal", cell: (held) => <PrincipalLink {...held} /> },
  { title: "Granted (UTC)", cell: ({ began }) => <MomentLink {...began} /> },
  { title: "Revoked (UTC)", cell: ({ ended }) => (ended ? <MomentLink {...ended} /> : <Badge word="holds" />) },
  { title: "Reason", kind: "prose", cell: ({ reason }) => reason && visible(reason) },
];

function LatestReleases({ secret, from, to }: Query): VNode {
  const filters = { secret, type: "SandboxOpened", from, to };
  const answer = useTrace(filters, releasesShown);
  return (
    <Panel title="Latest releases" tools={<a href={href("trace", filters)}>All in the trace</a>}>
      <Loaded answer={answer}>
        {({ events }) => (
          <Events
            events={events}
            empty="It was not released in this period."
            opens={({ position }) => href("trace", { ...filters, open: position })}
          />
        )}
      </Loaded>
    </Panel>
  );
}

export function Secret({ query }: { query: Query }): VNode {
  const { name: secret = "", from = "@0", to } = query;
  const first_row = wholeNumber(query.row) ?? 0;
  const answer = useAnswer("audit/timeline", { secret, from, to, first_row, rows });
  const tools = (
    <>
      <PeriodChoice from={from} />
      <a class="button" href={href("incident", { secret, from: query.from, to })}>
        Investigate
      </a>
    </>
  );
  return (
    <>
      <Heading title={secret || "Secret"} about="Its versions, who held it, and when it was released." tools={tools} />
      <Loaded answer={answer}>
        {(timeline) => (
          <>
            <Panel title="Timeline" tools={<Legend keys={{ held: "Standing grant", tick: "Releases" }} />}>
              <ClockWarning of={timeline} />
              {timeline.omitted > 0 && (
                <p class="warning">{counted(timeline.omitted, "earlier span")} left out. Choose a shorter period.</p>
              )}
              <Lanes secret={secret} timeline={timeline} />
              <Pager noun="Holders" param="row" first={first_row} size={rows} total={timeline.holder_count} />
            </Panel>
            <div class="pair">
              <Panel title="Holders">
                <Table
                  columns={heldColumns}
                  rows={timeline.holders.flatMap(({ principal, grants }) =>
                    grants.map((each) => ({ ...each, principal })),
                  )}
                  empty="Nobody had a standing grant for it in this period."
                />
              </Panel>
              <Panel title="Versions">
                <Table
                  columns={versionColumns}
                  rows={timeline.versions.toReversed()}
                  empty="It had no value in this period."
                />
              </Panel>
            </div>
            <LatestReleases secret={secret} from={query.from} to={to} />
          </>
        )}
      </Loaded>
    </>
  );
}
