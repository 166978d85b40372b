import type { VNode } from "preact";
import type { AcceptedFinding, Finding } from "#built/audit/answers.js";
import { figure, inWords, visible } from "../format.js";
import { Options } from "../parts/filters.js";
import { Badge, EventLink, MomentLink, PersonLink, PrincipalLink, Sentence, Time, type Tone } from "../parts/marks.js";
import { Outdated } from "../parts/outdated.js";
import { Loaded, Panel } from "../parts/panel.js";
import { type Column, CursorPager, Table } from "../parts/table.js";
import { go, here, type Query } from "../route.js";
import { useAnswer } from "../use-answer.js";

const findingsShown = 15;

const tones: Record<Finding["kind"], Tone> = {
  witness_disagreed: "bad",
  not_rotated: "bad",
  lease_not_revoked: "bad",
  break_glass: "bad",
  token_after_end: "bad",
  feed_stuck: "bad",
  rule_override: "warn",
  over_budget: "warn",
  reviewed_child: "warn",
  disabled_person_named: "warn",
  pull_any: "plain",
  access_run_out: "plain",
  unused_grant: "plain",
  unused_access: "plain",
};
const choices = { "": "every kind", ...Object.fromEntries(Object.keys(tones).map((kind) => [kind, inWords(kind)])) };

const columns: Column<Finding>[] = [
  { title: "Kind", cell: ({ kind }) => <Badge word={kind} tone={tones[kind]} /> },
  { title: "Finding", kind: "prose", cell: ({ message }) => <Sentence text={message} /> },
  {
    title: "About",
    cell: ({ principal, person }) =>
      person ? <PersonLink person={person} /> : principal && <PrincipalLink principal={principal} />,
  },
  { title: "Since (UTC)", cell: (finding) => <MomentLink {...finding} /> },
];

const acceptedColumns: Column<AcceptedFinding>[] = [
  { title: "Accepted", cell: ({ kind }) => <Badge word={kind} /> },
  ...columns.slice(1, -1),
  {
    title: "Accepted because",
    kind: "prose",
    cell: ({ acceptance }) => <EventLink position={acceptance.position}>{visible(acceptance.reason)}</EventLink>,
  },
  { title: "Until (UTC)", cell: ({ acceptance }) => <Time at={acceptance.until} /> },
];

/** The URL lists the cursor of each page up to this one, since an answer names only the page after it. */
function trailOf({ cursor }: Query): string[] {
  return cursor?.split("_") ?? [];
}

export function Findings({ query }: { query: Query }): VNode {
  const trail = trailOf(query);
  const kind = query.finding as Finding["kind"];
  const answer = useAnswer("audit/findings", { kind, cursor: trail.at(-1), limit: findingsShown });
  const kinds = (
    <select
      aria-label="Kind of finding"
      value={query.finding ?? ""}
      onChange={({ currentTarget }) => go(here({ finding: currentTarget.value, cursor: undefined }))}
    >
      <Options choices={choices} />
    </select>
  );
  const accepted = answer.data?.accepted_total ? ` After them, ${figure(answer.data.accepted_total)} accepted.` : "";
  const about = answer.data && `${figure(answer.data.total)} in all of history, most urgent kind first.${accepted}`;
  return (
    <Panel title="Findings" about={about} tools={kinds}>
      <Loaded answer={answer}>
        {({ items, total, accepted, next, position }) => (
          <>
            {trail.length === 0 && <Outdated of={{ position }} />}
            {(items.length > 0 || total === 0) && (
              <Table columns={columns} rows={items} empty="Nothing needs a reviewer's attention." />
            )}
            {accepted.length > 0 && <Table columns={acceptedColumns} rows={accepted} empty="" />}
            <CursorPager
              param="cursor"
              cursor={query.cursor}
              previous={trail.slice(0, -1).join("_")}
              next={next && [...trail, next].join("_")}
              labels={["First", "Previous", "Next"]}
            />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
