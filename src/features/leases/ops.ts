import * as z from "zod";
import { idOf, owningStack, runName, text } from "../../events/names.js";
import { isClosed, type Lease, leaseStates } from "../../projections/leases.js";
import type { State } from "../../projections/state.js";
import { type Entry, required, under } from "../../projections/table.js";
import { defineOp, reviewers } from "../../runtime/op.js";
import { list, listOf, seconds, timestamp } from "../../runtime/shapes.js";
import type { Revoking } from "./revoking.js";
import { writeOff } from "./writing-off.js";

const leasesPerPageMax = 1000;

const lease = z.object({
  id: z.string(),
  state: z.enum(leaseStates),
  source: z.string(),
  kind: z.string(),
  name: z.string().describe("What its source calls the credential, such as a role's name"),
  access: z.string(),
  server: z.string().optional(),
  recallable: z.boolean().describe("If not, it stays `revoking` from its grant's end until it expires"),
  stack: z.string(),
  principal: z.string(),
  run: z.string(),
  grant: z.string().describe("The last of its run grant's renewals"),
  requested_at: timestamp,
  handed_over_at: timestamp.optional(),
  expires_at: timestamp.optional().describe("The credential's own expiry"),
  ended: z.string().optional().describe("`grant_ended`, `manager_revoked`, `failed`, `interrupted` or `unused`"),
  revoked_at: timestamp.optional(),
  problem: z.string().optional().describe("Why it could not be made, or why this node cannot revoke or extend it"),
});

function view(row: Lease, problem: string | undefined): z.infer<typeof lease> {
  const { id, state, source, kind, name, access, server, recallable, stack, principal, run, grant } = row;
  return {
    ...{ id, state, source, kind, name, access, server, recallable, stack, principal, run, grant },
    requested_at: seconds(row.requestedAt),
    handed_over_at: seconds(row.handedOverAt),
    expires_at: seconds(row.issued?.expiresAt),
    ended: row.end?.cause,
    revoked_at: seconds(row.revokedAt),
    problem: problem ?? row.fault,
  };
}

const params = z.strictObject({
  live: z.boolean().default(false).describe("Only those that are neither confirmed as revoked nor written off"),
  name: text(128).optional().describe("Only the one whose credential has this name"),
  grant: idOf("rgr").optional().describe("Only the newest of each source that this run grant held"),
  run: runName.optional(),
  after: z.string().max(256).optional().describe("The `next` of the page before"),
});

function pageOf(state: State, { live, name, grant, after }: z.infer<typeof params>): Entry<string>[] {
  const range = { after, reverse: true, limit: leasesPerPageMax };
  if (name !== undefined) return [state.leaseNames.get(name) ?? []].flat().map((id) => [name, id]);
  if (grant !== undefined) return state.grantLeases.scan({ prefix: under(grant) });
  return live ? state.openLeases.scan(range) : state.leases.scan(range).map(([id]) => [id, id]);
}

export const leaseOps = {
  "lease/list": defineOp({
    summary: "List the leases of the named stack, or of every stack, a page at a time.",
    callers: [...reviewers, "stack"],
    params,
    result: listOf(lease).extend({ next: z.string().optional() }),
    run: (asked, context, revoking: Revoking) =>
      context.read((state) => {
        const { stack } = context.caller.actor;
        const page = pageOf(state, asked);
        const items = page
          .map(([, id]) => required(state.leases, id))
          .filter((row) => stack === undefined || owningStack(row.stack) === owningStack(stack))
          .filter((row) => (asked.run ?? row.run) === row.run && !(asked.live && isClosed(row)))
          .map((row) => view(row, revoking.problemOf(context.tenant, row)));
        return { ...list(items), next: page.length === leasesPerPageMax ? page.at(-1)?.[0] : undefined };
      }),
  }),
  "lease/write-off": writeOff,
};
