import { existsSync } from "node:fs";
import { ProofFailure } from "../../audit/proof/failure.js";
import { readKeptFile } from "../../audit/proof/kept-file.js";
import { parseVerifierKey } from "../../keys/checkpoint.js";
import { terminalText } from "../../system/terminal-text.js";
import { usageError } from "../io/errors.js";
import { printRecord } from "../io/output.js";
import { note, type Session } from "../session.js";
import { headFields, type Outcome } from "./outcome.js";
import { verifyFiles } from "./verify-files.js";
import type { VerifyFlags } from "./verify-flags.js";
import { verifyLive } from "./verify-live.js";
import { requireWitnessed, restoreInWords, type Vouching, witnessPolicyOf } from "./verify-witnesses.js";

async function trustedKey(given: string): Promise<string> {
  const key = (existsSync(given) ? await readKeptFile(given) : given).trim();
  if (parseVerifierKey(key) !== undefined) return key;
  throw usageError("--key must be what `txco ledger key` prints (ORIGIN+ID+KEY), or a file that holds it");
}

const afterRestore =
  "Witnesses vouch only for what was signed since the last restore. To check the events before it, pass --since with a checkpoint from before the backup.";

function print(session: Session, outcome: Outcome, witnesses: readonly Vouching[] | undefined): void {
  const { checked, head, summary, kept, details, restores } = outcome;
  const { origin, size, root } = headFields(head);
  const restored = restores.length > 0;
  const caveats = [
    ...restores.map((restore) => `History was abandoned at position ${restore.position}: ${restoreInWords(restore)}.`),
    ...(restored && witnesses !== undefined ? [afterRestore] : []),
    ...outcome.caveats,
  ];
  if (session.json) {
    const proven = { since: kept?.size, witnesses, ...(restored && { restores }) };
    printRecord({ ok: true, checked, origin, size, root, ...proven, ...details, caveats }, true);
    return;
  }
  const lines = [
    `OK: ${summary}`,
    `Ledger ${origin}, size ${size}, root ${root}.`,
    ...(kept === undefined ? [] : [`It extends the kept checkpoint of size ${kept.size}.`]),
    ...(witnesses ?? []).map(({ name, at }) => `Cosigned by the witness ${name} at ${at}.`),
    ...caveats,
  ];
  process.stdout.write(`${lines.map(terminalText).join("\n")}\n`);
}

/** It throws a ProofFailure unless everything that the flags demand holds. */
export async function verified(
  session: Session,
  flags: VerifyFlags,
  path?: string,
  exported?: string,
): Promise<{ outcome: Outcome; witnesses: Vouching[] | undefined }> {
  const policy = await witnessPolicyOf(flags);
  const trust = {
    witnessed: policy !== undefined,
    key: flags.key === undefined ? undefined : await trustedKey(flags.key),
    since: flags.since === undefined ? undefined : await readKeptFile(flags.since),
  };
  const outcome = await (path === undefined ? verifyLive(session, flags, trust) : verifyFiles(path, exported, trust));
  return { outcome, witnesses: policy && requireWitnessed(policy, outcome) };
}

export async function verifyAndPrint(
  session: Session,
  flags: VerifyFlags,
  path?: string,
  exported?: string,
): Promise<void> {
  if (flags.quick && (flags.since === undefined || path !== undefined)) {
    throw usageError("--quick goes with --since, on the live ledger");
  }
  try {
    const { outcome, witnesses } = await verified(session, flags, path, exported);
    print(session, outcome, witnesses);
  } catch (error) {
    if (!(error instanceof ProofFailure)) throw error;
    const { message, position } = error;
    note(`txco: verification failed: ${message}`);
    if (session.json) printRecord({ ok: false, position, error: { code: "verification_failed", message } }, true);
    process.exitCode = 1;
  }
}
