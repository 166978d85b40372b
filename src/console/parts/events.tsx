import type { VNode } from "preact";
import { counted } from "../format.js";
import { useInView } from "../use-in-view.js";
import type { Traced } from "../use-trace.js";
import { Badge, Sentence, Time } from "./marks.js";
import { Table } from "./table.js";

const handOvers = ["SandboxOpened", "CapabilityCalled", "NetworkCalled"];

function verdictOf({ type, data }: Traced): string | undefined {
  if ((data.code ?? data.reason) === "approval_required") return "hold";
  if (
    type === "ApprovalDenied" ||
    /Refus(ed|als)/.test(type) ||
    (type === "ControlRequested" && data.state !== "pending")
  )
    return "refuse";
  return handOvers.includes(type) ? "allow" : type === "RequestDecided" ? String(data.verdict) : undefined;
}

function Story({ event }: { event: Traced }): VNode {
  const verdict = verdictOf(event);
  return (
    <span>
      {verdict && <Badge word={verdict} />} <Sentence text={event.story} />
      {event.ended && <span class="muted"> (and so ended {counted(event.ended.length, "run grant")})</span>}
    </span>
  );
}

interface EventsProps {
  readonly events: readonly Traced[];
  readonly empty: string;
  readonly opens: (event: Traced) => string;
  readonly current?: number | undefined;
}

export function Events({ events, empty, opens, current }: EventsProps): VNode {
  const link = (event: Traced): VNode => (
    <a id={`event-${event.position}`} href={opens(event)}>
      @{event.position}
    </a>
  );
  const frame = useInView<HTMLDivElement>(
    events.find(({ position }) => position === current)?.position,
    "[aria-current=true]",
  );
  return (
    <div class="events" ref={frame}>
      <Table<Traced>
        columns={[
          { title: "Position", cell: link },
          { title: "Time (UTC)", cell: ({ at }) => <Time at={at} /> },
          { title: "Event", cell: ({ type }) => type },
          { title: "What happened", kind: "prose", cell: (event) => <Story event={event} /> },
        ]}
        rows={events}
        keyOf={({ position }) => position}
        isCurrent={({ position }) => position === current}
        {...{ empty, opens }}
      />
    </div>
  );
}
