import type { VNode } from "preact";
import { Events } from "../parts/events.js";
import { type Field, Filters, periodFields } from "../parts/filters.js";
import { Heading, Loaded, Panel } from "../parts/panel.js";
import { CursorPager } from "../parts/table.js";
import { go, here, type Query, wholeNumber } from "../route.js";
import { type TraceFilters, useTrace } from "../use-trace.js";
import { EventDetail } from "./event-detail.js";

const eventsShown = 50;

const usualFields: readonly Field[] = [
  { name: "principal", label: "Principal", hint: "service:release" },
  { name: "secret", label: "Secret", hint: "GITHUB_PAT" },
  { name: "run", label: "Run", hint: "deploy-42" },
  { name: "type", label: "Event", hint: "SandboxOpened" },
  { name: "verdict", label: "Verdict", choices: { "": "any", allow: "allow", refuse: "refuse" } },
  ...periodFields,
];

/** Links lead to these, and each is shown once it is in use. */
const linkedFields: readonly Field[] = [
  { name: "rid", label: "Request" },
  { name: "grant", label: "Grant" },
  { name: "capability", label: "Capability" },
  { name: "credential", label: "Credential" },
];

export function Trace({ query }: { query: Query }): VNode {
  const fields = [...linkedFields.filter(({ name }) => query[name] !== undefined), ...usualFields];
  const filters: TraceFilters = Object.fromEntries(fields.map(({ name }) => [name, query[name]]));
  const [before, open] = [wholeNumber(query.before), wholeNumber(query.open)];
  if (before) filters.to = `@${before - 1}`;
  // The list holds still while one of its rows is being read.
  const mayFollow = filters.to === undefined && open === undefined;
  const live = mayFollow && query.paused === undefined;
  const page = useTrace(filters, eventsShown, live);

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
        <Filters page="trace" query={query} fields={fields} />
        <Panel title="Events, newest first" tools={follow}>
          <Loaded answer={page}>
            {({ events, before: next }) => (
              <>
                <Events
                  events={events}
                  empty={live ? "No event fits yet. One that does will appear here." : "No event fits."}
                  opens={({ position }) => here({ open: position })}
                  current={open}
                />
                <CursorPager param="before" cursor={query.before} next={next} />
              </>
            )}
          </Loaded>
        </Panel>
        {open !== undefined && <EventDetail key={open} position={open} />}
      </div>
    </>
  );
}
