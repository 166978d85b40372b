import { Argument, type Command, Option } from "commander";
import { scopeOf, tenantScope } from "../../events/fields.js";
import type { PullPolicy } from "../../events/names.js";
import type { OpResult } from "../../server/api.js";
import type { DotenvEntry, DotenvOptions } from "../io/dotenv.js";
import { usageError } from "../io/errors.js";
import type { Column } from "../io/output.js";
import type { AsStack } from "../io/stack-flag.js";
import { act, addCommand, addListCommand, note, Session } from "../session.js";
import { printWithWarnings, warnAbout } from "../warnings.js";
import { askForValue, dialectOption, pullOption, readDotenv } from "./inputs.js";
import type { VaultOptions } from "./vault/command.js";

type Stored = OpResult<"secret/set">;
type Dialect = DotenvOptions["dialect"];

interface ValueSource extends AsStack {
  file?: string;
  generate?: boolean;
}

const columns: Column<OpResult<"secret/show">>[] = [
  { header: "NAME", value: (secret) => secret.name },
  { header: "SCOPE", value: (secret) => secret.scope },
  { header: "VERSION", value: (secret) => secret.version },
  { header: "PULL", value: (secret) => secret.pull },
  { header: "ROTATED", value: (secret) => secret.rotated_at },
];

/** Warns of each tenant's secret that some stacks will not see, since they have their own of that name. */
async function warnIfHidden({ client }: Session, stored: Stored[]): Promise<Stored[]> {
  if (stored.some(({ scope }) => scope !== tenantScope)) return stored;
  // The secrets are stored by now, so a failure here must not look like a failure to store them.
  const all = await client.call("secret/list", {}).catch((error: Error) => {
    note(`warning: stored, but could not check for stacks with a secret of the same name: ${error.message}`);
  });
  return stored.map((secret) => {
    const stacks = (all?.items ?? [])
      .filter(({ name, scope }) => name === secret.name && scope !== tenantScope)
      .map(({ scope }) => scope.slice(scopeOf("").length));
    if (stacks.length === 0) return secret;
    const warning = `these stacks have their own ${secret.name}, which hides this one: ${stacks.join(", ")}; set theirs too with --stack, or revoke it with --fall-back`;
    return { ...secret, warnings: [...secret.warnings, warning] };
  });
}

async function printStored(session: Session, answer: Stored): Promise<void> {
  const [stored = answer] = await warnIfHidden(session, [answer]);
  printWithWarnings(session, stored);
}

async function storeAll(
  session: Session,
  entries: readonly Pick<DotenvEntry, "name" | "value">[],
  { stack, only_new }: AsStack & { only_new?: boolean },
): Promise<Stored[]> {
  const secrets = entries.map(({ name, value }) => ({ name, value_base64: value.toString("base64") }));
  const { items } = await session.client.call("secret/import", { secrets, only_new }, { stack });
  const stored = await warnIfHidden(session, items);
  stored.forEach(warnAbout);
  return stored;
}

async function importSecrets(
  session: Session,
  options: Partial<VaultOptions> & { dialect: Dialect },
  file: string | undefined,
): Promise<void> {
  const { fromVault, stack, dialect, dryRun, skip, rename, replace } = options;
  if (fromVault !== undefined) {
    if (file !== undefined) throw usageError("give a file or --from-vault, not both");
    const { importFromVault } = await import("./vault/command.js");
    return importFromVault(session, { ...options, fromVault }, (fields) =>
      storeAll(session, fields, { stack, only_new: !replace }),
    );
  }
  if (file === undefined) throw usageError("name a .env file, or a path in Vault with --from-vault");
  if (dryRun || skip || rename || replace)
    throw usageError("--dry-run, --skip, --rename and --replace need --from-vault");
  const { entries, warnings } = await readDotenv(file, { dialect });
  const items = await storeAll(session, entries, { stack });
  await session.listResult({ count: items.length, items, warnings }, columns, "");
}

/** Adds the options and the trailing target that every `secrets` command takes. */
function scoped(command: Command): Command {
  // An unexpected word here is most likely a value, so it is not echoed as a wrong choice would be.
  const target = new Argument("[target]", "`dev`, meaning the local chassis even when TXCO_URL is set").argParser(
    (word) => {
      if (word !== "dev")
        throw usageError("a value is never an argument; type it at the prompt, pipe it in, or use --file");
      command.setOptionValue("local", true);
      return word;
    },
  );
  return command.addArgument(target).option("--stack <name>", "that stack's own secrets, instead of the tenant's");
}

export function secretsCommands(parent: Command): void {
  const secrets = addCommand(parent, "secrets", "store secrets and set who may pull them", "txco secrets list");
  const add = (usage: string, description: string, example: string): Command =>
    scoped(addCommand(secrets, usage, description, `txco secrets ${example}`));
  const fileOption = new Option("--file <path>", "read the value from this file, every byte kept");

  add("set <name>", "store a secret, or its next version, from a prompt, a pipe or a file", "set GITHUB_PAT")
    .addOption(fileOption)
    .action(
      act(async (session, { stack, file }: ValueSource, name: string) => {
        const { client } = session;
        await printStored(
          session,
          await client.call("secret/set", { name, value_base64: await askForValue(name, file) }, { stack }),
        );
      }),
    );

  add("rotate <name>", "store the next version of a secret that exists", "rotate GITHUB_PAT --file new-token.txt")
    .addOption(fileOption)
    .addOption(new Option("--generate", "use a random value").conflicts("file"))
    .action(
      act(async (session, { stack, file, generate }: ValueSource, name: string) => {
        const { client } = session;
        const value_base64 = generate ? undefined : await askForValue(name, file);
        await printStored(session, await client.call("secret/rotate", { name, value_base64, generate }, { stack }));
      }),
    );

  add(
    "generate <name>",
    "store a new secret with a random value, which nobody is shown",
    "generate SESSION_KEY",
  ).action(
    act(async (session, { stack }: AsStack, name: string) =>
      printStored(session, await session.client.call("secret/generate", { name }, { stack })),
    ),
  );

  const each = (value: string, earlier: string[] = []): string[] => [...earlier, value];
  add(
    "import [file]",
    "store every variable of a .env file (- for stdin) or field in Vault, all or none",
    "import .env",
  )
    .addOption(dialectOption().conflicts("fromVault"))
    .option("--from-vault <mount/path>", "read this KV secret or folder, with VAULT_ADDR and VAULT_TOKEN")
    .option("--dry-run", "with --from-vault: show the names, and store nothing")
    .option("--skip <path[#field]>", "with --from-vault: leave out a secret, a folder/ or a field", each)
    .option("--rename <path#field=name>", "with --from-vault: choose a field's name", each)
    .option("--replace", "with --from-vault: store the next version of a secret that exists")
    .action(function (this: Command, file: string | undefined) {
      // With no file to name, the first word is the target.
      const isTarget = file === "dev" && this.opts().fromVault !== undefined;
      if (isTarget) this.setOptionValue("local", true);
      return importSecrets(new Session(this), this.opts(), isTarget ? undefined : file);
    });

  add("policy <name>", "say which work may be handed a secret", "policy GITHUB_PAT --pull reviewed")
    .addOption(pullOption("no work, work on a reviewed node, or any work").makeOptionMandatory())
    .action(
      act(async (session, { stack, pull }: AsStack & { pull: PullPolicy }, name: string) =>
        session.record(await session.client.call("secret/policy", { name, pull }, { stack })),
      ),
    );

  scoped(addListCommand(secrets, "list", "list secrets; nothing shows a value", "txco secrets list")).action(
    act(async (session, { stack }: AsStack) => {
      const empty = "No secrets. Store one with: txco secrets set NAME";
      await session.listResult(await session.client.call("secret/list", {}, { stack }), columns, empty);
    }),
  );

  add("show <name>", "show a secret's version and policy", "show GITHUB_PAT").action(
    act(async (session, { stack }: AsStack, name: string) =>
      session.record(await session.client.call("secret/show", { name }, { stack })),
    ),
  );
  add("revoke <name>", "erase every version's value; the history stays", "revoke OLD_KEY")
    .option(
      "--fall-back",
      "with --stack: let the stack get the tenant's secret of this name instead, now or after a revoke",
    )
    .action(
      act(async (session, { stack, fallBack }: AsStack & { fallBack?: boolean }, name: string) => {
        const { warnings = [], ...revoked } = await session.client.call(
          "secret/revoke",
          { name, fall_back: fallBack },
          { stack },
        );
        printWithWarnings(session, { ...revoked, warnings });
      }),
    );
}
