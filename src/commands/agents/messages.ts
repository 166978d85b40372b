import type { SealedRef } from "../../events/fields.js";
import type { NewEvent } from "../../events/index.js";
import type { Message } from "../../projections/agents/messages.js";
import { memberOf, nameKey } from "../../projections/agents/teams.js";
import type { State } from "../../projections/state.js";
import { keyOf, required, rows, under } from "../../projections/table.js";
import { accept, type Decider, isDeclined, refuse, reply } from "../decision.js";
import { noSuchMember } from "./roster.js";
import { type Acting, actingMember, namesHeld, visibleTeam } from "./seats.js";

const unreadPerAgentMax = 10_000;
export const messagesPerPageMax = 100;

function messagesAt(state: State, ids: readonly number[]): Message[] {
  return ids.map((id) => required(state.messages, keyOf(id)));
}

/** The body arrives sealed, so nothing that decides here can read it. */
export function sendMessage(acting: Acting, to: string, body: SealedRef): Decider<Message> {
  return (state, { actor }) => {
    const { team } = acting;
    const sender = actingMember(state, actor, acting);
    if (isDeclined(sender)) return sender;
    const recipient = memberOf(state, { team, agent: to });
    if (recipient === undefined || recipient.state === "left") return noSuchMember(team, to);
    if (recipient.state === "provisioning" || recipient.state === "terminating") {
      return refuse("not_live", `${to} is ${recipient.state}, and takes no work; see: txco agent status ${team} ${to}`);
    }
    if ((state.unreadCounts.get(nameKey(team, to)) ?? 0) >= unreadPerAgentMax) {
      return refuse("too_many", `${to} has ${unreadPerAgentMax} unread messages; wait until it has read some`);
    }
    return accept([{ type: "MessageSent", data: { team, from: sender.agent, to, body } }], (after) => {
      const [id = 0] = rows(after.unreadMessages, { prefix: under(nameKey(team, to)), reverse: true, limit: 1 });
      return required(after.messages, keyOf(id));
    });
  };
}

/** The oldest unread messages of one name, from those later than `after`. */
export function unreadOf(state: State, team: string, agent: string, after?: number): Message[] {
  const name = nameKey(team, agent);
  const range = { prefix: under(name), after: after === undefined ? undefined : keyOf(name, after) };
  return messagesAt(state, rows(state.unreadMessages, { ...range, limit: messagesPerPageMax }));
}

export function readInbox(acting: Acting, after: number | undefined): Decider<Message[]> {
  return (state, { actor }) => {
    const member = actingMember(state, actor, acting);
    return isDeclined(member) ? member : reply(unreadOf(state, member.team, member.agent, after));
  };
}

export function markingRead(team: string, messages: readonly number[]): NewEvent[] {
  return messages.length === 0 ? [] : [{ type: "MessagesRead", data: { team, messages: [...new Set(messages)] } }];
}

/** Marks those of the messages that are unread and addressed to the seat, and answers how many that was. */
export function markRead(team: string, ids: readonly number[]): Decider<number> {
  return (state, { actor }) => {
    const names = namesHeld(state, actor.id, team).map(({ agent }) => nameKey(team, agent));
    const unread = ids.filter((id) => names.some((name) => state.unreadMessages.get(keyOf(name, id)) !== undefined));
    return accept(markingRead(team, unread), () => new Set(unread).size);
  };
}

export interface HistoryQuery {
  readonly team: string;
  readonly agent?: string | undefined;
  readonly limit: number;
  /** Only messages that come before this one. */
  readonly before?: number | undefined;
}

/** The latest messages, newest first, and whether there are earlier ones. */
export function readHistory(query: HistoryQuery): Decider<{ messages: Message[]; more: boolean }> {
  return (state, { actor }) => {
    const { team, agent, limit, before } = query;
    const visible = visibleTeam(state, actor, team);
    if (isDeclined(visible)) return visible;
    const last = before === undefined ? undefined : state.messages.get(keyOf(before));
    if (before !== undefined && last?.team !== team) return refuse("not_found", `the team has no message ${before}`);
    const [index, name] =
      agent === undefined ? [state.teamMessages, nameKey(team)] : [state.agentMessages, nameKey(team, agent)];
    const after = last && keyOf(name, last.at, last.id);
    const ids = rows(index, { prefix: under(name), after, reverse: true, limit: limit + 1 });
    return reply({ messages: messagesAt(state, ids.slice(0, limit)), more: ids.length > limit });
  };
}
