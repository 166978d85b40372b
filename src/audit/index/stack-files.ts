import { LRUCache } from "lru-cache";
import { Catalogue, compiledVersion } from "../../commands/stacks/catalogue.js";
import type { LedgerEvent } from "../../events/index.js";
import type { CompiledStack } from "../../stacks/index.js";
import { accessPath, roleOf, tenantPath } from "../../stacks/layout.js";
import type { Source } from "../../stacks/source-file.js";
import { never } from "./schema.js";
import type { PositionRange } from "./segments.js";
import type { Sql } from "./sql.js";

const cachedCataloguesMax = 4;

/** Each path with the hash of its file. */
type Manifest = Record<string, string>;

function storedFile(sql: Sql, hash: string): string {
  return sql.values<string>("SELECT text FROM file_parts WHERE hash = ? ORDER BY part", hash).join("");
}

/** The files that say who may reach what. Undefined for a stack that declares no access. */
function declaringFiles(manifest: Manifest): string | undefined {
  if (!(accessPath in manifest || tenantPath in manifest)) return undefined;
  const declares = (path: string): boolean =>
    [accessPath, tenantPath].includes(path) || roleOf(path).kind === "sandbox";
  return JSON.stringify(Object.fromEntries(Object.entries(manifest).filter(([path]) => declares(path))));
}

/** A declaration outlasts the applies that leave its files as they were. */
export function foldActivation(sql: Sql, { position, data }: LedgerEvent<"StacksActivated">): void {
  for (const { name, manifest } of [...data.stacks, ...data.removed.map((name) => ({ name, manifest: undefined }))]) {
    sql.run(`UPDATE stack_versions SET ended = ? WHERE name = ? AND ended = ${never}`, position, name);
    if (manifest) sql.run(`INSERT INTO stack_versions VALUES (?, ?, ${never}, ?)`, name, position, manifest);

    const files = manifest && declaringFiles(JSON.parse(storedFile(sql, manifest)));
    if (files === sql.value(`SELECT files FROM declarations WHERE stack = ? AND ended = ${never}`, name)) continue;
    sql.run(`UPDATE declarations SET ended = ? WHERE stack = ? AND ended = ${never}`, position, name);
    if (files) sql.run(`INSERT INTO declarations VALUES (?, ?, ${never}, ?)`, name, position, files);
  }
}

/** The files that were in force at any position. They are compiled when a question needs them. */
export class PastFiles {
  readonly #sql: Sql;
  readonly #catalogues = new LRUCache<string, Catalogue>({ max: cachedCataloguesMax });

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** The stacks that declared access, with only that and their sandboxes. A `version` is the position where it began. */
  declaredAt(position: number): Catalogue {
    const text = "SELECT stack, began, files FROM declarations WHERE ended > ? AND began <= ? ORDER BY stack";
    const rows = this.#sql.rows<{ stack: string; began: number; files: string }>(text, position, position);
    const key = rows.map(({ stack, began }) => `${stack} ${began}`).join();
    const catalogue =
      this.#catalogues.get(key) ??
      new Catalogue(rows.map(({ stack, began, files }) => ({ ...this.#compiled(stack, files), version: began })));
    this.#catalogues.set(key, catalogue);
    return catalogue;
  }

  /** The range's first position, and each later one of it at which a declaration changed. */
  redeclarations({ first, last }: PositionRange): number[] {
    const text = `SELECT :first UNION SELECT began FROM declarations WHERE began BETWEEN :first AND :last
                  UNION SELECT ended FROM declarations WHERE ended BETWEEN :first AND :last ORDER BY 1`;
    return this.#sql.values(text, { first, last });
  }

  /** A stack and its slots, whole. */
  stacksOf(owner: string, position: number): CompiledStack[] {
    const text = `SELECT name, manifest FROM stack_versions WHERE name >= :owner AND name < :owner || '0'
                  AND (name = :owner OR name > :owner || '/') AND began <= :position AND ended > :position`;
    const versions = this.#sql.rows<{ name: string; manifest: string }>(text, { owner, position });
    return versions.map(({ name, manifest }) => this.#compiled(name, storedFile(this.#sql, manifest)));
  }

  /** Every source that was declared, with its stack. */
  sourcesAt(position: number): (Source & { stack: string })[] {
    const text =
      "SELECT name, manifest FROM stack_versions WHERE began <= :position AND ended > :position ORDER BY name";
    return this.#sql.rows<{ name: string; manifest: string }>(text, { position }).flatMap(({ name, manifest }) => {
      const files = storedFile(this.#sql, manifest);
      if (!Object.keys(JSON.parse(files)).some((path) => roleOf(path).kind === "source")) return [];
      return [...this.#compiled(name, files).sources.values()].map((source) => ({ ...source, stack: name }));
    });
  }

  #compiled(name: string, manifest: string): CompiledStack {
    const hashes = (): [string, string][] => Object.entries<string>(JSON.parse(manifest));
    return compiledVersion({ name, manifest }, () =>
      Object.fromEntries(hashes().map(([path, hash]) => [path, storedFile(this.#sql, hash)])),
    ).stack;
  }
}
