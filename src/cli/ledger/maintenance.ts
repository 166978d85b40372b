import type { IncomingMessage } from "node:http";
import { keyCommand, type MasterKeySource, masterKeySource } from "../../keys/master-key-source.js";
import { type BackupItem, backupItem, cutShort, readOwnLedgers, writeBackup } from "../../ledger/maintenance/backup.js";
import { copyLedgers } from "../../ledger/maintenance/copy.js";
import type { LedgerHead, Progress } from "../../ledger/maintenance/ledgers.js";
import { rotateMasterKey } from "../../ledger/maintenance/master-key.js";
import type { Settings } from "../../runtime/settings.js";
import { CliError, usageError } from "../io/errors.js";
import { type Column, progress } from "../io/output.js";
import { settingsOf } from "../serve-commands.js";
import { note, type Session } from "../session.js";

export type StoreFlags = {
  readonly store?: string;
  readonly secretMasterKey?: string;
  readonly masterKeyCommand?: string;
};
export type RotationFlags = StoreFlags & { readonly newKey?: string; readonly newKeyCommand?: string };

const headColumns: Column<LedgerHead>[] = [
  { header: "LEDGER", value: ({ tenant }) => tenant },
  { header: "EVENTS", value: ({ size }) => size },
  { header: "ROOT", value: ({ root }) => root },
];

/** Shows one step of the work at a time. */
export async function withProgress<Result>(work: (progress: Progress) => Promise<Result>): Promise<Result> {
  let shown = { step: "", meter: progress("") };
  try {
    return await work((step, done, total) => {
      if (step !== shown.step) {
        shown.meter.end();
        shown = { step, meter: progress(step) };
      }
      shown.meter.update(done, total);
    });
  } finally {
    shown.meter.end();
  }
}

async function printHeads(session: Session, result: { ledgers: readonly LedgerHead[] }): Promise<void> {
  if (session.json) session.record(result);
  else await session.list(result.ledgers, headColumns, "");
}

/** The running chassis's answer. Undefined if the store is to be read directly: it was named, or no local node runs. */
async function askChassis(session: Session, { store }: StoreFlags): Promise<IncomingMessage | undefined> {
  if (store !== undefined) return undefined;
  try {
    return await session.client.stream("/ledger/backup", { body: "{}" });
  } catch (error) {
    const { TXCO_URL, TXCO_RUN_GRANT, TXCO_SEAT } = process.env;
    if ((error as CliError).code !== "unreachable" || TXCO_URL || TXCO_RUN_GRANT || TXCO_SEAT) throw error;
    return undefined;
  }
}

async function* backupItems(session: Session, flags: StoreFlags, settings: Settings): AsyncGenerator<BackupItem> {
  const response = await askChassis(session, flags);
  if (response === undefined) return yield* readOwnLedgers(settings);
  // Unlike readline, which would hold a thousand of these large lines, this reads no faster than they are stored.
  let rest = "";
  for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
    const [first = "", ...others] = chunk.split("\n");
    const lines = [rest + first, ...others];
    rest = lines.pop() ?? "";
    for (const line of lines) yield backupItem.parse(JSON.parse(line));
  }
}

export async function backUp(session: Session, flags: StoreFlags & { out: string }): Promise<void> {
  const { out } = flags;
  const items = backupItems(session, flags, settingsOf(session, flags));
  const manifest = await withProgress((shown) => writeBackup(out, items, shown)).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code === "ECONNRESET") throw new CliError("unavailable", cutShort);
      if (error.syscall !== "mkdir") throw error;
      throw new CliError("output_failed", `${out} cannot be written (${error.code}); check --out`);
    },
  );
  const result = { out, ...manifest };
  await printHeads(session, result);
  note(`The backup is in ${out}. Only the master key opens it, and that is not in it: keep the key somewhere else.`);
}

export async function copy(session: Session, flags: StoreFlags & { to: string }): Promise<void> {
  const copied = await withProgress((shown) => copyLedgers(settingsOf(session, flags), flags.to, shown));
  await printHeads(session, copied);
  note(`${copied.from} is closed. Start every node with ${copied.to} as its --store or TXCO_STORE.`);
}

function howToName(next: MasterKeySource, old: MasterKeySource): string {
  if (typeof next !== "string") return "that command as its --master-key-command";
  return `--secret-master-key ${next}${typeof old === "string" ? `, or with that file in place of ${old}` : ""}`;
}

export async function rotateMaster(session: Session, flags: RotationFlags): Promise<void> {
  const settings = settingsOf(session, flags);
  const next = flags.newKeyCommand ? keyCommand("--new-key-command", flags.newKeyCommand, settings) : flags.newKey;
  if (next === undefined) throw usageError("name the new key with --new-key FILE or --new-key-command COMMAND");
  session.record(await rotateMasterKey(settings, next));
  note(`Start every node with ${howToName(next, masterKeySource(settings))}.`);
  note("Then take a new backup: earlier ones open only with the old key.");
}
