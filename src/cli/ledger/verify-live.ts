import { existsSync } from "node:fs";
import { ProofFailure } from "../../audit/proof/failure.js";
import { provesConsistency } from "../../audit/proof/merkle-proofs.js";
import { restoresShown } from "../../audit/proof/restores.js";
import {
  claimsOf,
  departure,
  requireCheckpoint,
  requireKept,
  type SignedHead,
  signerOf,
} from "../../audit/proof/signed-head.js";
import type { TxcoClient } from "../../client/client.js";
import { ApiError } from "../../client/transport.js";
import type { Checkpoint } from "../../keys/checkpoint.js";
import { readClientFile } from "../../system/client-file.js";
import { dataFolder } from "../../system/data-folder.js";
import { counted } from "../../wording/counts.js";
import { CliError } from "../io/errors.js";
import { progress } from "../io/output.js";
import { settingsOf } from "../serve-commands.js";
import type { Session } from "../session.js";
import type { Outcome, Trust } from "./outcome.js";
import { withPolledProgress } from "./polled-progress.js";
import type { VerifyFlags } from "./verify-flags.js";

function chassisHead(signed: SignedHead, trust: Trust): Checkpoint {
  return requireCheckpoint(signed.checkpoint, [signerOf(signed, trust.key)], "the chassis's checkpoint");
}

/** The proof is checked here, so the chassis is not taken at its word. `older` is a signed checkpoint. */
async function verifyConsistency(client: TxcoClient, older: string, trust: Trust): Promise<Outcome> {
  const { size } = claimsOf(older, "the kept checkpoint");
  const answer = await client.call("ledger/consistency", trust.witnessed ? { size, witnessed: true } : { size });
  const head = chassisHead(answer, trust);
  const kept = requireKept(older, answer.key, answer.first_key, answer.rotations);
  if (!provesConsistency(kept, answer.proof, head)) throw departure(kept, head);
  const missing = answer.witnesses?.missing.map(({ name, why }) => `${name}: ${why}`) ?? [];
  const advice = missing.length > 0 ? `the chassis says of ${missing.join("; and of ")}` : "see: txco witness list";
  return {
    checked: "consistency",
    head,
    kept,
    summary: "the consistency proof is verified.",
    caveats: ["The stored events were not read again; leave out --quick for that."],
    restores: restoresShown(head.origin, answer.rotations, answer.restores),
    covers: [{ subject: "the ledger's head", notes: [answer.checkpoint], live: true, advice }],
  };
}

async function verifyByChassis(client: TxcoClient, { quick }: VerifyFlags, trust: Trust): Promise<Outcome> {
  if (quick && trust.since !== undefined) return verifyConsistency(client, trust.since, trust);
  const answer = await withPolledProgress(
    "verifying",
    async (signal) => (await client.call("ledger/progress", {}, { signal })).scanning,
    client.call("ledger/verify", {}),
  );
  if (!answer.ok) throw new ProofFailure(`${answer.problem}. It is now stopped`, answer.position, answer.ledger);
  const head = chassisHead(answer, trust);
  const since = trust.since === undefined ? undefined : await verifyConsistency(client, trust.since, trust);
  const cosigned = trust.witnessed ? await verifyConsistency(client, answer.checkpoint, trust) : undefined;
  // A restore that only a later answer shows would have its cosignatures count for this one.
  if ([since, cosigned].some((later) => later !== undefined && later.head.origin !== head.origin)) {
    throw new ProofFailure("the ledger's origin changed while it was being verified; verify it again");
  }
  return {
    checked: "ledger",
    head,
    kept: since?.kept,
    summary: `${counted(head.size, "event")} verified in the store.`,
    caveats: [],
    restores: restoresShown(head.origin, answer.rotations, answer.restores),
    covers: [...(cosigned?.covers ?? []), ...(since?.covers ?? [])],
  };
}

async function verifyByFolder(session: Session, flags: VerifyFlags, trust: Trust): Promise<Outcome> {
  const { verifyDataFolder } = await import("../../audit/proof/data-folder.js");
  const settings = settingsOf(session, flags);
  const folder = dataFolder(session.data);
  const meter = progress("verifying");
  const check = { ...settings, folder, tenant: session.tenant, ...trust, advanced: meter.update };
  const { head, kept, remembered, restores, notes } = await verifyDataFolder(check).finally(meter.end);
  const caveats = [`This read the store of ${folder.root} with no chassis, so the pass is not recorded.`];
  if (!remembered && !kept)
    caveats.push("heads/ does not remember this ledger, so a lost tail would not show; use --since.");
  if (trust.witnessed) caveats.push("A cosignature of any age counted, so its time is all that shows this is current.");
  const advice = "with no chassis running, only a cosignature that the store holds for its very last event counts";
  const covers = [{ subject: "the store's head", notes, advice }];
  const summary = `${counted(head.size, "event")} verified in the store.`;
  return { checked: "data folder", head, kept, summary, caveats, restores, covers };
}

/** Whether the chassis that this command would call is the one whose data folder is here. */
function chassisIsLocal(session: Session): boolean {
  const { TXCO_URL, TXCO_RUN_GRANT, TXCO_SEAT } = process.env;
  const folder = dataFolder(session.data);
  if (TXCO_RUN_GRANT || TXCO_SEAT || (TXCO_URL && TXCO_URL !== readClientFile(folder.clientFile)?.url)) return false;
  return existsSync(folder.heads) || existsSync(folder.store);
}

/** Asks the chassis. If it is down, or refuses the ledger, its data folder can still name the place. */
export async function verifyLive(session: Session, flags: VerifyFlags, trust: Trust): Promise<Outcome> {
  if ((flags.store ?? flags.secretMasterKey ?? flags.masterKeyCommand) !== undefined)
    return verifyByFolder(session, flags, trust);
  try {
    return await verifyByChassis(session.client, flags, trust);
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof CliError)) throw error;
    const refusesLedger = /_(disabled|store)$/.test(error.code);
    if (!(refusesLedger || error.code === "unreachable") || !chassisIsLocal(session)) throw error;
    if (!refusesLedger) return verifyByFolder(session, flags, trust);
    // Unless the folder has a fault to name, the chassis's own refusal says the most.
    await verifyByFolder(session, flags, trust).catch((failure: unknown) => {
      if (failure instanceof ProofFailure) throw failure;
    });
    throw error;
  }
}
