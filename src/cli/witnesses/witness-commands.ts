import type { Command } from "commander";
import type { WitnessView } from "../../audit/witnesses/views.js";
import type { Column } from "../io/output.js";
import { act, addCommand, addListCommand, note } from "../session.js";
import type { ServeFlags } from "./serve-witness.js";

const nameFlag = [
  "--name <name>",
  "what a new key is called, such as witness.example.org (default: a random name)",
] as const;

const columns: Column<WitnessView>[] = [
  { header: "WITNESS", value: ({ name }) => name },
  { header: "STATUS", value: ({ status }) => status },
  { header: "SIZE", value: ({ size }) => size },
  { header: "LAG", value: ({ lag }) => lag },
  { header: "COSIGNED", value: ({ cosigned_at }) => cosigned_at },
  { header: "LAST ERROR", value: ({ last_error }) => last_error },
];

export function witnessCommands(program: Command): void {
  const witness = addCommand(
    program,
    "witness",
    "run a witness for others' ledgers, or see this tenant's own",
    "txco witness list",
  );

  addListCommand(
    witness,
    "list",
    "show this tenant's witnesses, with their lag and last error",
    "txco witness list",
  ).action(
    act(async (session) => {
      const result = await session.client.call("witness/list", {});
      await session.listResult(result, columns, "No witnesses. List them under `witnesses` in TENANT.yaml.");
      for (const { name } of result.items.filter(({ needs_new_key }) => needs_new_key)) {
        note(`Retired keys still sign for ${name}. Give it what \`txco ledger key\` prints, in place of the old key.`);
      }
    }),
  );

  addCommand(
    witness,
    "key",
    "print a witness's public key, making it if need be",
    "txco witness key --data /var/lib/witness",
  )
    .option(...nameFlag)
    .action(
      act(async (session, { name }: { name?: string }) => {
        const { printWitnessKey } = await import("./serve-witness.js");
        printWitnessKey(session, name);
      }),
    );

  const example = "txco witness serve --data /var/lib/witness --addr 127.0.0.1:8090 --log acme.key";
  addCommand(witness, "serve", "cosign the checkpoints of some ledgers, and refuse any fork or rollback", example)
    .option("--addr <HOST:PORT>", "where to listen", "127.0.0.1:8090")
    .requiredOption("--log <vkey...>", "a ledger's key, or a file with one on each line (repeatable)")
    .option(...nameFlag)
    .option("--tls-cert <file>", "serve over TLS with this PEM certificate")
    .option("--tls-key <file>", "the certificate's PEM key")
    .action(
      act(async (session, flags: ServeFlags) => {
        const { serveUntilSignalled } = await import("./serve-witness.js");
        await serveUntilSignalled(session, flags);
      }),
    );
}
