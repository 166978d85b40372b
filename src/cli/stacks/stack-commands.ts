import type { Command } from "commander";
import type { OpResult } from "../../server/api.js";
import type { Column } from "../io/output.js";
import { act, addCommand, addListCommand, number, type Session } from "../session.js";

const columns: Column<OpResult<"stack/list">["items"][number]>[] = [
  { header: "STACK", value: (stack) => stack.name },
  { header: "VERSION", value: (stack) => stack.version },
  { header: "ACTIVE", value: (stack) => stack.active },
  { header: "APPLIED", value: (stack) => stack.applied_at },
  { header: "BY", value: (stack) => stack.applied_by },
];

async function printApplied(session: Session, applied: OpResult<"stack/apply">): Promise<void> {
  const { describeApplied } = await import("./stack-check.js");
  if (session.json) session.record(applied);
  else console.log(describeApplied(applied).join("\n"));
}

export function stackCommands(program: Command): void {
  addCommand(program, "apply [dir]", "put a folder's stacks into effect, all of them or none", "txco apply ./OPS")
    .option("--prune", "remove the stacks that the folder lacks")
    .action(
      act(async (session, { prune }: { prune?: boolean }, dir: string = ".") => {
        const { stacks } = (await import("./stack-check.js")).checkedFolder(dir);
        await printApplied(session, await session.client.call("stack/apply", { stacks, prune }));
      }),
    );

  addCommand(program, "lint [dir]", "check a folder's stacks, with no chassis", "txco lint ./OPS").action(
    act(async (session, _options, dir: string = ".") => {
      const { stacks, problems } = (await import("./stack-check.js")).checkedFolder(dir);
      if (session.json) session.record({ count: problems.length, items: problems });
      else console.log(`No errors in ${Object.keys(stacks).join(", ")}.`);
    }),
  );

  const stack = addCommand(program, "stack", "list deployed stacks, and go back to a version", "txco stack list");
  addListCommand(stack, "list", "list the stacks in effect", "txco stack list").action(
    act(async (session) =>
      session.listResult(
        await session.client.call("stack/list", {}),
        columns,
        "No stacks. Deploy some with: txco apply",
      ),
    ),
  );
  addListCommand(stack, "versions <name>", "list a stack's versions", "txco stack versions release").action(
    act(async (session, _options, name: string) =>
      session.listResult(await session.client.call("stack/versions", { name }), columns, ""),
    ),
  );
  addCommand(stack, "rollback <name>", "apply an earlier version's files again", "txco stack rollback release --to 3")
    .option("--to <version>", "the version to go back to (default: the one before the latest)", number)
    .action(
      act(async (session, { to }: { to?: number }, name: string) =>
        printApplied(session, await session.client.call("stack/rollback", { name, version: to })),
      ),
    );
}
