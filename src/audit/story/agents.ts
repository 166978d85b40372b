import type { Placement, SpawnEndCause } from "../../events/agents/controls.js";
import { type StoryLines, who } from "./line.js";

/** Names may hold spaces, so they are quoted. */
const named = (name: string): string => JSON.stringify(name);

function member({ team, agent }: { team: string; agent: string }): string {
  return `${named(agent)} of ${named(team)}`;
}

function worker(data: { team: string; agent: string; generation: number }): string {
  return `${member(data)} (generation ${data.generation})`;
}

function place({ pane, leader, host, isolated }: Placement): string {
  return `${pane === undefined ? "" : `${pane.kind} pane ${pane.id}, `}process ${leader.pid} on ${host}${isolated ? " (isolated, that host says)" : ""}`;
}

const endings: Record<SpawnEndCause, string> = {
  despawned: "was despawned",
  forced: "was ended by force on its own host",
  exited: "exited",
  gone: "was found gone",
  not_started: "did not start",
  abandoned: "was not ready in time",
  superseded: "was spawned again before it was ready",
  evicted: "was taken out of the team by an admin",
};

const outcome = ({ state, reason }: { state: string; reason?: string }): string =>
  reason ? `${state} (${reason})` : state;

export const agentLines = {
  TeamCreated: ({ team, source }, { actor }) =>
    `${who(actor)} ${source ? `imported the dormant team ${named(team)} from ${named(source.root)}` : `created the team ${named(team)}`}`,
  TeamModeChanged: ({ team, mode, epoch }, { actor }) =>
    `${who(actor)} set the mode of ${named(team)} to ${mode}, epoch ${epoch}`,
  TeamContested: ({ team, rival, withdrawn }) =>
    `the agmsg install ${named(rival.root)} ${withdrawn ? "no longer claims" : "also claims"} the team ${named(team)}`,
  SeatIssued: ({ seat, watches }, { actor }) =>
    `${who(actor)} had the seat ${seat} issued${watches ? ` to the watcher of ${watches}` : ""}`,
  AgentJoined: (data, { actor }) => `${who(actor)} bound ${worker(data)} to the seat ${data.seat}, fence ${data.fence}`,
  AgentImported: (data, { actor }) => `${who(actor)} imported the name ${member(data)}, with no authority`,
  ControllerRevoked: (data) => `${member(data)} lost all control that it held under fence ${data.fence}`,
  AgentLeft: (data, { actor }) =>
    `${who(actor)} ended the registration of ${member(data)}${data.cause === "rebound" ? ", to bind it again" : ""}`,
  MessageSent: ({ team, from, to }) => `${member({ team, agent: from })} sent a message to ${named(to)}`,
  MessageImported: ({ team, from, to }, { actor }) =>
    `${who(actor)} imported a message of ${named(team)}, labelled from ${named(from)} to ${named(to)}`,
  MessagesRead: ({ team, messages }, { actor }) =>
    `${who(actor)} marked ${messages.length} of the messages of ${named(team)} as read`,
  SpawnStarted: (data) => `${named(data.controller.agent)} began to spawn ${worker(data)}, as its controller`,
  SpawnReady: (data) =>
    `${worker(data)} was ready as ${place(data.placement)}${data.grant ? `, under ${data.grant}` : ""}`,
  SpawnEnded: (data) =>
    `${worker(data)} ${endings[data.cause]}${data.exit_code === undefined ? "" : `, with exit code ${data.exit_code}`}`,
  ControlRequested: (data, { actor }) =>
    `${who(actor)} submitted ${data.control}, ${named(data.operation)} v${data.version} for ${worker(data)}: ${outcome(data)}`,
  ControlClaimed: (data) => `the watcher of ${member(data)} claimed ${data.control} until ${data.until}`,
  ControlAuthorized: (data) =>
    `${data.control} was authorized as ${data.authorization}, from ${data.findings.local ? "the same" : "another"} host; ${member(data)} is reserved`,
  ControlRefused: (data) => `${data.control} for ${member(data)} ended ${outcome(data)} when it was checked again`,
  ControlEnded: (data) => `${data.control} for ${member(data)} ended ${outcome(data)}`,
} satisfies Partial<StoryLines>;
