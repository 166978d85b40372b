import { createPrivateKey, generateKeyPairSync, type KeyObject, randomBytes } from "node:crypto";
import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import Database from "better-sqlite3";
import type { Checkpoint } from "../keys/checkpoint.js";
import { firstOrigin } from "../keys/origin.js";
import { formatNoteKey, noteKey } from "../notes/signed-note.js";
import { syncFolder } from "../system/sync-folder.js";

export interface Remembered extends Checkpoint {
  /** With the log's signatures and this witness's. */
  readonly note: string;
}

const schema = `
  CREATE TABLE IF NOT EXISTS identity (name TEXT NOT NULL, private_key TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS logs (
    arrival INTEGER PRIMARY KEY, origin TEXT NOT NULL UNIQUE, first_origin TEXT NOT NULL,
    size INTEGER NOT NULL, root TEXT NOT NULL, note TEXT NOT NULL
  );
  CREATE INDEX IF NOT EXISTS logs_by_first_origin ON logs (first_origin, arrival);
`;

/**
 * A witness's key, and the newest checkpoint that it cosigned for each origin. They share one file on purpose: a
 * witness that lost its memory and kept its key would cosign any fork.
 */
export class WitnessMemory {
  readonly name: string;
  readonly privateKey: KeyObject;
  readonly #db: Database.Database;

  /** Makes the folder and the key if need be. `name` counts only for a new key. */
  constructor(folder: string, name?: string) {
    const file = join(folder, "witness.db");
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      // SQLite would make it readable by everyone.
      closeSync(openSync(file, "a", 0o600));
      this.#db = new Database(file);
      this.#db.pragma("journal_mode = WAL");
      this.#db.pragma("synchronous = FULL");
      const identity = this.atomically(() => this.#identity(name));
      for (const made of [folder, dirname(resolve(folder))]) syncFolder(made);
      this.name = identity.name;
      this.privateKey = createPrivateKey(identity.private_key);
    } catch (error) {
      throw new Error(`the witness's file ${file} cannot be used (${(error as Error).message}); check --data`);
    }
    if (name === undefined || name === this.name) return;
    this.close();
    throw new Error(`the witness in ${folder} is named ${this.name}, and its key depends on that; leave out --name`);
  }

  /** What logs and verifiers are given. */
  get verifierKey(): string {
    return formatNoteKey("witness", noteKey("witness", this.name, this.privateKey));
  }

  /** No other request or process comes between what `work` reads and writes, and its writes are on disk on return. */
  atomically<Result>(work: () => Result): Result {
    return this.#db.transaction(work).immediate();
  }

  latest(origin: string): Remembered | undefined {
    return this.#db
      .prepare<[string], Remembered>("SELECT origin, size, root, note FROM logs WHERE origin = ?")
      .get(origin);
  }

  /** Of the origins that this one's ledger has had, the last that this witness began to cosign. */
  newestOrigin(origin: string): string | undefined {
    const text = "SELECT origin FROM logs WHERE first_origin = ? ORDER BY arrival DESC LIMIT 1";
    return this.#db.prepare<[string], string>(text).pluck().get(firstOrigin(origin));
  }

  remember({ origin, size, root, note }: Remembered): void {
    const text = `INSERT INTO logs (origin, first_origin, size, root, note) VALUES (?, ?, ?, ?, ?)
                  ON CONFLICT (origin) DO UPDATE SET size = excluded.size, root = excluded.root, note = excluded.note`;
    this.#db.prepare(text).run(origin, firstOrigin(origin), size, root, note);
  }

  close(): void {
    this.#db.close();
  }

  #identity(name = `txco-witness/${randomBytes(4).toString("hex")}`): { name: string; private_key: string } {
    this.#db.exec(schema);
    const kept = this.#db.prepare<[], { name: string; private_key: string }>("SELECT * FROM identity").get();
    if (kept !== undefined) return kept;
    const private_key = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }).toString();
    this.#db.prepare("INSERT INTO identity VALUES (?, ?)").run(name, private_key);
    return { name, private_key };
  }
}
