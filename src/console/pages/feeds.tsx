import type { VNode } from "preact";
import type { OpResult } from "../api.js";
import { figure, visible } from "../format.js";
import { Badge, Time, type Tone } from "../parts/marks.js";
import { Loaded, Panel } from "../parts/panel.js";
import { type Column, Table } from "../parts/table.js";
import { useAnswer } from "../use-answer.js";

type Feed = OpResult<"feed/list">["items"][number];

const tones: Record<Feed["state"], Tone> = {
  current: "good",
  sending: "plain",
  failing: "warn",
  stuck: "bad",
  disabled: "bad",
};

const columns: Column<Feed>[] = [
  { title: "Feed", cell: ({ name, removed }) => (removed ? `${name} (removed)` : name) },
  { title: "State", cell: ({ state }) => <Badge word={state} tone={tones[state]} /> },
  { title: "Sends", kind: "prose", cell: ({ format, url }) => `${format} to ${visible(url)}` },
  { title: "Events behind", kind: "number", cell: ({ lag }) => figure(lag) },
  { title: "Last delivered (UTC)", cell: ({ last_delivered_at: at }) => at && <Time at={at} /> },
  { title: "Last error", kind: "prose", cell: ({ last_error = "" }) => visible(last_error) },
];

/** A tenant with no feeds has no panel. */
export function Feeds(): VNode | null {
  const answer = useAnswer("feed/list", {});
  if (answer.error === undefined && !answer.data?.count) return null;
  return (
    <Panel title="Feeds">
      <Loaded answer={answer}>{({ items }) => <Table columns={columns} rows={items} empty="No feeds." />}</Loaded>
    </Panel>
  );
}
