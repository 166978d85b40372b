/** The notebook that `_grant` rules read. Their ops run before the request is decided, so they see an earlier moment. */
export class Holds {
  #entries = [];

  constructor(readonly retention) {}

  "notebook/append"({ type }, { position, drawn }) {
    return { seq: this.#entries.push({ type, position, value: drawn.value?.id }), existed: false };
  }

  /** The last entry among the first `size` events. */
  latestAt(size) {
    const entry = this.#entries.findLast(({ position }) => position < size);
    return { type: entry?.type, erased: this.retention.erased.has(entry?.value) };
  }
}
