import { secretName } from "../../../events/names.js";
import { secretBytesMax } from "../../../events/secrets.js";
import { usageError } from "../../io/errors.js";
import { VaultConnection } from "./connection.js";
import { FieldSearch, type Found, type VaultField } from "./find-fields.js";
import { KvMount } from "./kv-mount.js";

export interface VaultImport {
  readonly fromVault: string;
  readonly skip?: readonly string[];
  /** Each is `PATH#FIELD=NAME`. */
  readonly rename?: readonly string[];
}

export interface NamedField extends VaultField {
  readonly name: string;
}

/** `db/api-key` gives `DB_API_KEY`. A letter with no ASCII form is kept, so that the name is refused and not garbled. */
function nameFor({ relativeName }: VaultField): string {
  const words = relativeName
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .split(/[^\p{L}\p{N}_]+/u);
  return words.filter(Boolean).join("_").replace(/^_+/, "").toUpperCase();
}

function parseRenames(given: readonly string[]): Map<string, string> {
  return new Map(
    given.map((each) => {
      const [, source, name = ""] = /^(.*#.*)=([^=]*)$/s.exec(each) ?? [];
      if (source === undefined || !secretName.safeParse(name).success)
        throw usageError("--rename takes PATH#FIELD=NAME, where NAME is a letter, then letters, digits and _");
      return [source, name];
    }),
  );
}

function namingProblems(fields: readonly NamedField[], existing: ReadonlySet<string>): string[] {
  const firstWith = new Map(fields.toReversed().map(({ name, source }) => [name, source]));
  return fields.flatMap(({ source, name, value }) => {
    const first = firstWith.get(name);
    if (!secretName.safeParse(name).success)
      return `${source} would be ${name || "nameless"}, which is no secret's name; --rename it`;
    if (first !== source) return `${first} and ${source} would both be ${name}; --rename or --skip one`;
    if (existing.has(name))
      return `${source} would be ${name}, which is stored already; --rename or --skip it, or add --replace`;
    return value.length > secretBytesMax ? `${source} is over ${secretBytesMax} bytes; --skip it` : [];
  });
}

/** Every field at or below a path of Vault, with the name that it will get. `existing` are names that it must not take. */
export async function readFromVault(
  { fromVault, skip = [], rename = [] }: VaultImport,
  existing: ReadonlySet<string>,
): Promise<Omit<Found, "fields"> & { fields: NamedField[] }> {
  const root = fromVault.split("/").filter(Boolean).join("/");
  if (root === "" || fromVault.includes("://"))
    throw usageError("--from-vault takes MOUNT/PATH, such as secret/api; the address goes in VAULT_ADDR");
  const renames = parseRenames(rename);
  const vault = new VaultConnection(process.env);
  const found = await new FieldSearch(await KvMount.holding(vault, root), root, skip).run(fromVault.endsWith("/"));
  if (!vault.isEncryptedOrLocal)
    found.warnings.push("VAULT_ADDR is not https://, so the token and values travelled unencrypted");

  const fields = found.fields.map((field) => ({ ...field, name: renames.get(field.source) ?? nameFor(field) }));
  const unmatched = [...renames.keys()].filter((renamed) => !fields.some(({ source }) => source === renamed));
  const problems = [
    ...found.problems,
    ...namingProblems(fields, existing),
    ...unmatched.map((source) => `--rename ${source} matches no field`),
  ];
  if (problems.length === 0 && fields.length === 0) problems.push(`no field at ${root} has a value`);
  return { fields, problems, warnings: found.warnings };
}
