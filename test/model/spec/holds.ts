/** The notebook that `_grant` rules read. Their ops run before the request is decided, so they see an earlier moment. */
export class Holds {
  #entries = [];

  "notebook/append"({ type }, { position }) {
    return { seq: this.#entries.push({ type, position }), existed: false };
  }

  /** The type of the last entry among the first `size` events. */
  latestAt(size) {
    return this.#entries.findLast(({ position }) => position < size)?.type;
  }
}
