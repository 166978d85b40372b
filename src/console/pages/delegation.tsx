import type { VNode } from "preact";
import type { Run } from "#built/audit/views.js";
import type { OpParams } from "../api.js";
import { type Field, Filters } from "../parts/filters.js";
import { Badge, Legend, Time } from "../parts/marks.js";
import { Heading, Loaded, Panel } from "../parts/panel.js";
import { budgetKeys, runColumns } from "../parts/runs.js";
import { type Column, CursorPager, Table } from "../parts/table.js";
import { here, type Query, wholeNumber } from "../route.js";
import { useAnswer } from "../use-answer.js";
import { GrantTree } from "./grant-tree.js";

const limit = 25;

const fields: readonly Field[] = [
  { name: "run", label: "Run", hint: "deploy-42" },
  { name: "principal", label: "Principal", hint: "service:release" },
  {
    name: "only",
    label: "Show",
    choices: { "": "every run grant", live: "live ones", parents: "those that delegated" },
  },
];

const columns: Column<Run>[] = [
  { title: "Run", cell: ({ grant, run }) => <a href={here({ grant })}>{run}</a> },
  ...runColumns.slice(1),
  { title: "May open", kind: "prose", cell: ({ allow }) => allow.join(", ") },
  { title: "Children", kind: "number", cell: ({ children }) => children || undefined },
  { title: "Minted (UTC)", cell: ({ minted }) => <Time at={minted.at} /> },
  { title: "State", cell: ({ end }) => <Badge word={end?.cause ?? "live"} /> },
];

export function Delegation({ query }: { query: Query }): VNode {
  const { grant, run, principal } = query;
  const only = query.only as OpParams<"audit/runs">["only"];
  const answer = useAnswer("audit/runs", { run, principal, only, before: wholeNumber(query.before), limit });
  const legend = <Legend keys={budgetKeys} />;
  return (
    <>
      <Heading
        title="Delegation"
        about="Open a run grant to see its tree: how the budget went, and what ended each branch."
      />
      {grant !== undefined && <GrantTree key={grant} grant={grant} legend={legend} />}
      <Filters page="delegation" query={query} fields={fields} />
      <Panel title="Run grants, newest first" tools={grant === undefined && legend}>
        <Loaded answer={answer}>
          {({ items, next, previous }) => (
            <>
              <Table
                columns={columns}
                rows={items}
                keyOf={(row) => row.grant}
                opens={(row) => here({ grant: row.grant })}
                isCurrent={(row) => row.grant === grant}
                empty={(run ?? principal ?? only) ? "No run grant fits." : "No run grant has been minted yet."}
              />
              <CursorPager param="before" cursor={query.before} previous={previous} next={next} />
            </>
          )}
        </Loaded>
      </Panel>
    </>
  );
}
