import type { Install } from "../../events/agents/teams.js";
import type { EventData, NewEvent } from "../../events/index.js";
import { memberOf, nameKey, sameInstall, type Team } from "../../projections/agents/teams.js";
import { keyOf, rows } from "../../projections/table.js";
import { accept, type Decider, type Declined, refuse } from "../decision.js";
import { markingRead } from "./messages.js";

const rivalsPerTeamMax = 16;

/** Part of one agmsg team. Nothing in it is a seat, a controller or a placement, so it can confer no authority. */
export interface ImportBatch {
  readonly team: string;
  readonly source: Install;
  readonly agents: readonly Omit<EventData<"AgentImported">, "team">[];
  readonly messages: readonly Omit<EventData<"MessageImported">, "team">[];
}

/** How much of a batch was new. */
export interface Imported {
  readonly agents: number;
  readonly messages: number;
  readonly marked_read: number;
}

function refuseOtherSource(team: Team, source: Install): Declined | undefined {
  if (sameInstall(team.source, source)) return undefined;
  const origin = team.source === undefined ? "was created here" : `was imported from ${team.source.root}`;
  const isNews = team.rivals.length < rivalsPerTeamMax && !team.rivals.some((rival) => sameInstall(rival, source));
  const data = { team: team.name, rival: source, withdrawn: false };
  const message = `a team named ${team.name} ${origin}; rename this one in agmsg, or import it with another --tenant`;
  return refuse("conflict", message, team.source !== undefined && isNews ? [{ type: "TeamContested", data }] : []);
}

function lastOfEach<Item>(items: readonly Item[], keyFor: (item: Item) => string): Item[] {
  return [...new Map(items.map((item) => [keyFor(item), item])).values()];
}

export function importBatch({ team, source, ...batch }: ImportBatch): Decider<Imported> {
  return (state) => {
    const existing = state.teams.get(nameKey(team));
    const refusal = existing && refuseOtherSource(existing, source);
    if (refusal !== undefined) return refusal;

    const idOf = ({ origin }: { origin: string }): number | undefined =>
      state.importedMessages.get(nameKey(team, origin));
    const agents = lastOfEach(batch.agents, ({ agent }) => agent).filter(
      ({ agent }) => !memberOf(state, { team, agent }),
    );
    const given = lastOfEach(batch.messages, ({ origin }) => origin);
    const messages = given.filter((message) => idOf(message) === undefined);
    const readSince = given
      .flatMap((message) => (message.read ? (idOf(message) ?? []) : []))
      .filter((id) => state.messages.get(keyOf(id))?.read === false);
    const events: NewEvent[] = [
      ...(existing === undefined ? [{ type: "TeamCreated" as const, data: { team, source } }] : []),
      ...agents.map((agent) => ({ type: "AgentImported" as const, data: { team, ...agent } })),
      ...messages.map((message) => ({ type: "MessageImported" as const, data: { team, ...message } })),
      ...markingRead(team, readSince),
    ];
    return accept(events, () => ({ agents: agents.length, messages: messages.length, marked_read: readSince.length }));
  };
}

/** Withdraws an install's claim to each contested team that it no longer has, and answers those teams. */
export function withdrawClaims(rival: Install, kept: readonly string[]): Decider<string[]> {
  return (state) => {
    const teams = rows(state.teams)
      .filter(({ name, rivals }) => !kept.includes(name) && rivals.some((known) => sameInstall(known, rival)))
      .map(({ name }) => name);
    return accept(
      teams.map((team) => ({ type: "TeamContested", data: { team, rival, withdrawn: true } })),
      () => teams,
    );
  };
}
