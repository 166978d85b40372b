import type { VNode } from "preact";
import type { RegistrationView, TeamView } from "#built/features/agents/views.js";
import { figure, visible } from "../format.js";
import { Badge, Time } from "../parts/marks.js";
import { Empty, Heading, Loaded, Panel } from "../parts/panel.js";
import { type Column, Table } from "../parts/table.js";
import { href, type Query } from "../route.js";
import { useAnswer } from "../use-answer.js";
import { AgentHistory } from "./agent-history.js";

function linkTo({ team, agent }: { team: string; agent?: string }): string {
  return href("agents", { team, agent });
}

const teamColumns: Column<TeamView>[] = [
  { title: "Team", kind: "prose", cell: (row) => <a href={linkTo(row)}>{visible(row.team)}</a> },
  { title: "Mode", cell: ({ mode }) => <Badge word={mode} /> },
  { title: "Epoch", kind: "number", cell: ({ epoch }) => epoch },
];

const memberColumns: Column<RegistrationView>[] = [
  { title: "Agent", kind: "prose", cell: (row) => <a href={linkTo(row)}>{visible(row.agent)}</a> },
  { title: "State", cell: (row) => <Badge word={row.recovery_required ? "needs_recovery" : row.state} /> },
  { title: "Type", cell: ({ type }) => type && visible(type) },
  { title: "Controller", cell: ({ spawn }) => spawn && visible(spawn.controller.agent) },
  { title: "Generation", kind: "number", cell: ({ generation }) => generation },
  { title: "Unread", kind: "number", cell: ({ unread }) => figure(unread) },
  { title: "Since (UTC)", cell: ({ since }) => <Time at={since} /> },
];

function Teams({ teams, query }: { teams: readonly TeamView[]; query: Query }): VNode {
  const team = query.team ?? (teams[0] as TeamView).team;
  const roster = useAnswer("agent/list", { team, include_left: true });
  const members = roster.data?.team === team ? roster.data.items : [];
  // Workers are the ones that have generations and controls to show.
  const agent = query.agent ?? (members.find(({ spawn }) => spawn) ?? members[0])?.agent;
  return (
    <>
      <div class="pair aside">
        <Panel title="Teams">
          <Table columns={teamColumns} rows={teams} opens={linkTo} isCurrent={(row) => row.team === team} empty="" />
        </Panel>
        <Panel title={`Members of ${visible(team)}`}>
          <Loaded answer={roster}>
            {({ items }) => (
              <Table
                columns={memberColumns}
                rows={items}
                keyOf={(row) => row.agent}
                opens={linkTo}
                isCurrent={(row) => row.agent === agent}
                empty="Nobody has joined this team."
              />
            )}
          </Loaded>
        </Panel>
      </div>
      {agent !== undefined && (
        <AgentHistory key={`${team}/${agent}`} team={team} agent={agent} chosen={query.agent !== undefined} />
      )}
    </>
  );
}

export function Agents({ query }: { query: Query }): VNode {
  const answer = useAnswer("agent/teams", {});
  return (
    <>
      <Heading title="Agents" about="Teams, each name's generations, and what became of every control." />
      <Loaded answer={answer}>
        {({ items }) =>
          items.length > 0 ? (
            <Teams teams={items} query={query} />
          ) : (
            <Panel title="Teams">
              <Empty>
                This tenant has no team yet. One begins with <code>txco agent join TEAM NAME</code>
              </Empty>
            </Panel>
          )
        }
      </Loaded>
    </>
  );
}
