import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { OpResult } from "../api.js";
import { counted, visible } from "../format.js";
import { Badge, Time, type Tone } from "../parts/marks.js";
import { Loaded, Panel } from "../parts/panel.js";
import { type Column, Table } from "../parts/table.js";
import { useAnswer } from "../use-answer.js";

type Witness = OpResult<"witness/list">["items"][number];

/** Cosigning adds no event, so nothing else would tell the page to look again. */
const refreshMs = 3000;

const tones: Record<Witness["status"], Tone> = {
  cosigning: "good",
  waiting: "plain",
  failing: "warn",
  fork: "bad",
  rollback: "bad",
};

const columns: Column<Witness>[] = [
  { title: "Witness", cell: ({ name }) => <code>{name}</code> },
  { title: "Status", cell: ({ status }) => <Badge word={status} tone={tones[status]} /> },
  { title: "Behind by", kind: "number", cell: ({ lag }) => counted(lag, "event") },
  { title: "Last cosigned (UTC)", cell: ({ cosigned_at }) => (cosigned_at ? <Time at={cosigned_at} /> : "never") },
  {
    title: "Needs attention",
    kind: "prose",
    cell: ({ last_error, needs_new_key }) =>
      visible(last_error ?? (needs_new_key ? "it has not been given the ledger's new key" : "")),
  },
];

/** Nothing for a tenant that has none. */
export function Witnesses(): VNode | null {
  const answer = useAnswer("witness/list", {});
  const shown = answer.error !== undefined || Boolean(answer.data?.count);
  useEffect(() => {
    const timer = shown ? setInterval(answer.retry, refreshMs) : undefined;
    return () => clearInterval(timer);
  }, [shown]);
  if (!shown) return null;
  return (
    <Panel title="Witnesses">
      <Loaded answer={{ ...answer, busy: false }}>
        {({ items }) => <Table columns={columns} rows={items} empty="" />}
      </Loaded>
    </Panel>
  );
}
