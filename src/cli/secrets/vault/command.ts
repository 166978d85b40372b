import { scopeOf } from "../../../events/fields.js";
import { appStack } from "../../../events/names.js";
import { CliError } from "../../io/errors.js";
import type { Column } from "../../io/output.js";
import { note, type Session } from "../../session.js";
import { warnAbout } from "../../warnings.js";
import { type NamedField, readFromVault, type VaultImport } from "./import.js";

export interface VaultOptions extends VaultImport {
  readonly stack?: string;
  readonly dryRun?: boolean;
  readonly replace?: boolean;
}

interface Row {
  readonly source: string;
  readonly name: string;
  readonly scope: string;
  /** Absent in a dry run. */
  readonly version?: number;
  readonly replaces: boolean;
}

type Store = (fields: readonly NamedField[]) => Promise<{ version: number }[]>;

const columns: Column<Row>[] = [
  { header: "IN VAULT", value: (row) => row.source },
  { header: "NAME", value: (row) => row.name },
  { header: "SCOPE", value: (row) => row.scope },
  { header: "VERSION", value: (row) => row.version ?? (row.replaces ? "next" : "new") },
];

export async function importFromVault(session: Session, options: VaultOptions, store: Store): Promise<void> {
  const { stack, dryRun = false, replace } = options;
  const scope = scopeOf(stack && appStack(stack));
  // This comes first, so that no value leaves Vault for a chassis that is down or does not know the caller.
  const { items: stored } = await session.client.call("secret/list", {}, { stack });
  const existing = new Set(stored.filter((secret) => secret.scope === scope).map(({ name }) => name));
  const { fields, problems, warnings } = await readFromVault(options, replace ? new Set() : existing);
  warnAbout({ warnings });
  if (problems.length > 0) {
    if (session.json) throw new CliError("invalid_arg", `nothing was imported: ${problems.join(". ")}`);
    problems.forEach(note);
    throw new CliError("invalid_arg", "nothing was imported");
  }

  const secrets = dryRun ? [] : await store(fields);
  const items = fields.map(({ source, name }, index) => ({
    source,
    name,
    scope,
    replaces: existing.has(name),
    ...secrets[index],
  }));
  await session.listResult({ count: items.length, items, dry_run: dryRun, warnings }, columns, "");
  if (dryRun) note("Nothing was stored. To import these, run it again without --dry-run.");
}
