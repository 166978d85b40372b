import type { Command } from "commander";
import type { OpResult } from "../../server/api.js";
import { inputFlag, readJsonInput } from "../io/json-input.js";
import type { Column } from "../io/output.js";
import { act, addCommand, addListCommand } from "../session.js";

type Listed = OpResult<"caps/list">["items"][number];

function fieldsOf({ input }: Listed): string {
  return Object.entries(input)
    .map(([field, { required }]) => (required ? field : `[${field}]`))
    .join(" ");
}

const columns: Column<Listed>[] = [
  { header: "CAPABILITY", value: (capability) => capability.name },
  { header: "STACK", value: (capability) => capability.stack },
  { header: "INPUT", value: fieldsOf },
  { header: "DESCRIPTION", value: (capability) => capability.description },
];

export function capsCommands(program: Command): void {
  const caps = addCommand(program, "caps", "list capabilities, and call one", "txco caps list");
  addListCommand(caps, "list", "list the capabilities that stacks answer", "txco caps list").action(
    act(async (session) =>
      session.listResult(
        await session.client.call("caps/list", {}),
        columns,
        "No capabilities. A stack declares one in CAPS/NAME.yaml.",
      ),
    ),
  );

  const example = `"$TXCO_BIN" caps call crm.lookup --input '{"email": "buyer@example.com"}'`;
  addCommand(caps, "call <name>", "from inside work that holds a run grant: call one, and print its output", example)
    .option(...inputFlag)
    .action(
      act(async (session, options: { input?: string }, name: string) => {
        const { callAndPrint } = await import("./capability-call.js");
        await callAndPrint(name, await readJsonInput(options.input), session.json);
      }),
    );
}
