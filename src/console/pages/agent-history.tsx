import type { VNode } from "preact";
import type { ControlView, SpawnView } from "#built/features/agents/views.js";
import { figure, inWords, utc, visible } from "../format.js";
import { Badge, EventLink, RunLink, Sentence, Time } from "../parts/marks.js";
import { Loaded, Panel } from "../parts/panel.js";
import { type Column, Table } from "../parts/table.js";
import { shellWord, txco } from "../route.js";
import { useAnswer } from "../use-answer.js";
import { useInView } from "../use-in-view.js";

const limit = 1000;

function whereOf({ placement }: SpawnView): string | undefined {
  if (placement === undefined) return undefined;
  const where = placement.pane ? `${placement.pane.kind} ${placement.pane.id}` : `process ${placement.leader.pid}`;
  return placement.isolated ? `${where}, isolated` : where;
}

const generationColumns: Column<SpawnView>[] = [
  { title: "Generation", cell: ({ generation }) => generation },
  {
    title: "State",
    cell: ({ state, cause, exit_code, recovery_required }) => (
      <span>
        <Badge word={recovery_required ? "needs_recovery" : (cause ?? state)} />{" "}
        {exit_code !== undefined && `exit ${exit_code}`}
      </span>
    ),
  },
  {
    title: "Controller",
    kind: "prose",
    cell: ({ controller }) => `${visible(controller.agent)}${controller.revoked ? " (revoked)" : ""}`,
  },
  { title: "Placement", cell: whereOf },
  { title: "Run grant", cell: ({ grant }) => grant && <RunLink grant={grant} run={grant} /> },
  { title: "Started (UTC)", cell: ({ started_at }) => <Time at={started_at} /> },
  { title: "Ended (UTC)", cell: ({ ended_at }) => ended_at && <Time at={ended_at} /> },
];

function Steps({ control: { steps, reason } }: { control: ControlView }): VNode {
  return (
    <ol class="steps">
      {steps.map(({ state, at, position }, step) => (
        <li key={position}>
          <Badge word={state} /> {step === steps.length - 1 && reason && `${inWords(reason)} `}
          <EventLink position={position}>{utc(at).slice(11)}</EventLink>
        </li>
      ))}
    </ol>
  );
}

function controlColumns(senders: Readonly<Record<string, string[]>>): Column<ControlView>[] {
  const sender = ({ issuer }: ControlView): VNode => (
    <Sentence text={senders[issuer]?.length ? `${senders[issuer].join(", ")} (${issuer})` : issuer} />
  );
  return [
    { title: "Generation", cell: ({ generation }) => generation },
    { title: "Day (UTC)", cell: ({ steps: [first] }) => first && utc(first.at).slice(0, 10) },
    { title: "Sent by", kind: "prose", cell: sender },
    { title: "States", kind: "prose", cell: (control) => <Steps control={control} /> },
    { title: "Control", cell: ({ id }) => <code>{id}</code> },
  ];
}

export function AgentHistory({ team, agent, chosen }: { team: string; agent: string; chosen: boolean }): VNode {
  const answer = useAnswer("agent/status", { team, agent, limit });
  const frame = useInView<HTMLDivElement>(chosen ? answer.data?.agent : undefined);
  return (
    <div ref={frame}>
      <Loaded answer={answer}>
        {({ generations, controls, senders, more, recovery_required }) => (
          <>
            <Panel
              title={`Generations of ${visible(agent)}`}
              about={more && `Only the latest ${figure(limit)} are listed.`}
            >
              {recovery_required && (
                <p class="warning">
                  Its teardown did not finish, so it may still be running. On its host, run{" "}
                  <code>{visible(txco(`agent recover ${shellWord(team)} ${shellWord(agent)}`))}</code>
                </p>
              )}
              <Table
                columns={generationColumns}
                rows={generations}
                empty="It joined by itself, and was never spawned."
              />
            </Panel>
            <Panel title={`Controls for ${visible(agent)}`}>
              <Table columns={controlColumns(senders)} rows={controls} empty="Nobody has asked to despawn it." />
            </Panel>
          </>
        )}
      </Loaded>
    </div>
  );
}
