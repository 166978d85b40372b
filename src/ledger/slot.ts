import { createHmac, timingSafeEqual } from "node:crypto";
import type * as z from "zod";
import type { KeySet } from "../keys/key-set.js";
import { ledgerFacts } from "../projections/ledger.js";
import type { State } from "../projections/state.js";
import { Refused } from "./errors.js";
import type { Source } from "./history.js";

const slotBytesMax = 64 * 1024;
const updateAttemptsMax = 20;

/** `keys.mac.epoch.json`, where the HMAC covers what follows it. */
const storedText = /^(k\d{1,9})\.([\w-]{43})\.((\d{1,15})\.(.*))$/s;

/** The ledger whose keys and epoch a slot is written under. */
interface SlotOwner extends Source {
  readonly keys: KeySet;
  readonly state: State;
}

export interface SlotReading<Value> {
  /** Undefined if the slot was never written, or fails its check or its schema. */
  readonly value: Value | undefined;
  /** The ledger's epoch when the value was written. A value from before a restore may speak of lost history. */
  readonly epoch: number;
  /** What `write` compares. It is 0 for a slot that was never written. */
  readonly version: number;
}

function macOf(keys: KeySet, name: string, covered: string): string {
  // A commit tag's text starts with the ledger's id, so neither can pass for the other.
  return createHmac("sha256", keys.tag).update(`slot\n${keys.ledger}\n${name}\n${covered}`).digest("base64url");
}

/** It needs no open ledger. */
export async function readSlot<Value>(
  { store, tenant, keyring }: Source,
  name: string,
  schema: z.ZodType<Value>,
): Promise<SlotReading<Value>> {
  const stored = await store.readSlot(tenant, name);
  const version = stored?.version ?? 0;
  const [, keysId, mac = "", covered = "", epoch, json = ""] = storedText.exec(stored?.bytes.toString() ?? "") ?? [];
  const keys = keysId === undefined ? undefined : await keyring.find(keysId);
  if (keys === undefined || !timingSafeEqual(Buffer.from(mac), Buffer.from(macOf(keys, name, covered)))) {
    return { value: undefined, epoch: 0, version };
  }
  return { value: schema.safeParse(JSON.parse(json)).data, epoch: Number(epoch), version };
}

/** One named JSON value. It is not encrypted, so it must hold no secret. */
export class Slot<Value> {
  readonly #ledger: SlotOwner;
  readonly #name: string;
  readonly #schema: z.ZodType<Value>;

  constructor(ledger: SlotOwner, name: string, schema: z.ZodType<Value>) {
    this.#ledger = ledger;
    this.#name = name;
    this.#schema = schema;
  }

  read(): Promise<SlotReading<Value>> {
    return readSlot(this.#ledger, this.#name, this.#schema);
  }

  /** Answers what the slot now holds, or undefined if it was written since `seen`. After a StoreError, read again. */
  async write(seen: { readonly version: number }, value: Value): Promise<SlotReading<Value> | undefined> {
    const { store, tenant, keys, state } = this.#ledger;
    const { epoch } = ledgerFacts(state);
    const covered = `${epoch}.${JSON.stringify(value)}`;
    const bytes = Buffer.from(`${keys.id}.${macOf(keys, this.#name, covered)}.${covered}`);
    if (bytes.length > slotBytesMax) throw new Error(`the slot ${this.#name} holds at most ${slotBytesMax} bytes`);
    const version = seen.version + 1;
    return (await store.writeSlot(tenant, this.#name, { version, bytes })) ? { value, epoch, version } : undefined;
  }

  /** Asks `change` again whenever another writer gets in first. If it answers undefined, nothing is written. */
  async update(change: (seen: SlotReading<Value>) => Value | undefined): Promise<SlotReading<Value>> {
    for (let attempts = 0; attempts < updateAttemptsMax; attempts++) {
      const seen = await this.read();
      const value = change(seen);
      const now = value === undefined ? seen : await this.write(seen, value);
      if (now !== undefined) return now;
    }
    throw new Refused("unavailable", `other nodes keep writing the slot ${this.#name}; try again`);
  }
}
