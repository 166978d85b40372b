import type { Command } from "commander";
import type { OpResult } from "../../server/api.js";
import type { Column } from "../io/output.js";
import { type AsStack, stackOption } from "../io/stack-flag.js";
import { act, addCommand, addListCommand } from "../session.js";

const columns: Column<OpResult<"principal/disable">>[] = [
  { header: "PRINCIPAL", value: (row) => row.principal },
  { header: "STATUS", value: (row) => row.status },
  { header: "STACK", value: (row) => row.created_by },
  { header: "CREATED", value: (row) => row.created_at },
];

export function principalCommands(program: Command): void {
  const parent = addCommand(program, "principal", "manage who can hold grants", "txco principal list");
  const add = (verb: string, description: string): Command =>
    addCommand(
      parent,
      `${verb} <principal>`,
      description,
      `txco principal ${verb} service:release --stack release`,
    ).addOption(stackOption());
  const setDisabled = (disabled: boolean): ReturnType<typeof act> =>
    act(async (session, { stack }: AsStack, principal: string) =>
      session.record(await session.client.call("principal/disable", { principal, disabled }, { stack })),
    );

  add("create", "make a principal that the stack manages for good").action(
    act(async (session, { stack }: AsStack, principal: string) =>
      session.record(await session.client.call("principal/create", { principal }, { stack })),
    ),
  );
  add("disable", "make a principal hold nothing, without revoking anything").action(setDisabled(true));
  add("enable", "give a disabled principal its grants back").action(setDisabled(false));

  addListCommand(parent, "list", "list principals", "txco principal list")
    .addOption(stackOption("only those that this stack manages"))
    .action(
      act(async (session, { stack }: AsStack) => {
        const empty = "No principals. Make one with: txco principal create service:NAME --stack STACK";
        await session.listResult(await session.client.call("principal/list", {}, { stack }), columns, empty);
      }),
    );
}
