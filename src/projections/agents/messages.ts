import type { SealedRef } from "../../events/fields.js";
import type { Projection, TablesOf } from "../projection.js";
import { keyOf, required } from "../table.js";
import { nameKey } from "./teams.js";

export interface Message {
  /** The position of its event. */
  readonly id: number;
  readonly team: string;
  readonly from: string;
  readonly to: string;
  readonly at: string;
  readonly body: SealedRef;
  readonly read: boolean;
  readonly imported: boolean;
}

export interface MessageRows {
  /** By id. */
  messages: Message;
  /** Ids, by team, time and id. */
  teamMessages: number;
  /** Ids, by team, sender or recipient, time and id. */
  agentMessages: number;
  /** Ids, by team, recipient and id. */
  unreadMessages: number;
  /** How many are unread, by team and recipient. */
  unreadCounts: number;
  /** Ids, by team and the message's name in agmsg. */
  importedMessages: number;
}

type Tables = TablesOf<MessageRows>;

function countUnread(tables: Tables, { team, to }: Message, change: number): void {
  tables.unreadCounts.set(nameKey(team, to), (tables.unreadCounts.get(nameKey(team, to)) ?? 0) + change);
}

/** History is in order of time, since an import may bring messages that are older than those already here. */
function store(tables: Tables, message: Message): void {
  const { id, team, from, to, at } = message;
  tables.messages.set(keyOf(id), message);
  tables.teamMessages.set(keyOf(nameKey(team), at, id), id);
  for (const agent of [from, to]) tables.agentMessages.set(keyOf(nameKey(team, agent), at, id), id);
  if (message.read) return;
  tables.unreadMessages.set(keyOf(nameKey(team, to), id), id);
  countUnread(tables, message, 1);
}

export const messageTables: Projection<MessageRows> = {
  tables: ["messages", "teamMessages", "agentMessages", "unreadMessages", "unreadCounts", "importedMessages"],
  folds: {
    MessageSent: (tables, { position: id, at, data }) =>
      store(tables, { id, at, ...data, read: false, imported: false }),
    MessageImported(tables, { position: id, data: { origin, sent_at: at, ...data } }) {
      store(tables, { id, at, ...data, imported: true });
      tables.importedMessages.set(nameKey(data.team, origin), id);
    },
    MessagesRead(tables, { data }) {
      for (const id of data.messages) {
        const message = required(tables.messages, keyOf(id));
        tables.messages.set(keyOf(id), { ...message, read: true });
        tables.unreadMessages.delete(keyOf(nameKey(message.team, message.to), id));
        countUnread(tables, message, -1);
      }
    },
  },
};
