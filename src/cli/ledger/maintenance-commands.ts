import { type Command, Option } from "commander";
import { storageFields, withSettingFlags } from "../serve-commands.js";
import { act, addCommand, commaList } from "../session.js";
import type { RotationFlags, StoreFlags } from "./maintenance.js";
import type { RestoreFlags } from "./restore.js";

const maintenance = (): Promise<typeof import("./maintenance.js")> => import("./maintenance.js");

/** A store's URL may hold a password, which the variable keeps off the argument list. */
function storeOption(flag: string, variable: string, description: string): Option {
  return new Option(`${flag} <store-url>`, `${description}; with a password in it, use the variable`).env(variable);
}

export function maintenanceCommands(ledger: Command): void {
  const add = (usage: string, description: string, example: string): Command =>
    withSettingFlags(addCommand(ledger, usage, description, example), storageFields);

  add("backup", "write every ledger and its sealed values, while nodes serve", "txco ledger backup --out monday")
    .requiredOption("--out <dir>", "a new or empty folder")
    .action(act(async (session, flags: StoreFlags & { out: string }) => (await maintenance()).backUp(session, flags)));

  const restoring = "go back to a backup or, with no folder, accept the older history that the store holds";
  add("restore [dir]", restoring, "txco ledger restore monday")
    .option("--only <tenants>", "take back only these ledgers; the others carry on", commaList)
    .addOption(storeOption("--abandoned-store", "TXCO_ABANDONED_STORE", "the store that --store replaces"))
    .action(
      act(async (session, flags: RestoreFlags, dir?: string) => {
        const { restore } = await import("./restore.js");
        await restore(session, flags, dir);
      }),
    );

  add("copy", "move every ledger to another store, and close this one", "txco ledger copy --to postgres://txco@db/txco")
    .addOption(storeOption("--to", "TXCO_COPY_TO", "an empty store").makeOptionMandatory())
    .action(act(async (session, flags: StoreFlags & { to: string }) => (await maintenance()).copy(session, flags)));

  addCommand(
    ledger,
    "rotate-keys",
    "start new keys for a tenant's ledger",
    "txco ledger rotate-keys --tenant acme",
  ).action(act(async (session) => session.record(await session.client.call("ledger/rotate-keys", {}))));

  const rotating = "wrap every ledger's keys with a new master key, after which the old one opens nothing";
  add("rotate-master-key", rotating, "txco ledger rotate-master-key --new-key /etc/txco/master-2.key")
    .option("--new-key <file>", "the new master key, which is made if it is missing")
    .addOption(new Option("--new-key-command <command>", "or a shell command that prints it").conflicts("newKey"))
    .action(act(async (session, flags: RotationFlags) => (await maintenance()).rotateMaster(session, flags)));
}
