import { createSecretKey, hkdfSync, type KeyObject, randomBytes, randomUUID } from "node:crypto";
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { syncFolder } from "../system/sync-folder.js";

const materialBytesMin = 32;

/** Wraps each ledger's keyring, and nothing else. */
export interface MasterKey {
  /** Public: it tells which keyrings this key opens. */
  readonly id: string;
  readonly key: KeyObject;
}

/** A key is missing, wrong or damaged. The message says which, and what to do. */
export class KeyError extends Error {}

export function masterKeyFrom(material: Buffer): MasterKey {
  const derive = (purpose: string, bytes: number): Buffer =>
    Buffer.from(hkdfSync("sha256", material, "", `txco-ledger master key ${purpose}`, bytes));
  return { id: derive("id", 8).toString("hex"), key: createSecretKey(derive("wrapping", 32)) };
}

/** Any 32 or more random bytes will do, in any encoding. A final line ending is not part of the key. */
export function parseMasterKey(bytes: Buffer, origin: string): MasterKey {
  if (bytes.length < materialBytesMin) {
    throw new KeyError(`${origin} is shorter than ${materialBytesMin} bytes, so it is damaged or no key`);
  }
  return masterKeyFrom(Buffer.from(bytes.toString("latin1").replace(/[\r\n]+$/, ""), "latin1"));
}

export function readMasterKey(file: string): MasterKey {
  if (!existsSync(file)) {
    throw new KeyError(
      `the master key ${file} is missing, and this ledger cannot be opened without it; ` +
        "put it back, or name it with --secret-master-key or --master-key-command",
    );
  }
  return parseMasterKey(readFileSync(file), `the master key ${file}`);
}

/** A key that is there is kept, even one that another node made a moment ago. */
export function createMasterKey(file: string): void {
  if (existsSync(file)) return;
  const draft = `${file}.${randomUUID()}`;
  try {
    writeFileSync(draft, `${randomBytes(32).toString("base64")}\n`, { mode: 0o600, flush: true });
    linkSync(draft, file);
    syncFolder(dirname(file));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== "EEXIST") throw new KeyError(`cannot make the master key ${file} (${code}); check its folder`);
  } finally {
    rmSync(draft, { force: true });
  }
}
