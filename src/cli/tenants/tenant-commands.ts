import type { Command } from "commander";
import type { OpResult } from "../../server/api.js";
import type { Column } from "../io/output.js";
import { act, addCommand, addListCommand } from "../session.js";

const columns: Column<OpResult<"tenant/list">["items"][number]>[] = [
  { header: "TENANT", value: (tenant) => tenant.name },
  { header: "STATUS", value: (tenant) => tenant.status },
  { header: "CREATED", value: (tenant) => tenant.created_at },
];

export function tenantCommands(program: Command): void {
  const tenant = addCommand(program, "tenant", "manage tenants, each with its own ledger and keys", "txco tenant list");
  const add = (verb: "create" | "suspend" | "resume", description: string): Command =>
    addCommand(tenant, `${verb} <name>`, description, `txco tenant ${verb} acme`).action(
      act(async (session, options: { reason?: string }, name: string) =>
        session.record(await session.client.call(`tenant/${verb}`, { name, ...options })),
      ),
    );

  add("create", "start a tenant");
  addListCommand(tenant, "list", "list the tenants", "txco tenant list").action(
    act(async (session) => session.listResult(await session.client.call("tenant/list", {}), columns, "")),
  );
  add("suspend", "stop a tenant from minting and releasing").option("--reason <text>", "why, for auditors");
  add("resume", "let a suspended tenant work again");
}
