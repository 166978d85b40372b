import * as z from "zod";
import { resumeTenant, suspendTenant } from "../../commands/tenants.js";
import { tenantName, text } from "../../events/names.js";
import { Refused } from "../../ledger/errors.js";
import { ledgerFacts, type TenantEntry } from "../../projections/ledger.js";
import { rows } from "../../projections/table.js";
import { adminOnly, defineOp } from "../../runtime/op.js";
import { list, listOf, noParams, seconds, timestamp } from "../../runtime/shapes.js";
import type { Tenants } from "../../runtime/tenants.js";

const byName = z.strictObject({ name: tenantName });
const status = z.enum(["active", "suspended", "stopped"]);
const tenant = z.object({ name: z.string(), status, ledger: z.string(), created_at: timestamp });
const change = z.object({ name: z.string(), status, changed: z.boolean() });

async function statusOf(tenants: Tenants, name: string): Promise<z.infer<typeof status>> {
  try {
    return (await (await tenants.get(name)).ledger.read(ledgerFacts)).suspended ? "suspended" : "active";
  } catch (error) {
    if (error instanceof Refused && error.code === "disabled") return "stopped";
    throw error;
  }
}

async function view(tenants: Tenants, { name, ledger, createdAt }: TenantEntry): Promise<z.infer<typeof tenant>> {
  return { name, status: await statusOf(tenants, name), ledger, created_at: seconds(createdAt) };
}

export const tenantOps = {
  "tenant/create": defineOp({
    summary: "Start a tenant, with a ledger and keys of its own. Safe to retry.",
    callers: adminOnly,
    ledger: "system",
    params: byName,
    result: tenant.extend({ created: z.boolean() }),
    async run({ name }, { caller }, tenants: Tenants) {
      const { tenant: entry, created } = await tenants.create(caller, name);
      return { ...(await view(tenants, entry)), created };
    },
  }),

  "tenant/list": defineOp({
    summary: "List the tenants. One is `stopped` when this node cannot trust its ledger.",
    callers: adminOnly,
    ledger: "system",
    params: noParams,
    result: listOf(tenant),
    async run(_params, { tenant: system }, tenants: Tenants) {
      const entries = await system.ledger.read((state) => rows(state.tenants));
      return list(await Promise.all(entries.map((entry) => view(tenants, entry))));
    },
  }),

  "tenant/suspend": defineOp({
    summary: "Stop a tenant from minting and releasing. Admins and auditors can still work in it.",
    callers: adminOnly,
    ledger: "system",
    params: byName.extend({ reason: text(256).optional() }),
    result: change,
    async run({ name, reason }, { caller }, tenants: Tenants) {
      const { ledger } = await tenants.get(name);
      return { name, status: "suspended" as const, changed: await ledger.submit(caller, suspendTenant(reason)) };
    },
  }),

  "tenant/resume": defineOp({
    summary: "Let a suspended tenant work again.",
    callers: adminOnly,
    ledger: "system",
    params: byName,
    result: change,
    async run({ name }, { caller }, tenants: Tenants) {
      const { ledger } = await tenants.get(name);
      return { name, status: "active" as const, changed: await ledger.submit(caller, resumeTenant) };
    },
  }),
};
