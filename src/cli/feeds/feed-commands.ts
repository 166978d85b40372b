import type { Command } from "commander";
import type { OpResult } from "../../server/api.js";
import type { Column } from "../io/output.js";
import { act, addCommand, addListCommand } from "../session.js";

const columns: Column<OpResult<"feed/list">["items"][number]>[] = [
  { header: "FEED", value: (feed) => feed.name },
  { header: "FORMAT", value: (feed) => feed.format },
  { header: "URL", value: (feed) => feed.url },
  { header: "STATE", value: (feed) => (feed.removed ? `${feed.state} (removed)` : feed.state) },
  { header: "POSITION", value: (feed) => feed.position },
  { header: "LAG", value: (feed) => feed.lag },
  { header: "LAST DELIVERED", value: (feed) => feed.last_delivered_at },
  { header: "LAST ERROR", value: (feed) => feed.last_error },
];

export function feedCommands(program: Command): void {
  const feed = addCommand(
    program,
    "feed",
    "watch the feeds that send events to a SIEM, a webhook or Slack",
    "txco feed list",
  );
  addListCommand(feed, "list", "show each feed's position, lag and last error", "txco feed list").action(
    act(async (session) =>
      session.listResult(await session.client.call("feed/list", {}), columns, "No feeds. Declare one in TENANT.yaml."),
    ),
  );
  addCommand(feed, "rewind <name>", "send a feed's events again", "txco feed rewind siem --from 2h")
    .requiredOption("--from <time>", "RFC 3339, a date, an age such as 2h, now, or @POSITION")
    .action(
      act(async (session, { from }: { from: string }, name: string) =>
        session.record(await session.client.call("feed/rewind", { name, from })),
      ),
    );
  addCommand(feed, "drop <name>", "give up on what a removed feed has yet to deliver", "txco feed drop siem").action(
    act(async (session, _options: object, name: string) =>
      session.record(await session.client.call("feed/drop", { name })),
    ),
  );
}
