import * as z from "zod";
import { appending } from "../../commands/decision.js";
import type { NewEvent } from "../../events/index.js";
import { signCheckpoint, verifierKeyOf } from "../../keys/checkpoint.js";
import type { KeySet } from "../../keys/key-set.js";
import { originOf } from "../../keys/origin.js";
import type { Head } from "../../ledger/commit-tag.js";
import { firstKeySet } from "../../ledger/keyring.js";
import type { Ledger } from "../../ledger/ledger.js";
import { rows } from "../../projections/table.js";
import type { OpContext } from "../../runtime/op.js";
import type { Tenant } from "../../runtime/tenant.js";
import type { ReportWitnesses } from "../proof/later-head.js";
import { consistencySpans } from "../proof/merkle-proofs.js";
import { type Rotations, type SignedHead, signedHead } from "../proof/signed-head.js";
import { subtreeRoots } from "../proof/subtrees.js";
import { witnessReport } from "../proof/witness-report.js";
import type { Witnessed, Witnesses } from "../witnesses/witnesses.js";

export const headView = z.object({
  origin: z.string(),
  size: z.int(),
  root: z.string().describe("In base64, as the checkpoint has it"),
  ...signedHead.shape,
  witnesses: witnessReport.optional().describe("With `witnessed`, if the tenant has any"),
  restores: z
    .array(z.object({ position: z.int(), at: z.string().optional(), abandoned_size: z.int().optional() }))
    .optional()
    .describe("Where history was abandoned, if it ever was"),
});

/** Records the event, if any, and answers a committed head that is current and covers it. */
export async function headAfter(context: OpContext, ...events: NewEvent[]): Promise<Head> {
  await context.submit(appending(...events));
  return context.tenant.ledger.head;
}

/** The keys that were in force at a head, with the changes that led to them. */
function keysAt({ keyring, state }: Ledger, { size }: Head): { keys: KeySet; rotations: Rotations } {
  const rotations = state.rotations.scan().flatMap(([position, change]) => (Number(position) < size ? change : []));
  return { keys: keyring.get(rotations.at(-1)?.keys ?? firstKeySet), rotations };
}

/** `cosignatures` are witnesses' signature lines for this very head. */
export function signHead(ledger: Ledger, head: Head, cosignatures: readonly string[] = []): SignedHead {
  const { origin } = ledger;
  const { keys, rotations } = keysAt(ledger, head);
  const checkpoint = signCheckpoint(origin, keys, head) + cosignatures.join("");
  return { checkpoint, key: verifierKeyOf(origin, keys), rotations };
}

/** For a report, which is of exactly this head. It waits for the witnesses. */
export async function signReportHead(
  tenant: Tenant,
  head: Head,
  witnesses: Witnesses,
): Promise<SignedHead & { witnesses?: ReportWitnesses }> {
  const { ledger } = tenant;
  const { head: cosigned, lines, witnesses: report } = await witnesses.covering(tenant, head);
  if (report === undefined) return signHead(ledger, head);
  if (cosigned.size === head.size) return { ...signHead(ledger, head, lines), witnesses: report };
  const checkpoint = signCheckpoint(ledger.origin, keysAt(ledger, head).keys, cosigned) + lines.join("");
  const proof = await subtreeRoots(ledger, consistencySpans(head.size, cosigned.size));
  return { ...signHead(ledger, head), witnesses: { ...report, later: { checkpoint, proof } } };
}

export function viewOf(ledger: Ledger, { head, lines, witnesses }: Witnessed): z.infer<typeof headView> {
  const root = Buffer.from(head.root, "hex").toString("base64");
  const restores = rows(ledger.state.restores);
  const signed = { ...signHead(ledger, head, lines), ...(witnesses && { witnesses }) };
  return { origin: ledger.origin, size: head.size, root, ...signed, ...(restores.length > 0 && { restores }) };
}

export function firstKeyOf({ tenant, keyring }: Ledger): string {
  return verifierKeyOf(originOf(tenant, keyring.ledger), keyring.get(firstKeySet));
}
