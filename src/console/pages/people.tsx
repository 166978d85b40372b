import type { VNode } from "preact";
import type { PeopleAnswer, PersonAccess, Usage, WorkloadAccess } from "#built/audit/views.js";
import { figure, utc, visible } from "../format.js";
import { Members } from "../parts/actors.js";
import { type Field, Filters } from "../parts/filters.js";
import { Badge, PersonLink, PrincipalLink, ResourceLink, Sentence, Time } from "../parts/marks.js";
import { Outdated } from "../parts/outdated.js";
import { ClockWarning, Heading, Loaded, Panel } from "../parts/panel.js";
import { type Column, Pager, Table } from "../parts/table.js";
import { href, type Query, txco, wholeNumber } from "../route.js";
import { useAnswer } from "../use-answer.js";

const rows = 50;
/** A longer list is folded, so that one person does not fill the page. */
const unfoldedMax = 6;

const fields: readonly Field[] = [{ name: "at", label: "As of (UTC)", hint: "now, 2026-03-02, 7d or @120" }];

function Folded({ noun, children }: { noun: string; children: VNode[] }): VNode {
  if (children.length <= unfoldedMax) return <div>{children}</div>;
  return (
    <details>
      <summary>
        {figure(children.length)} {noun}
      </summary>
      {children}
    </details>
  );
}

function Terms({ principal, sandboxes, until, entry }: PersonAccess["may_run"][number]): VNode {
  return (
    <div title={entry}>
      <PrincipalLink principal={principal} /> {sandboxes?.join(", ")}
      {until && <span class="muted"> until {utc(until)}</span>}
    </div>
  );
}

function Name({ handle, name, disabled }: PersonAccess): VNode {
  return (
    <div>
      <PersonLink person={handle} /> {disabled && <Badge word="disabled" />}
      {name && <div class="muted">{visible(name)}</div>}
    </div>
  );
}

const lastRelease: Column<Usage> = {
  title: "Last release (UTC)",
  cell: ({ last_release_at: at }) => at && <Time at={at} />,
};

const personColumns: Column<PersonAccess>[] = [
  { title: "Person", cell: (person) => <Name {...person} /> },
  { title: "Groups", kind: "prose", cell: ({ groups }) => groups.join(", ") },
  {
    title: "Roles",
    kind: "prose",
    cell: ({ roles, edits }) => [...roles, ...edits.map((stack) => `editor of ${stack}`)].join(", "),
  },
  {
    title: "May run",
    kind: "prose",
    cell: ({ may_run, roles }) =>
      roles.includes("operator")
        ? "anything"
        : may_run.length > 0 && (
            <Folded noun="entries">
              {may_run.map((terms) => (
                <Terms key={terms.entry} {...terms} />
              ))}
            </Folded>
          ),
  },
  {
    title: "Still knows",
    kind: "prose",
    cell: ({ current }) =>
      current.length > 0 && (
        <Folded noun="secrets">
          {current.map((name) => (
            <div key={name}>
              <ResourceLink name={name} />
            </div>
          ))}
        </Folded>
      ),
  },
  {
    title: "Releases",
    kind: "number",
    cell: ({ handle: person, releases }) =>
      releases === 0 ? "0" : <a href={href("trace", { person, only: "exposure" })}>{figure(releases)}</a>,
  },
  lastRelease,
];

const groupColumns: Column<PeopleAnswer["groups"][number]>[] = [
  { title: "Group", cell: ({ name }) => name },
  { title: "Members", kind: "prose", cell: (group) => <Members {...group} /> },
];

const workloadColumns: Column<WorkloadAccess>[] = [
  { title: "Workload", kind: "prose", cell: ({ name }) => <Sentence text={name} /> },
  {
    title: "May be",
    kind: "prose",
    cell: ({ principal, ...rest }) => (principal === undefined ? rest.role : <Terms principal={principal} {...rest} />),
  },
  { title: "Declared in", kind: "prose", cell: ({ entry }) => entry },
  { title: "Releases", kind: "number", cell: ({ releases }) => figure(releases) },
  lastRelease,
];

export function People({ query }: { query: Query }): VNode {
  const first_row = wholeNumber(query.row) ?? 0;
  const answer = useAnswer("audit/people", { at: query.at, first_row, rows });
  return (
    <>
      <Heading
        title="People"
        about="Who may run what, and what they have received. Open a person for their exposure."
      />
      <Filters page="people" query={query} fields={fields} />
      <Loaded answer={answer}>
        {(roster) => (
          <>
            <Panel title="People" about={roster.position >= 0 && `As of event @${roster.position}.`}>
              {query.at === undefined && <Outdated of={roster} />}
              <ClockWarning of={roster} />
              <Table
                columns={personColumns}
                rows={roster.items}
                empty={`Nobody has been added. An operator adds a person with: ${txco("person add HANDLE")}`}
              />
              <Pager noun="People" param="row" first={first_row} size={rows} total={roster.total} />
            </Panel>
            <Panel title="Groups" about="A member whom only an issuer vouches for is named while their sign-in lasts.">
              <Table columns={groupColumns} rows={roster.groups} empty="TENANT.yaml declares no group." />
            </Panel>
            <Panel title="Workloads">
              <Table columns={workloadColumns} rows={roster.workloads} empty="No file names a workload." />
            </Panel>
          </>
        )}
      </Loaded>
    </>
  );
}
