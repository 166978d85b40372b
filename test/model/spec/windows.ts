/** Each node's recent refusals. */
export class Windows {
  #byNode = [new Map(), new Map(), new Map()];

  constructor(readonly lengthMs) {}

  isOpen(window, now) {
    return window.since <= now && now < window.since + this.lengthMs;
  }

  find(node, key, now) {
    const window = this.#byNode[node].get(key);
    return window && this.isOpen(window, now) ? window : undefined;
  }

  open(node, key, since, about) {
    this.#byNode[node].set(key, { ...about, since });
  }

  /** A node's reactor drops the windows that are shut at that moment. */
  tidy(node, now) {
    for (const [key, window] of this.#byNode[node]) if (!this.isOpen(window, now)) this.#byNode[node].delete(key);
  }

  forget(node) {
    this.#byNode[node].clear();
  }
}
