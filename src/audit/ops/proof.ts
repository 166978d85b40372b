import * as z from "zod";
import { reply } from "../../commands/decision.js";
import { Refused } from "../../ledger/errors.js";
import { leafHash } from "../../ledger/merkle.js";
import { onlyRow } from "../../projections/ledger.js";
import { adminOnly, defineOp, type OpContext, reviewers } from "../../runtime/op.js";
import { noParams } from "../../runtime/shapes.js";
import { ProofFailure } from "../proof/failure.js";
import { consistencySpans, inclusionSpans, provesInclusion } from "../proof/merkle-proofs.js";
import { proofHashes, type Receipt, receiptFormat, receiptSchema } from "../proof/receipt.js";
import { lineage } from "../proof/signed-head.js";
import { subtreeRoots } from "../proof/subtrees.js";
import { witnessView } from "../witnesses/views.js";
import type { Witnessed } from "../witnesses/witnesses.js";
import { firstKeyOf, headAfter, headView, signHead, viewOf } from "./heads.js";
import type { AuditNeeds } from "./needs.js";
import { fault, faultIn } from "./scans.js";

const verification = z.union([headView.extend({ ok: z.literal(true) }), fault]);
type Verification = z.infer<typeof verification>;

const consistency = headView.extend({
  proof: proofHashes.describe("Empty if the ledger is not that long"),
  first_key: z.string().describe("Where the rotations start"),
});

const status = z.object({
  origin: z.string(),
  size: z.int(),
  last_verified: z.object({ at: z.string(), size: z.int() }).optional(),
  scanning: z.object({ done: z.int(), total: z.int() }).optional().describe("An export or verification under way"),
});

const position = z.int({ error: "must be a whole number" }).min(0, { error: "must be 0 or more" });
const witnessed = z.boolean().default(false);
const anyLedger = { callers: reviewers, ledger: "any" } as const;

async function verify(context: OpContext, { scanner, tenants }: AuditNeeds): Promise<Verification> {
  const { ledger } = context.tenant;
  const head = await headAfter(context);
  const { ledger: system } = await tenants.system();
  const checksSystem = context.caller.actor.kind === "admin" && system !== ledger;
  const found =
    (await faultIn(scanner, ledger, head)) ?? (checksSystem ? await faultIn(scanner, system, system.head) : undefined);
  if (found !== undefined) return found;
  await headAfter(context, { type: "LedgerVerified", data: head });
  return { ok: true, ...viewOf(ledger, { head, lines: [] }) };
}

async function prove(context: OpContext, position: number, { scanner, witnesses }: AuditNeeds): Promise<Receipt> {
  const { ledger } = context.tenant;
  const { size } = await headAfter(context);
  if (position >= size) throw new Refused("not_found", `there is no event at ${position}; the last is at ${size - 1}`);
  const issued = await headAfter(context, { type: "ReceiptIssued", data: { of: position } });
  const { head, lines, ...report } = await witnesses.covering(context.tenant, issued);
  const event = (await ledger.store.read(ledger.tenant, position, 1))[0]?.body ?? "";
  const proof = await subtreeRoots(ledger, inclusionSpans(position, head.size));
  if (provesInclusion(leafHash(event), position, proof, head)) {
    return { format: receiptFormat, position, event, proof, ...signHead(ledger, head, lines), ...report };
  }
  const found = await faultIn(scanner, ledger, head);
  throw found === undefined
    ? new Refused("unavailable", "this node's kept hashes are damaged or being rebuilt; run: txco ledger rebuild")
    : new Refused("disabled", new ProofFailure(found.problem, found.position, found.ledger).message);
}

async function newestCosigned(context: OpContext, { witnesses }: AuditNeeds): Promise<Witnessed> {
  const { tenant } = context;
  const newest = await witnesses.newest(tenant, await headAfter(context));
  if (newest !== undefined) return newest;
  const causes = witnesses
    .lastSeen(tenant)
    .map(({ name, last_error = "it has not answered yet" }) => `${name}: ${last_error}`);
  throw new Refused(
    "not_found",
    causes.length === 0
      ? "this tenant has no witnesses; list them under `witnesses` in TENANT.yaml"
      : `no witness has cosigned this ledger. ${causes.join(". ")}`,
  );
}

export const ledgerOps = {
  "ledger/checkpoint": defineOp({
    ...anyLedger,
    summary: "Sign the ledger's head, and give the key that verifies it.",
    params: z.strictObject({
      witnessed: witnessed.describe("Give the newest cosigned one, waiting up to 10 s for the head's"),
    }),
    result: headView,
    run: async (params, context, needs: AuditNeeds) =>
      viewOf(
        context.tenant.ledger,
        params.witnessed ? await newestCosigned(context, needs) : { head: await headAfter(context), lines: [] },
      ),
  }),

  "ledger/key": defineOp({
    ...anyLedger,
    summary: "The public key that verifies this ledger's checkpoints, receipts and reports, and those before it.",
    params: noParams,
    result: z.object({ key: z.string(), retired: z.array(z.string()) }),
    async run(_params, context) {
      const { ledger } = context.tenant;
      const { key, rotations } = signHead(ledger, await headAfter(context));
      return { key, retired: lineage(firstKeyOf(ledger), rotations).slice(0, -1) };
    },
  }),

  "ledger/status": defineOp({
    ...anyLedger,
    summary: "The ledger's size, and when it last passed verification.",
    params: noParams,
    result: status,
    async run(_params, context, { scanner }: AuditNeeds) {
      const { ledger } = context.tenant;
      const last_verified = await context.submit((state) => reply(state.verification.get(onlyRow)));
      return { origin: ledger.origin, size: ledger.size, last_verified, scanning: scanner.progress(ledger) };
    },
  }),

  "ledger/progress": defineOp({
    ...anyLedger,
    summary: "How far this node has come with long work. It does not wait for that work, so it may be stale.",
    params: noParams,
    result: status.pick({ scanning: true }).extend({ folded: z.int().describe("The events in this node's state") }),
    run: async (_params, { tenant: { ledger } }, { scanner }: AuditNeeds) => ({
      folded: ledger.size,
      scanning: scanner.progress(ledger),
    }),
  }),

  "ledger/verify": defineOp({
    ...anyLedger,
    summary: "Read the store again from the first event (for an admin, `_system` too). A fault stops that ledger.",
    params: noParams,
    result: verification,
    run: (_params, context, needs: AuditNeeds) => verify(context, needs),
  }),

  "ledger/consistency": defineOp({
    ...anyLedger,
    summary: "An RFC 6962 proof that today's head extends the ledger as it was at `size` events.",
    params: z.strictObject({
      size: position.min(1, { error: "must be 1 or more" }),
      witnessed: witnessed.describe("Wait up to 10 s for the head's cosignatures"),
    }),
    result: consistency,
    async run({ size, witnessed }, context, { witnesses }: AuditNeeds) {
      const { ledger } = context.tenant;
      const current = await headAfter(context);
      const signed = witnessed ? await witnesses.covering(context.tenant, current) : { head: current, lines: [] };
      const { head } = signed;
      const proof = size > head.size ? [] : await subtreeRoots(ledger, consistencySpans(size, head.size));
      return { ...viewOf(ledger, signed), proof, first_key: firstKeyOf(ledger) };
    },
  }),

  "ledger/prove": defineOp({
    ...anyLedger,
    summary: "A receipt: one event, its inclusion proof and a checkpoint. It discloses no other event.",
    params: z.strictObject({ position }),
    result: receiptSchema,
    run: (params, context, needs: AuditNeeds) => prove(context, params.position, needs),
  }),

  "witness/list": defineOp({
    ...anyLedger,
    summary: "The tenant's witnesses, each with what it last cosigned, its lag and its last error.",
    params: noParams,
    result: z.object({ count: z.int(), items: z.array(witnessView) }),
    async run(_params, context, { witnesses }: AuditNeeds) {
      await headAfter(context);
      const items = await witnesses.list(context.tenant);
      return { count: items.length, items };
    },
  }),

  "ledger/rebuild": defineOp({
    summary: "Throw this node's state and audit index away and make them again. The tenant waits for the state.",
    callers: adminOnly,
    ledger: "any",
    params: noParams,
    result: z.object({ size: z.int() }),
    async run(_params, { tenant: { ledger } }, { audit }: AuditNeeds) {
      await ledger.rebuild();
      await audit.rebuild(ledger);
      return { size: ledger.size };
    },
  }),
};
