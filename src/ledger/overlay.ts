import { Layer } from "../projections/layer.js";
import { type Tables, tablesOver } from "../projections/state.js";
import type { Table } from "../projections/table.js";

/** The state as it will be if the events folded into it turn out to be committed. */
export class Overlay {
  readonly tables: Tables;
  readonly #layers: { readonly base: Table<unknown>; readonly layer: Layer<unknown> }[] = [];

  constructor(committed: Tables) {
    this.tables = tablesOver((name) => {
      const base: Table<unknown> = committed[name];
      const layer = new Layer(base);
      this.#layers.push({ base, layer });
      return layer;
    });
  }

  commit(): void {
    for (const { base, layer } of this.#layers) {
      for (const [key, row] of layer.changes) {
        if (row === null) base.delete(key);
        else base.set(key, row);
      }
    }
    this.discard();
  }

  discard(): void {
    for (const { layer } of this.#layers) if (layer.changes.size > 0) layer.changes.clear();
  }
}
