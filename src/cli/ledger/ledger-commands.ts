import { writeFile } from "node:fs/promises";
import { type Command, InvalidArgumentError } from "commander";
import { CliError } from "../io/errors.js";
import { printRecord } from "../io/output.js";
import { storageFields, withSettingFlags } from "../serve-commands.js";
import { act, addCommand, number } from "../session.js";
import { cosignedBy, warnOfMissing } from "../witnesses/missing.js";
import { maintenanceCommands } from "./maintenance-commands.js";
import { withPolledProgress } from "./polled-progress.js";
import type { VerifyFlags } from "./verify-flags.js";

function position(text: string): number {
  if (!/^@?\d{1,15}$/.test(text)) throw new InvalidArgumentError("It must be an event's position, such as 41.");
  return Number(text.replace("@", ""));
}

function exportCommand(ledger: Command): void {
  addCommand(ledger, "export", "write every event, with a checkpoint that proves them", "txco ledger export --out q4")
    .requiredOption("--out <dir>", "the folder to write")
    .action(
      act(async (session, { out }: { out: string }) => {
        const { exportLedger } = await import("./export.js");
        await exportLedger(session, out);
      }),
    );
}

function headCommands(ledger: Command): void {
  addCommand(
    ledger,
    "checkpoint",
    "print the signed head, for someone else to keep",
    "txco ledger checkpoint > kept.checkpoint",
  )
    .option("--witnessed", "print the newest one that witnesses have cosigned")
    .action(
      act(async (session, { witnessed }: { witnessed?: boolean }) => {
        const answer = await session.client.call("ledger/checkpoint", witnessed ? { witnessed } : {});
        warnOfMissing("checkpoint", answer.witnesses);
        if (session.json) session.record(answer);
        else process.stdout.write(answer.checkpoint);
      }),
    );

  const description = "print the public key that verifies checkpoints, receipts and reports";
  addCommand(ledger, "key", description, "txco ledger key > kept.key").action(
    act(async (session) => {
      const answer = await session.client.call("ledger/key", {});
      if (session.json) session.record(answer);
      else process.stdout.write(`${answer.key}\n`);
    }),
  );

  addCommand(ledger, "status", "show the ledger's size, and when it last passed verify", "txco ledger status").action(
    act(async (session) => session.record(await session.client.call("ledger/status", {}))),
  );
}

function verifyCommand(ledger: Command): void {
  const description =
    "check the live ledger or, with no chassis, an export, a receipt, an incident report, or a review and its export";
  const verify = addCommand(ledger, "verify [path] [export]", description, "txco ledger verify q4 --key kept.key")
    .option("--key <vkey>", "the key to trust, or a file that holds it")
    .option("--since <file>", "a kept checkpoint, which the ledger must extend")
    .option("--quick", "with --since on the live ledger: check only that, without reading every event")
    .option(
      "--witness <vkey>",
      "a witness that must have cosigned it, or a file of their keys (repeatable)",
      (key, earlier: string[] = []) => [...earlier, key],
    )
    .option("--quorum <n>", "how many of those witnesses are enough (default: all)", number)
    .option("--accept-restore", "with --witness: pass although a restore abandoned history")
    .option("--accept-origin <origin>", "with --witness: accept the restore that began this origin, and no later one");
  withSettingFlags(verify, storageFields).action(
    act(async (session, flags: VerifyFlags, path?: string, exported?: string) => {
      const { verifyAndPrint } = await import("./verify.js");
      await verifyAndPrint(session, flags, path, exported);
    }),
  );
}

function proveCommand(ledger: Command): void {
  const description = "write a receipt for one event, which verify checks alone";
  addCommand(ledger, "prove", description, "txco ledger prove 41 --out receipt.json")
    .argument("<position>", "the event's position", position)
    .option("--out <file>", "write it to this new file, instead of printing it")
    .action(
      act(async (session, { out }: { out?: string }, position: number) => {
        const { witnesses, ...receipt } = await session.client.call("ledger/prove", { position });
        warnOfMissing("receipt", witnesses);
        if (out === undefined) return printRecord(receipt, true);
        await writeFile(out, `${JSON.stringify(receipt, undefined, 2)}\n`, { flag: "wx" }).catch(({ code }) => {
          const cause = code === "EEXIST" ? "exists already" : `cannot be written (${code})`;
          throw new CliError("output_failed", `${out} ${cause}; choose another --out`);
        });
        session.record({ receipt: out, position, ...cosignedBy(witnesses) });
      }),
    );
}

function rebuildCommand(ledger: Command): void {
  addCommand(ledger, "rebuild", "fold the node's state again from the first event", "txco ledger rebuild").action(
    act(async (session) => {
      const { client } = session;
      const ask = async (signal: AbortSignal): Promise<{ done: number; total: number }> => ({
        done: (await client.call("ledger/progress", {}, { signal })).folded,
        total,
      });
      const { folded: total } = await client.call("ledger/progress", {});
      session.record(await withPolledProgress("rebuilding", ask, client.call("ledger/rebuild", {})));
    }),
  );
}

const subcommands: readonly ((ledger: Command) => void)[] = [
  exportCommand,
  headCommands,
  verifyCommand,
  proveCommand,
  rebuildCommand,
  maintenanceCommands,
];

export function ledgerCommands(program: Command): void {
  const ledger = addCommand(
    program,
    "ledger",
    "export, verify, back up and move the ledger, and rotate its keys",
    "txco ledger verify",
  );
  for (const register of subcommands) register(ledger);
}
