import * as z from "zod";
import type { OpParams, TxcoClient } from "../../client/index.js";
import { ApiError } from "../../client/transport.js";
import { type Install, importedBytesMax, importedMessage, importItemsMax } from "../../events/agents/teams.js";
import { text } from "../../events/names.js";
import { describeIssues } from "../../system/issues.js";
import { parseTime } from "../../system/time.js";
import { LifecycleError } from "../errors.js";
import { holdSameData, readRoster, rosteredTeams } from "./install.js";
import { type LegacyMessage, MessageStore, storePaths } from "./message-store.js";

type Part = Omit<OpParams<"agent/import">, "team" | "source">;

const message = importedMessage.extend({
  body: text(importedBytesMax),
  sent_at: z.string({ error: "is not a time" }).pipe(importedMessage.shape.sent_at),
});

/** What was new in one team, and what could not be imported. */
export interface TeamImport {
  readonly team: string;
  agents: number;
  messages: number;
  marked_read: number;
  readonly problems: string[];
}

function sentAt(time: string): string | undefined {
  // SQLite's own `datetime` writes UTC with no zone.
  const at = /^\d{4}-/.test(time) ? (parseTime(time, "start", 0) ?? parseTime(`${time}Z`, "start", 0)) : undefined;
  return at === undefined ? undefined : new Date(at).toISOString();
}

function* messageParts(found: Iterable<LegacyMessage>, problems: string[]): Generator<Part> {
  let messages: z.infer<typeof message>[] = [];
  let bytes = 0;
  for (const { at, read, ...legacy } of found) {
    const parsed = message.safeParse({ ...legacy, sent_at: sentAt(at), read: read !== 0 });
    if (!parsed.success) {
      problems.push(`${legacy.origin}: ${describeIssues(parsed.error)}`);
      continue;
    }
    const size = Buffer.byteLength(legacy.body);
    if (messages.length === importItemsMax || bytes + size > importedBytesMax) {
      yield { messages };
      [messages, bytes] = [[], 0];
    }
    messages.push(parsed.data);
    bytes += size;
  }
  yield { messages };
}

function* partsOf(root: string, stores: readonly MessageStore[], { team, problems }: TeamImport): Generator<Part> {
  for (const { agent, registrations } of readRoster(root, team)) yield { agents: [{ agent, registrations }] };
  yield {};
  for (const store of stores) yield* messageParts(store.messages(team), problems);
}

/** The ledger knows an install by the path of its first import, which may since have become a link. */
async function knownSource(client: TxcoClient, team: string, source: Install): Promise<Install> {
  try {
    const { source: known } = await client.call("agent/list", { team });
    return known?.host === source.host && holdSameData(known.root, source.root) ? known : source;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return source;
    throw error;
  }
}

export interface ImportOptions {
  /** Import this team alone. */
  readonly only?: string;
  readonly sent?: (messages: number) => void;
}

/** Reads an install and never writes to it. A team that is refused does not stop the others. */
export async function importInstall(
  client: TxcoClient,
  source: Install,
  options: ImportOptions = {},
): Promise<TeamImport[]> {
  const stores: MessageStore[] = [];
  const imports: TeamImport[] = [];
  try {
    for (const path of storePaths(source.root)) stores.push(await MessageStore.open(path));
    const teams = new Set([...rosteredTeams(source.root), ...stores.flatMap((store) => store.teams())]);
    for (const team of options.only === undefined ? [...teams].sort() : [options.only]) {
      const tally: TeamImport = { team, agents: 0, messages: 0, marked_read: 0, problems: [] };
      imports.push(tally);
      try {
        const known = await knownSource(client, team, source);
        for (const part of partsOf(source.root, stores, tally)) {
          const added = await client.call("agent/import", { team, source: known, ...part });
          for (const kind of ["agents", "messages", "marked_read"] as const) tally[kind] += added[kind];
          options.sent?.(part.messages?.length ?? 0);
        }
      } catch (error) {
        const ofThisTeam =
          error instanceof LifecycleError || (error instanceof ApiError && [400, 409].includes(error.status));
        if (!ofThisTeam) throw error;
        tally.problems.push(error.message);
      }
    }
    return imports;
  } finally {
    for (const store of stores) store.close();
  }
}

/** An install keeps its claim to a team for as long as it has the roster. */
export async function withdrawStaleClaims(client: TxcoClient, source: Install): Promise<void> {
  await client.call("agent/withdraw", { source, kept: rosteredTeams(source.root) });
}
