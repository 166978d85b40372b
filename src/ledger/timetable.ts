import { crc32 } from "node:zlib";
import * as z from "zod";
import { systemTenant } from "../events/names.js";
import type { Ledger } from "./ledger.js";
import { Slot } from "./slot.js";
import { type Store, StoreError } from "./stores/store.js";

/** With a slot's 64 KiB, this is room for over 70,000 entries. */
const pages = 128;
const slotPrefix = "timetable/";
/** The time of a tenant that a node is writing to, or that nothing is known of. */
export const atOnce = 0;

/** By tenant and then by node, when that node must next look at the tenant. */
const pageSchema = z.record(z.string(), z.record(z.string(), z.number()));
type Page = z.infer<typeof pageSchema>;
type Entries = Map<string, Record<string, number>>;
/** Answers whether it changed anything. */
type Change = (entries: Entries) => boolean | Promise<boolean>;

/** The times that wait for a page's next write. Infinity takes an entry out. */
interface Notes {
  readonly times: Map<string, number>;
  readonly written: Promise<void>;
}

const pageOf = (tenant: string): number => crc32(tenant) % pages;

/**
 * Which node looks after which tenant, and when. It lets a tenant stay closed until it has work, through a restart or
 * a node's death. A node enters a tenant before it commits to it, and leaves only a time that covers all it committed.
 * A page that is lost counts as having all of its tenants due.
 */
export class Timetable {
  readonly #system: () => Promise<Ledger>;
  readonly #node: string;
  readonly #unwritten = new Map<number, Notes>();
  readonly #lastWrites = new Map<number, Promise<unknown>>();

  constructor(system: () => Promise<Ledger>, node: string) {
    this.#system = system;
    this.#node = node;
  }

  /** Notes on one page share a write, and take effect in the order given. */
  note(tenant: string, time: number): Promise<void> {
    const page = pageOf(tenant);
    const times = new Map<string, number>();
    const notes = this.#unwritten.get(page) ?? { times, written: this.#inTurn(page, () => this.#write(page, times)) };
    this.#unwritten.set(page, notes);
    notes.times.set(tenant, time);
    return notes.written;
  }

  /** Takes over the entries of nodes that are gone, and tells `due` of each. */
  async adopt(present: () => Promise<ReadonlySet<string>>, due: (tenant: string, time: number) => void): Promise<void> {
    const adoptFrom = async (entries: Entries): Promise<boolean> => {
      // A node is present before it enters anything, so this must be asked after the page was read.
      const running = entries.size === 0 ? undefined : await present();
      let changed = false;
      for (const [tenant, times] of entries) {
        const gone = Object.keys(times).filter((node) => node !== this.#node && !running?.has(node));
        if (gone.length === 0) continue;
        const time = Math.min(...[this.#node, ...gone].map((node) => times[node] ?? Number.POSITIVE_INFINITY));
        for (const node of gone) delete times[node];
        times[this.#node] = time;
        due(tenant, time);
        changed = true;
      }
      return changed;
    };
    for (const [page, tenants] of await this.#listedByPage()) {
      await this.#inTurn(page, () => this.#change(page, async () => tenants, adoptFrom));
    }
  }

  #inTurn(page: number, write: () => Promise<void>): Promise<void> {
    const written = (this.#lastWrites.get(page) ?? Promise.resolve()).then(write);
    this.#lastWrites.set(
      page,
      written.catch(() => {}),
    );
    return written;
  }

  #write(page: number, times: ReadonlyMap<string, number>): Promise<void> {
    this.#unwritten.delete(page);
    const listed = async (): Promise<string[]> => (await this.#listedByPage()).get(page) ?? [];
    return this.#change(page, listed, (entries) => {
      for (const [tenant, time] of times) {
        const { [this.#node]: _, ...others } = entries.get(tenant) ?? {};
        const all = time < Number.POSITIVE_INFINITY ? { ...others, [this.#node]: time } : others;
        if (Object.keys(all).length > 0) entries.set(tenant, all);
        else entries.delete(tenant);
      }
      return true;
    });
  }

  async #change(page: number, listed: () => Promise<string[]>, change: Change): Promise<void> {
    const slot = new Slot<Page>(await this.#system(), slotPrefix + page, pageSchema);
    for (;;) {
      const seen = await slot.read();
      const lost = seen.value === undefined;
      // Nobody looks after the tenants of a lost page, so the next adoption takes them.
      const entries: Entries = new Map(
        lost ? (await listed()).map((tenant) => [tenant, { nobody: atOnce }]) : Object.entries(seen.value),
      );
      if (!(await change(entries))) return;
      try {
        if (await slot.write(seen, Object.fromEntries(entries))) return;
      } catch (error) {
        // A store that takes no slots must still serve, and a page that stays lost misleads no one.
        if (lost && error instanceof StoreError && error.outcome === "rejected") return;
        throw error;
      }
    }
  }

  async #listedByPage(): Promise<Map<number, string[]>> {
    const byPage = new Map<number, string[]>();
    for (const [tenant] of await (await this.#system()).read((state) => state.tenants.scan())) {
      const page = byPage.get(pageOf(tenant)) ?? [];
      page.push(tenant);
      byPage.set(pageOf(tenant), page);
    }
    return byPage;
  }
}

/** For whoever changes ledgers without a node, so that the next node looks at every tenant. */
export async function voidTimetable(store: Store): Promise<void> {
  for (const name of await store.listSlots(systemTenant)) {
    const slot = name.startsWith(slotPrefix) ? await store.readSlot(systemTenant, name) : undefined;
    if (slot) await store.writeSlot(systemTenant, name, { version: slot.version + 1, bytes: Buffer.from("void") });
  }
}
