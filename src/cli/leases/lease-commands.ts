import type { Command } from "commander";
import type { OpResult } from "../../server/api.js";
import type { Column } from "../io/output.js";
import { paged } from "../io/paged.js";
import { type AsStack, stackOption } from "../io/stack-flag.js";
import { act, addCommand, addListCommand, type Session } from "../session.js";

type Lease = OpResult<"lease/list">["items"][number];

interface ListOptions extends AsStack {
  live?: boolean;
  name?: string;
  grant?: string;
  run?: string;
}

const columns: Column<Lease>[] = [
  { header: "NAME", value: (lease) => lease.name },
  { header: "STATE", value: (lease) => lease.state },
  { header: "SOURCE", value: (lease) => `${lease.stack}/${lease.source}` },
  { header: "PRINCIPAL", value: (lease) => lease.principal },
  { header: "RUN", value: (lease) => lease.run },
  { header: "GRANT", value: (lease) => lease.grant },
  { header: "SERVER", value: (lease) => lease.server },
  { header: "EXPIRES", value: (lease) => lease.expires_at },
  { header: "PROBLEM", value: (lease) => lease.problem },
];

async function list(session: Session, { stack, live, name, grant, run }: ListOptions): Promise<void> {
  const items: Lease[] = [];
  const leases = paged((after) => session.client.call("lease/list", { live, name, grant, run, after }, { stack }));
  for await (const lease of leases) items.push(lease);
  items.sort((a, b) => (a.id < b.id ? 1 : -1));
  const narrowed = live || (name ?? grant ?? run) !== undefined;
  const empty = narrowed
    ? "No such leases."
    : "No leases. A sandbox takes one with a line such as: DB: lease:orders-db";
  await session.listResult({ count: items.length, items }, columns, empty);
}

export function leaseCommands(program: Command): void {
  const lease = addCommand(program, "lease", "see the credentials that were made for runs", "txco lease list --live");
  addListCommand(lease, "list", "list leases, newest first", "txco lease list --live")
    .option("--live", "only those that are neither confirmed as revoked nor written off")
    .option("--name <name>", "only the one with this name at its source, such as a role in a database's log")
    .option("--grant <id>", "only those of this run grant")
    .option("--run <name>", "only those of this run")
    .addOption(stackOption("only those of this stack"))
    .action(act(list));
  const example = 'txco lease write-off db.example.com:5432 --reason "the instance was deleted"';
  addCommand(
    lease,
    "write-off <server>",
    "stop trying to revoke the ended leases of a server that is gone for good",
    example,
  )
    .requiredOption("--reason <text>", "how you know that it is gone, for auditors")
    .action(
      act(async (session, { reason }: { reason: string }, server: string) =>
        session.record(await session.client.call("lease/write-off", { server, reason })),
      ),
    );
}
