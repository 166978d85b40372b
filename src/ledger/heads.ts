import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import * as z from "zod";
import { parseCommitTag } from "./commit-tag.js";
import { LedgerFault } from "./errors.js";
import { holdsHead, type Source } from "./history.js";

const rememberedHead = z.strictObject({
  ledger: z.string(),
  epoch: z.int().min(1),
  size: z.int().min(1),
  root: z.string().length(64),
});
export type RememberedHead = z.infer<typeof rememberedHead>;

export const restoreAdvice = "put the right store back, or accept an older one with: txco ledger restore";

/** The newest head that this node saw of each ledger. Without them, a store could go back in time unnoticed. */
export class Heads {
  readonly #folder: string;
  readonly #storeFile: string;

  constructor(folder: string) {
    this.#folder = folder;
    this.#storeFile = join(folder, "store");
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  }

  tenants(): string[] {
    return readdirSync(this.#folder)
      .filter((file) => file.endsWith(".json"))
      .map((file) => basename(file, ".json"));
  }

  read(tenant: string): RememberedHead | undefined {
    const file = this.#file(tenant);
    if (!existsSync(file)) return undefined;
    try {
      return rememberedHead.parse(JSON.parse(readFileSync(file, "utf8")));
    } catch {
      throw new LedgerFault(
        0,
        `${file} is damaged; check the ledger against a checkpoint that you kept, then delete it`,
      );
    }
  }

  write(tenant: string, head: RememberedHead): Promise<void> {
    return writeFileAtomic(this.#file(tenant), `${JSON.stringify(head)}\n`, { mode: 0o600 });
  }

  /** The description of the store that `--store` named when this node last served, if it named one. */
  lastStore(): string | undefined {
    return existsSync(this.#storeFile) ? readFileSync(this.#storeFile, "utf8").trim() : undefined;
  }

  async rememberStore(description: string | undefined): Promise<void> {
    if (description === this.lastStore()) return;
    if (description === undefined) rmSync(this.#storeFile);
    else await writeFileAtomic(this.#storeFile, `${description}\n`, { mode: 0o600 });
  }

  /** After a restore: forgets the ledgers that it left behind, and answers their names. */
  forgetAllBut(kept: readonly { readonly name: string; readonly ledger: string }[]): string[] {
    const ledgers = new Map(kept.map(({ name, ledger }) => [name, ledger]));
    const gone = this.tenants().filter((tenant) => this.read(tenant)?.ledger !== ledgers.get(tenant));
    for (const tenant of gone) rmSync(this.#file(tenant));
    return gone;
  }

  #file(tenant: string): string {
    return join(this.#folder, `${tenant}.json`);
  }
}

export type HeadMemory = Pick<Heads, "read" | "write">;

export function behind(size: number, seen: number): LedgerFault {
  return new LedgerFault(
    size,
    `the store ends here, but this node saw ${seen} events, so it is an older copy or was cut short; ${restoreAdvice}`,
  );
}

export function forked(seen: number): LedgerFault {
  return new LedgerFault(seen - 1, `the history up to here is not the one this node saw; ${restoreAdvice}`);
}

/**
 * Throws a LedgerFault unless the store's history passes through a head that this node saw, or was restored since.
 * It reads only the ends, so what it lets pass still has to be verified.
 */
export async function assertExtends(source: Source, seen: RememberedHead): Promise<void> {
  const { store, tenant, keyring } = source;
  if (seen.ledger !== keyring.ledger) {
    throw new LedgerFault(0, `the store holds another ledger than the one this node saw; ${restoreAdvice}`);
  }
  const size = await store.head(tenant);
  if (await holdsHead(source, seen)) return;
  const ends = await store.read(tenant, Math.max(size - 2, 0), 2);
  // The very last may be the moved marker that a copy left.
  if (ends.some(({ commitTag = "" }) => (parseCommitTag(commitTag)?.epoch ?? 0) > seen.epoch)) return;
  throw size < seen.size ? behind(size, seen.size) : forked(seen.size);
}
