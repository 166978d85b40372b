import type { VNode } from "preact";
import { votesInWords } from "#built/wording/approval-page.js";
import { call, type OpResult } from "../api.js";
import { nextPoll } from "../changes.js";
import { Badge, Sentence, Time } from "../parts/marks.js";
import { Heading, Loaded, Panel } from "../parts/panel.js";
import { type Column, Step, Table } from "../parts/table.js";
import { here, href, type Query } from "../route.js";
import { useLoaded } from "../use-answer.js";
import { Approval } from "./approval.js";

type Summary = OpResult<"approval/list">["items"][number];

const addressOf = ({ id }: Summary): string => href("approvals", { id });

const columns: Column<Summary>[] = [
  {
    title: "Asks to",
    kind: "prose",
    cell: (approval) => (
      <a href={addressOf(approval)}>
        <Sentence text={approval.summary} />
      </a>
    ),
  },
  { title: "As", cell: ({ principal }) => <Sentence text={principal} /> },
  { title: "Asked by", kind: "prose", cell: ({ requested_by }) => <Sentence text={requested_by} /> },
  { title: "Asked", cell: ({ requested_at }) => <Time at={requested_at} /> },
  { title: "Votes", cell: votesInWords },
  { title: "State", cell: ({ state }) => <Badge word={state} /> },
];

interface Listed {
  readonly title: string;
  readonly empty: string;
  readonly state?: "pending";
  /** The query's name for this list's place. */
  readonly param: string;
  readonly query: Query;
}

/** A list has no buttons to vote with, since its rows move as requests arrive. */
function ApprovalList({ title, empty, state, param, query }: Listed): VNode {
  const params = { state, after: query[param] };
  const answer = useLoaded(params, (signal) => call("approval/list", params, signal), nextPoll);
  return (
    <Panel title={title}>
      <Loaded answer={answer}>
        {({ items, next }) => (
          <>
            <Table
              columns={columns}
              rows={items}
              keyOf={({ id }) => id}
              opens={addressOf}
              empty={next === undefined ? empty : "None among these. There are older ones."}
            />
            {(next ?? params.after) && (
              <p class="pager">
                <Step to={params.after !== undefined && here({ [param]: undefined })}>Newest</Step>
                <Step to={next !== undefined && here({ [param]: next })}>Older</Step>
              </p>
            )}
          </>
        )}
      </Loaded>
    </Panel>
  );
}

export function Approvals({ query }: { query: Query }): VNode {
  if (query.id !== undefined) return <Approval key={query.id} id={query.id} />;
  return (
    <>
      <Heading title="Approvals" about="The requests that you made, may vote on or may review." />
      <ApprovalList title="Waiting" empty="Nothing is waiting." state="pending" param="waiting" query={query} />
      <ApprovalList title="All requests" empty="Nothing has been held for approval." param="after" query={query} />
    </>
  );
}
