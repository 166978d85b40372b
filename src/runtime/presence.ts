import * as z from "zod";
import type { Ledger } from "../ledger/ledger.js";
import { Slot } from "../ledger/slot.js";

export const beatMs = 500;
const missedBeatsMax = 4;

/** Each node's count of beats. */
const beatsSchema = z.record(z.string(), z.int());
type Beats = z.infer<typeof beatsSchema>;

/** Which nodes of a fleet are running. It compares no clocks: a node is gone once it has missed some of this one's beats. */
export class Presence {
  readonly #slot: () => Promise<Slot<Beats>>;
  readonly #node: string;
  #beats = 0;
  /** Each other node's count, and this node's own when that last changed. */
  #others = new Map<string, { readonly beats: number; readonly since: number }>();

  constructor(system: () => Promise<Ledger>, node: string) {
    this.#slot = async () => new Slot(await system(), "nodes", beatsSchema);
    this.#node = node;
  }

  /** Answers whether a node has gone since the last beat, and whether this one was missing from the list. */
  async beat(): Promise<{ readonly anyGone: boolean; readonly wasStruckOff: boolean }> {
    const isSilent = ([node, beats]: [string, number]): boolean => {
      const known = this.#others.get(node);
      return known?.beats === beats && this.#beats - known.since >= missedBeatsMax;
    };
    let wasStruckOff = false;
    const { value = {} } = await (await this.#slot()).update(({ value: before = {} }) => {
      wasStruckOff = before[this.#node] === undefined;
      const heard = Object.entries(before).filter((each) => !isSilent(each));
      return { ...Object.fromEntries(heard), [this.#node]: this.#beats + 1 };
    });
    this.#beats += 1;
    const { [this.#node]: _, ...present } = value;
    const anyGone = [...this.#others.keys()].some((node) => present[node] === undefined);
    this.#others = new Map(
      Object.entries(present).map(([node, beats]) => {
        const known = this.#others.get(node);
        return [node, known?.beats === beats ? known : { beats, since: this.#beats }];
      }),
    );
    return { anyGone, wasStruckOff };
  }

  async present(): Promise<ReadonlySet<string>> {
    return new Set(Object.keys((await (await this.#slot()).read()).value ?? {}));
  }

  /** Lets the others take over at once. */
  async leave(): Promise<void> {
    await (await this.#slot()).update(({ value: { [this.#node]: _, ...others } = {} }) => others);
  }
}
