import { type Command, Option } from "commander";
import { ApiError } from "../../client/transport.js";
import type { OpParams, OpResult } from "../../server/api.js";
import { usageError } from "../io/errors.js";
import type { Column } from "../io/output.js";
import { paged } from "../io/paged.js";
import { act, addListCommand, note, number, type Session } from "../session.js";
import { filtering, warnOfClock } from "./options.js";
import { printStory, type Traced, withFilesCounted } from "./story-page.js";

type Params = OpParams<"audit/trace">;

interface Options extends Params {
  after?: number;
  follow?: boolean;
  format?: string;
}

const waitSeconds = 20;

const csvColumns: Column<Traced>[] = [
  { header: "POSITION", value: (event) => event.position },
  { header: "AT", value: (event) => event.at },
  { header: "REQUEST", value: (event) => event.rid },
  { header: "WHAT HAPPENED", value: (event) => event.story },
  { header: "TYPE", value: (event) => event.type },
];

/** Each poll starts after the last position that the one before it took in, so nothing is missed or repeated. */
async function* followed({ client }: Session, params: Params): AsyncGenerator<Traced> {
  let asked = params;
  let seen: number | undefined;
  try {
    for (;;) {
      const fetch = (cursor: string | undefined): Promise<OpResult<"audit/trace">> =>
        client.call("audit/trace", { ...asked, cursor, wait: seen === undefined ? 0 : waitSeconds });
      const done = ({ position }: { position: number }): void => {
        seen = position;
      };
      for await (const event of paged(fetch, done)) {
        seen = event.position;
        yield event;
      }
      asked = { ...params, last: undefined, from: `@${(seen as number) + 1}` };
    }
  } catch (error) {
    if (error instanceof ApiError && seen !== undefined) note(`The trace stopped. Resume it with: --after ${seen}`);
    throw error;
  }
}

/** Gives a row of its own to each run grant that an event took along. */
async function* withCascades(events: AsyncIterable<Traced>): AsyncGenerator<Traced> {
  for await (const event of events) {
    yield event;
    for (const { grant, principal, run, cause, through } of event.ended ?? []) {
      yield { ...event, story: `so ${grant} of ${principal} (run ${run}) ended too: ${cause}, through ${through}` };
    }
  }
}

async function trace(session: Session, options: Options, rid: string | undefined): Promise<void> {
  const { after, follow, format: _format, ...filters } = options;
  if (follow && session.json) throw usageError("--follow never ends, so it has no one document; use --format jsonl");
  const params = { ...filters, rid, ...(after !== undefined && { from: `@${after + 1}` }) };
  const events = follow
    ? followed(session, params)
    : paged(
        (cursor) => session.client.call("audit/trace", { ...params, cursor }),
        (page) => (filters.from ?? filters.to) !== undefined && warnOfClock(page),
      );
  if (session.format === "table") return printStory(withCascades(filters.type ? events : withFilesCounted(events)));
  await session.list(session.format === "csv" ? withCascades(events) : events, csvColumns, "");
}

export function traceCommand(program: Command): void {
  const description = "tell what happened: all of it, one request or run by its id, or what fits the filters";
  const command = addListCommand(program, "trace [rid]", description, "txco trace --secret GITHUB_PAT --from 2h");
  filtering(
    command,
    "principal",
    "secret",
    "capability",
    "lease",
    "run",
    "grant",
    "credential",
    "person",
    "stack",
    "rule",
    "from",
    "to",
  )
    .addOption(
      new Option("--verdict <verdict>", "only what was allowed, refused, or held for approval").choices([
        "allow",
        "refuse",
        "hold",
      ]),
    )
    .option("--approval <id>", "only this approval, and the work that it let through")
    .option("--type <type>", "only events of this type, such as SandboxOpened")
    .option("--last <count>", "only this many of the newest", number)
    .addOption(
      new Option("--after <position>", "resume after this position").argParser(number).conflicts(["from", "last"]),
    )
    .addOption(new Option("-f, --follow", "go on printing events as they are recorded").conflicts("to"))
    .action(act(trace));
}
