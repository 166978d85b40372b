import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { visible } from "../format.js";
import { Events } from "../parts/events.js";
import { type Field, Filters, periodFields } from "../parts/filters.js";
import { Heading, Loaded, Panel } from "../parts/panel.js";
import { CursorPager } from "../parts/table.js";
import { go, here, href, type Query, wholeNumber } from "../route.js";
import { type TraceFilters, useTrace } from "../use-trace.js";
import { EventDetail } from "./event-detail.js";

const eventsShown = 50;

const usualFields: readonly Field[] = [
  { name: "rid", label: "Request id", hint: "rid_…" },
  { name: "principal", label: "Principal", hint: "service:release" },
  { name: "person", label: "Person", hint: "kim" },
  { name: "stack", label: "Stack", hint: "api" },
  { name: "secret", label: "Secret", hint: "GITHUB_PAT" },
  { name: "run", label: "Run", hint: "deploy-42" },
  { name: "type", label: "Event", hint: "SandboxOpened" },
  { name: "verdict", label: "Verdict", choices: { "": "any", allow: "allow", refuse: "refuse", hold: "hold" } },
  ...periodFields,
];

/** Links lead to these, and each is shown once it is in use. */
const linkedFields: readonly Field[] = [
  { name: "only", label: "Only", choices: { "": "any event", refusals: "refusals", exposure: "its exposure" } },
  { name: "approval", label: "Approval" },
  { name: "grant", label: "Grant" },
  { name: "capability", label: "Capability" },
  { name: "lease", label: "Source of leases" },
  { name: "credential", label: "Credential" },
  { name: "rule", label: "Rule" },
];

export function Trace({ query }: { query: Query }): VNode {
  const fields = [...linkedFields.filter(({ name }) => query[name] !== undefined), ...usualFields];
  const filters: TraceFilters = Object.fromEntries(fields.map(({ name }) => [name, query[name]]));
  const [before, open] = [wholeNumber(query.before), wholeNumber(query.open)];
  // The list holds still while one of its rows is being read.
  const mayFollow = before === undefined && open === undefined;
  const live = mayFollow && query.paused === undefined;
  const page = useTrace(filters, { size: eventsShown, before, live });

  // A link that was shared from the newest page still finds its row when newer ones have pushed it off.
  const older = page.busy ? undefined : page.data?.older;
  useEffect(() => {
    if (open !== undefined && older !== undefined && open < older) go(here({ before: open + 1 }), "replaceState");
  }, [open, older]);

  const follow = (
    <label class="toggle">
      <input
        type="checkbox"
        checked={live}
        disabled={!mayFollow}
        onChange={() => go(here({ paused: live ? 1 : undefined }), "replaceState")}
      />
      Live
    </label>
  );
  return (
    <>
      <Heading title="Trace" about="Every event of the ledger. Open one to see why it went as it did." />
      <div class={open === undefined ? "trace" : "trace opened"}>
        <Filters
          page="trace"
          query={query}
          fields={fields}
          leadsTo={(typed) => href("trace", { ...typed, paused: query.paused })}
        />
        <Panel title="Events, newest first" tools={follow}>
          <Loaded answer={page}>
            {({ events, older, newer, unknown }) => (
              <>
                {unknown && (
                  <p class="warning" role="status">
                    {visible(unknown)}
                  </p>
                )}
                <Events
                  events={events}
                  empty={live ? "No event fits yet. One that does will appear here." : "No event fits."}
                  opens={({ position }) => here({ open: position })}
                  current={open}
                />
                <CursorPager
                  param="before"
                  cursor={query.before}
                  previous={newer}
                  next={older}
                  resets={{ open: undefined }}
                />
              </>
            )}
          </Loaded>
        </Panel>
        {open !== undefined && <EventDetail key={open} position={open} />}
      </div>
    </>
  );
}
