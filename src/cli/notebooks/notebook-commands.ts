import type { Command } from "commander";
import type { TxcoClient } from "../../client/client.js";
import type { OpParams, OpResult } from "../../server/api.js";
import { erasedNote } from "../../wording/erased.js";
import type { Column } from "../io/output.js";
import { type AsStack, stackOption } from "../io/stack-flag.js";
import { act, addCommand, addListCommand, number } from "../session.js";

type Entry = OpResult<"notebook/read">["entries"][number];
type ReadParams = OpParams<"notebook/read">;

const columns: Column<Entry>[] = [
  { header: "SEQ", value: (entry) => entry.seq },
  { header: "AT", value: (entry) => entry.at },
  { header: "TYPE", value: (entry) => entry.type },
  {
    header: "DATA",
    value: ({ data, erased_at }) => (erased_at ? erasedNote(erased_at) : JSON.stringify(data)),
  },
];

async function* allEntries(client: TxcoClient, params: ReadParams, stack?: string): AsyncGenerator<Entry> {
  let page = await client.call("notebook/read", params, { stack });
  yield* page.entries;
  while (page.next !== null) {
    page = await client.call("notebook/read", { ...params, after: page.next }, { stack });
    yield* page.entries;
  }
}

export function notebookCommands(program: Command): void {
  const example = "txco notebook read releases --stack _grant --since 7d";
  const parent = addCommand(program, "notebook", "read what rules have written down", example);
  addListCommand(parent, "read <notebook>", "print a notebook's entries, oldest first", example)
    .addOption(stackOption("the stack that wrote it"))
    .option("--namespace <name>", "the namespace, if the rules named one")
    .option("--type <type>", "only entries of this type")
    .option("--after <seq>", "only entries after this one", number)
    .option("--since <time>", "only entries from this time, date or age on")
    .option("--until <time>", "only entries up to this time, date or age")
    .option("--tail <n>", "only the last N that match", number)
    .action(
      act(async (session, flags: AsStack & Omit<ReadParams, "notebook">, notebook: string) => {
        const { stack, namespace, type, after, since, until, tail } = flags;
        const params = { notebook, namespace, type, after, since, until, tail };
        const empty = `No entry of ${notebook} matches.`;
        await session.list(allEntries(session.client, params, stack), columns, empty);
      }),
    );
}
