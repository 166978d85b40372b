import { type Command, InvalidArgumentError, Option } from "commander";
import type { TxcoClient } from "../../client/client.js";
import type { NodeClass } from "../../events/names.js";
import type { RunGrantView } from "../../features/grants/run-grant-view.js";
import type { OpParams } from "../../server/api.js";
import { mintOnceApproved } from "../approvals/requester.js";
import { type WaitFlags, withWaitFlags } from "../approvals/wait-flags.js";
import { wholeSeconds } from "../io/durations.js";
import { usageError } from "../io/errors.js";
import type { Column } from "../io/output.js";
import { paged } from "../io/paged.js";
import { type AsStack, stackOption } from "../io/stack-flag.js";
import { act, addCommand, addListCommand, commaList, note, number, type Session } from "../session.js";

export interface MintFlags extends AsStack, WaitFlags {
  principal: string;
  ttl?: number;
  budget?: number;
  parent?: string;
  workspace?: string;
  nodeClass?: NodeClass;
  generation?: number;
  breakGlass?: string;
}

interface RevokeOptions extends AsStack {
  principal?: string;
  secret?: string;
  credential?: string;
}

export function nodeClassOption(description: string): Option {
  return new Option("--node-class <class>", description).choices(["reviewed", "unreviewed"]);
}

/** With its reason left out, the flag would take the next flag or the `--` for one, and break glass all the same. */
function breakGlassReason(text: string): string {
  if (text.startsWith("--")) throw new InvalidArgumentError('Give a reason, such as "the site is down".');
  return text;
}

/** Adds what every command that mints takes, but for the principal, the run's name and the sandboxes. */
export function withMintFlags(command: Command): Command {
  const breakGlass = new Option(
    "--break-glass <reason>",
    "start with no approval, if its policy lets you; on the record",
  ).argParser(breakGlassReason);
  command
    .addOption(stackOption())
    .option("--ttl <duration>", "how long the grant lasts, such as 10m", wholeSeconds)
    .option("--budget <calls>", "how many requests the work may make", number)
    .option("--parent <id>", "the run grant to narrow from")
    .option("--workspace <name>", "where the work is sent")
    .addOption(nodeClassOption("what may run where the work is (default: unreviewed)"))
    .option("--generation <n>", "a counter of your own, later than any that the run has had", number);
  return withWaitFlags(command).addOption(breakGlass.conflicts("reason"));
}

export function mintParams(flags: MintFlags, run: string, allow: string[]): OpParams<"delegate/mint"> {
  const { principal, ttl, budget, parent, workspace, nodeClass, generation, reason, breakGlass } = flags;
  const terms = { principal, run, allow, ttl, budget, parent, workspace, node_class: nodeClass, generation };
  return { ...terms, reason, break_glass: breakGlass };
}

function stateOf(grant: RunGrantView): string {
  if (grant.live) return "live";
  if (grant.revoked_at !== undefined) return "revoked";
  return grant.closed_at === undefined ? "expired" : "closed";
}

const columns: Column<RunGrantView>[] = [
  { header: "ID", value: (grant) => grant.id },
  { header: "STACK", value: (grant) => grant.minted_by },
  { header: "PRINCIPAL", value: (grant) => grant.principal },
  { header: "RUN", value: (grant) => grant.run },
  { header: "GEN", value: (grant) => grant.generation },
  { header: "SPENT", value: (grant) => grant.spent.calls },
  { header: "BUDGET", value: (grant) => grant.budget.calls },
  { header: "EXPIRES", value: (grant) => grant.expires_at },
  { header: "STATE", value: stateOf },
  { header: "REASON", value: (grant) => grant.close_reason },
];

function allRunGrants(client: TxcoClient, stack?: string, live?: boolean): AsyncGenerator<RunGrantView> {
  return paged((after) => client.call("delegate/list", { live, after }, { stack }));
}

async function revoke(session: Session, { stack, ...suspect }: RevokeOptions, id?: string): Promise<void> {
  if (Object.keys(suspect).length !== (id === undefined ? 1 : 0)) {
    throw usageError("give a run grant's id, or one of --principal, --secret and --credential");
  }
  if (id !== undefined) return session.record(await session.client.call("delegate/revoke", { id }, { stack }));
  if (stack !== undefined) note("--stack does not narrow this: it revokes the matching grants of every stack.");
  await session.listResult(
    await session.client.call("delegate/contain", suspect),
    columns,
    "No live run grant matches.",
  );
}

export function delegateCommands(program: Command): void {
  const parent = addCommand(program, "delegate", "manage what one piece of work may open", "txco delegate list --live");
  const add = (usage: string, description: string, example: string): Command =>
    addCommand(parent, usage, description, `txco delegate ${example}`);

  const mint = add(
    "mint",
    "mint a run grant",
    "mint --stack release --principal service:release --run d-42 --allow github",
  )
    .requiredOption("--principal <principal>", "whose work it is")
    .requiredOption("--run <name>", "the name of the work")
    .requiredOption("--allow <sandboxes>", "the sandboxes that it may open", commaList);
  withMintFlags(mint).action(
    act(async (session, { run, allow, ...flags }: MintFlags & { run: string; allow: string[] }) => {
      const ask = (): Promise<RunGrantView> =>
        session.client.call("delegate/mint", mintParams(flags, run, allow), { stack: flags.stack });
      session.record(await mintOnceApproved(session, flags, ask));
    }),
  );

  add("get <id>", "show a run grant", "get rgr_0mjlq2x4c --stack release")
    .addOption(stackOption())
    .action(
      act(async (session, { stack }: AsStack, id: string) =>
        session.record(await session.client.call("delegate/get", { id }, { stack })),
      ),
    );

  add("close <id>", "end a run grant because its work is over", "close rgr_0mjlq2x4c --stack release")
    .addOption(stackOption())
    .option("--reason <text>", "why (default: done)")
    .action(
      act(async (session, { stack, reason }: AsStack & { reason?: string }, id: string) =>
        session.record(await session.client.call("delegate/close", { id, reason }, { stack })),
      ),
    );

  add("revoke [id]", "revoke one run grant or, to contain an incident, all that match", "revoke --secret GITHUB_PAT")
    .addOption(stackOption())
    .option("--principal <principal>", "every live grant of this principal")
    .option("--secret <name>", "every live grant that names this secret")
    .option("--credential <id>", "every live grant that this credential minted or got a token for")
    .action(act(revoke));

  addListCommand(parent, "list", "list run grants, newest first", "txco delegate list --live")
    .addOption(stackOption("only those that this stack minted"))
    .option("--live", "only those that have not ended, the last to expire first")
    .action(
      act((session, { stack, live }: AsStack & { live?: boolean }) =>
        session.list(allRunGrants(session.client, stack, live), columns, "No run grants."),
      ),
    );
}
