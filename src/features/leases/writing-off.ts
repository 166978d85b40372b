import * as z from "zod";
import { writeOffLease } from "../../commands/leases/lifecycle.js";
import { leaseServer, writeOffReason } from "../../events/leases.js";
import { Refused } from "../../ledger/errors.js";
import { required, rows } from "../../projections/table.js";
import { defineOp, tenantAdmins } from "../../runtime/op.js";
import { chunksOf } from "../../system/chunks.js";
import type { Revoking } from "./revoking.js";

const leasesPerStepMax = 200;

export const writeOff = defineOp({
  summary: "Stop trying to revoke the ended leases of a server that is gone for good. They do not count as revoked.",
  callers: tenantAdmins,
  params: z.strictObject({
    server: leaseServer.describe("The host and port, as `lease/list` shows them"),
    reason: writeOffReason,
  }),
  result: z.object({
    server: z.string(),
    written_off: z.int(),
    left: z.int().describe("Its other open leases: those whose grants go on, and those that have not failed yet"),
  }),
  async run({ server, reason }, context, revoking: Revoking) {
    const open = await context.read((state) =>
      rows(state.openLeases)
        .map((id) => required(state.leases, id))
        .filter((lease) => lease.server === server),
    );
    if (open.length === 0) throw new Refused("not_found", `no lease is open at ${server}; see: txco lease list --live`);
    // A lease that could still be revoked must be, so only one for which that has just failed is given up.
    const stuck = open.flatMap((lease) => {
      const problem = lease.state === "revoking" ? revoking.problemOf(context.tenant, lease) : undefined;
      return problem === undefined ? [] : writeOffLease(lease.id, { server, reason, problem });
    });
    if (stuck.length === 0) {
      const cure = "end their grants, and wait until txco lease list --live shows a problem";
      throw new Refused("conflict", `no revocation at ${server} has failed, so none can be written off; ${cure}`);
    }
    let written_off = 0;
    for (const some of chunksOf(stuck, leasesPerStepMax)) {
      const step = some.map((decide) => context.submit(decide));
      written_off += (await Promise.all(step)).filter(Boolean).length;
    }
    return { server, written_off, left: open.length - stuck.length };
  },
});
