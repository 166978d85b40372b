import { isUtf8 } from "node:buffer";
import { setTimeout as sleep } from "node:timers/promises";
import type { OpResult, TxcoClient } from "../../client/index.js";
import { subscribe } from "../../client/subscription.js";
import { isPassing } from "../../client/transport.js";
import { messageBytesMax, messagesPerEventMax } from "../../events/agents/teams.js";
import { clientOf } from "../../lifecycle/seat-file.js";
import { chunksOf } from "../../system/chunks.js";
import { erasedNote } from "../../wording/erased.js";
import { usageError } from "../io/errors.js";
import { type Column, printLine } from "../io/output.js";
import { readBounded } from "../io/secret-input.js";
import { note, type Session } from "../session.js";
import { currentSeat, teamClient } from "./connection.js";
import type { Acting } from "./roster.js";

const historyPageMax = 100;
const reconnectMs = 500;

type Message = OpResult<"agent/inbox">["items"][number];

const bodyOf = ({ body, erased_at }: Message): string =>
  body ?? (erased_at ? erasedNote(erased_at) : "(the store has lost this body)");

const columns: Column<Message>[] = [
  { header: "AT", value: (message) => message.at },
  { header: "FROM", value: ({ from, imported }) => (imported ? `${from} (imported)` : from) },
  { header: "TO", value: (message) => message.to },
  { header: "BODY", value: bodyOf },
];

async function bodyFromStdin(): Promise<string> {
  const bytes = await readBounded("-", messageBytesMax);
  if (bytes.length > messageBytesMax)
    throw usageError(`a message is at most ${messageBytesMax} bytes; send a path to it`);
  if (!isUtf8(bytes)) throw usageError("a message must be text in UTF-8");
  return new TextDecoder().decode(bytes).replace(/\r?\n$/, "");
}

export async function send(session: Session, { as }: Acting, team: string, to: string, given: string): Promise<void> {
  const client = clientOf(currentSeat());
  session.record(
    await client.call("agent/send", { team, as, to, body: given === "-" ? await bodyFromStdin() : given }),
  );
}

async function markRead(client: TxcoClient, team: string, ids: readonly number[]): Promise<void> {
  for (const messages of chunksOf(ids, messagesPerEventMax)) {
    await client.call("agent/read", { team, messages });
  }
}

/** Messages are marked once they are printed, so that a failure repeats one and never loses one. */
export async function inbox(
  session: Session,
  { as, quiet }: Acting & { quiet?: boolean },
  team: string,
): Promise<void> {
  const client = clientOf(currentSeat());
  const ids: number[] = [];
  async function* unread(): AsyncGenerator<Message> {
    for (;;) {
      const { items } = await client.call("agent/inbox", { team, as, after: ids.at(-1) });
      if (items.length === 0) return;
      ids.push(...items.map(({ id }) => id));
      yield* items;
    }
  }
  let printed = true;
  process.stdout.once("error", () => {
    printed = false;
  });
  await session.list(unread(), columns, quiet ? "" : "No unread messages.");
  if (printed) await markRead(client, team, ids);
}

export async function history(
  session: Session,
  { limit }: { limit: number },
  team: string,
  agent?: string,
): Promise<void> {
  const client = teamClient(session);
  const pages: Message[][] = [];
  let [left, more] = [limit, true];
  do {
    const query = { team, agent, limit: Math.min(left, historyPageMax), before: pages.at(-1)?.[0]?.id };
    const page = await client.call("agent/history", query);
    pages.push(page.items);
    [left, more] = [left - page.count, page.more];
  } while (more && left > 0);
  const items = pages.reverse().flat();
  await session.listResult({ count: items.length, more, items }, columns, "No messages.");
  if (more) note(`These are the latest ${limit}; see earlier ones with --limit.`);
}

function lineOf(message: Message, json: boolean): string {
  const { at, team, from, to, imported } = message;
  return json
    ? JSON.stringify(message)
    : `${at} | ${team} | ${from}${imported ? " (imported)" : ""} → ${to} | ${bodyOf(message)}`;
}

/** Prints each message as it arrives, and does nothing else with it. It outlasts a restart of the chassis. */
export async function watch(
  session: Session,
  { as }: Acting,
  team: string,
  agent: string | undefined = as,
): Promise<void> {
  const client = clientOf(currentSeat());
  let state: "starting" | "connected" | "lost" = "starting";
  for (; ; await sleep(reconnectMs)) {
    try {
      for await (const { messages } of subscribe(client, "agent/messages", { team, agent })) {
        if (state !== "connected") note(`Watching ${team} for messages to ${agent ?? "this seat"}.`);
        state = "connected";
        for (const message of messages) if (!(await printLine(lineOf(message, session.json)))) return;
        await markRead(
          client,
          team,
          messages.map(({ id }) => id),
        );
      }
    } catch (error) {
      if (state === "starting" || !isPassing(error)) throw error;
      if (state === "connected") note("The chassis does not answer; trying again.");
      state = "lost";
    }
  }
}
