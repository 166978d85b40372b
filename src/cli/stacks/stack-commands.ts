import { type Command, Option } from "commander";
import { tenantStackName } from "../../events/names.js";
import type { OpResult } from "../../server/api.js";
import { shownStack, tenantPath } from "../../stacks/layout.js";
import { usageError } from "../io/errors.js";
import type { Column } from "../io/output.js";
import { act, addCommand, addListCommand, number, type Session } from "../session.js";
import type { PlanOptions } from "./plan.js";

const columns: Column<OpResult<"stack/list">["items"][number]>[] = [
  { header: "STACK", value: (stack) => shownStack(stack.name) },
  { header: "VERSION", value: (stack) => stack.version },
  { header: "ACTIVE", value: (stack) => stack.active },
  { header: "APPLIED", value: (stack) => stack.applied_at },
  { header: "BY", value: (stack) => `${stack.applied_by}${stack.by_operator ? " (operator's files)" : ""}` },
];

async function printApplied(session: Session, applied: OpResult<"stack/apply">): Promise<void> {
  const { describeApplied } = await import("./stack-check.js");
  if (session.json) session.record(applied);
  else console.log(describeApplied(applied).join("\n"));
}

interface ApplyOptions {
  prune?: boolean;
  plan?: string;
  overwriteDrift?: boolean;
}

export function overwriteDriftOption(): Option {
  return new Option("--overwrite-drift", "undo revokes and tighter pull policies that were made by hand");
}

function storedName(typed: string): string {
  return typed === tenantPath ? tenantStackName : typed;
}

async function apply(session: Session, { prune, plan, overwriteDrift }: ApplyOptions, dir?: string): Promise<void> {
  if (plan !== undefined && dir !== undefined)
    throw usageError("a plan holds its files, so give no folder with --plan");
  const order =
    plan === undefined
      ? { stacks: (await import("./stack-check.js")).checkedFolder(dir ?? ".").stacks, prune }
      : await (await import("./plan.js")).readPlan(plan, session.client.tenant);
  await printApplied(session, await session.client.call("stack/apply", { ...order, overwrite_drift: overwriteDrift }));
}

export function stackCommands(program: Command): void {
  const planning = "say who would gain and lose what if a folder were applied; it changes nothing";
  addCommand(program, "plan [dir]", planning, "txco plan ./OPS --format markdown --out access.plan")
    .option("--prune", "as if the stacks that the folder lacks were removed")
    .option("--out <file>", "keep the plan, for apply --plan")
    .option("--check", "exit 1 if there is any change")
    .addOption(new Option("--format <format>", "markdown suits a pull request").choices(["text", "markdown", "json"]))
    .action(
      act(async (session, options: PlanOptions, dir: string = ".") =>
        (await import("./plan.js")).plan(session, dir, options),
      ),
    );

  const applying = "put a folder's stacks and their access into effect, all of them or none";
  addCommand(program, "apply [dir]", applying, "txco apply ./OPS")
    .option("--prune", "remove the stacks that the folder lacks")
    .addOption(new Option("--plan <file>", "apply just what this plan said, or refuse").conflicts("prune"))
    .addOption(overwriteDriftOption())
    .action(act(apply));

  const access = addCommand(
    program,
    "access",
    "move access that was set up by hand into files",
    "txco access export OPS",
  );
  const exporting = "write the stacks in effect, with ACCESS.yaml and TENANT.yaml for the access that they have";
  addCommand(access, "export <dir>", exporting, "txco access export OPS").action(
    act(async (session, _options, dir: string) => (await import("./access-export.js")).exportAccess(session, dir)),
  );

  addCommand(program, "lint [dir]", "check a folder's stacks, with no chassis", "txco lint ./OPS").action(
    act(async (session, _options, dir: string = ".") => {
      const { stacks, problems } = (await import("./stack-check.js")).checkedFolder(dir);
      if (session.json) session.record({ count: problems.length, items: problems });
      else console.log(`No errors in ${Object.keys(stacks).map(shownStack).join(", ")}.`);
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
      session.listResult(await session.client.call("stack/versions", { name: storedName(name) }), columns, ""),
    ),
  );
  addCommand(stack, "rollback <name>", "apply an earlier version's files again", "txco stack rollback release --to 3")
    .option("--to <version>", "the version to go back to (default: the one before the latest)", number)
    .addOption(overwriteDriftOption())
    .action(
      act(async (session, { to, overwriteDrift }: { to?: number; overwriteDrift?: boolean }, name: string) => {
        const params = { name: storedName(name), version: to, overwrite_drift: overwriteDrift };
        await printApplied(session, await session.client.call("stack/rollback", params));
      }),
    );
}
