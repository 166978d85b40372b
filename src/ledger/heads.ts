import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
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

  constructor(folder: string) {
    this.#folder = folder;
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

  #file(tenant: string): string {
    return join(this.#folder, `${tenant}.json`);
  }
}

export function behind(size: number, seen: number): LedgerFault {
  return new LedgerFault(
    size,
    `the store ends here, but this node saw ${seen} events, so it is an older copy or was cut short; ${restoreAdvice}`,
  );
}

/** Throws a LedgerFault unless the store's history passes through a head that this node saw. */
export async function assertExtends(source: Source, seen: RememberedHead): Promise<void> {
  if (seen.ledger !== source.keyring.ledger) {
    throw new LedgerFault(0, `the store holds another ledger than the one this node saw; ${restoreAdvice}`);
  }
  const size = await source.store.head(source.tenant);
  if (size < seen.size) throw behind(size, seen.size);
  if (!(await holdsHead(source, seen))) {
    throw new LedgerFault(seen.size - 1, `the history up to here is not the one this node saw; ${restoreAdvice}`);
  }
}
