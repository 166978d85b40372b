import { existsSync } from "node:fs";
import { ProofFailure } from "../../audit/proof/failure.js";
import { readKeptFile } from "../../audit/proof/kept-file.js";
import { parseVerifierKey } from "../../keys/checkpoint.js";
import { usageError } from "../io/errors.js";
import { printRecord } from "../io/output.js";
import { terminalText } from "../io/terminal-text.js";
import { note, type Session } from "../session.js";
import { headFields, type Outcome } from "./outcome.js";
import { verifyFiles } from "./verify-files.js";
import type { VerifyFlags } from "./verify-flags.js";
import { verifyLive } from "./verify-live.js";

async function trustedKey(given: string): Promise<string> {
  const key = (existsSync(given) ? await readKeptFile(given) : given).trim();
  if (parseVerifierKey(key) !== undefined) return key;
  throw usageError("--key must be what `txco ledger key` prints (ORIGIN+ID+KEY), or a file that holds it");
}

function print(session: Session, { checked, head, summary, kept, caveats, details }: Outcome): void {
  const { origin, size, root } = headFields(head);
  if (session.json) {
    printRecord({ ok: true, checked, origin, size, root, since: kept?.size, ...details, caveats }, true);
    return;
  }
  const since = kept === undefined ? [] : [`It extends the kept checkpoint of size ${kept.size}.`];
  const lines = [`OK: ${summary}`, `Ledger ${origin}, size ${size}, root ${root}.`, ...since, ...caveats];
  process.stdout.write(`${lines.map(terminalText).join("\n")}\n`);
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
    const trust = {
      key: flags.key === undefined ? undefined : await trustedKey(flags.key),
      since: flags.since === undefined ? undefined : await readKeptFile(flags.since),
    };
    print(session, await (path === undefined ? verifyLive(session, flags, trust) : verifyFiles(path, exported, trust)));
  } catch (error) {
    if (!(error instanceof ProofFailure)) throw error;
    const { message, position } = error;
    note(`txco: verification failed: ${message}`);
    if (session.json) printRecord({ ok: false, position, error: { code: "verification_failed", message } }, true);
    process.exitCode = 1;
  }
}
