/** The store contract, kept in memory. The real stores are held to it by their own suite. */
export class MemoryStore {
  description = "memory";
  #ledgers = new Map();
  #shelves = new Map();
  #slots = new Map();
  #watchers = new Set();

  eventsOf(tenant) {
    return this.#ledgers.get(tenant) ?? this.#ledgers.set(tenant, []).get(tenant);
  }

  #shelf(tenant, shelf) {
    const key = `${tenant} ${shelf}`;
    return this.#shelves.get(key) ?? this.#shelves.set(key, new Map()).get(key);
  }

  append(tenant, { position, events, commitTag, sealed }) {
    const stored = this.eventsOf(tenant);
    if (stored.length !== position) return "conflict";
    for (const blob of sealed) this.put(tenant, "sealed", blob);
    for (const { body } of events) stored.push({ position: stored.length, body, commitTag: undefined });
    stored.at(-1).commitTag = commitTag;
    for (const watcher of this.#watchers) if (watcher.tenant === tenant) watcher.changed();
    return "appended";
  }

  read(tenant, position, limit) {
    return this.eventsOf(tenant).slice(position, position + limit);
  }

  head(tenant) {
    return this.eventsOf(tenant).length;
  }

  put(tenant, shelf, { id, bytes }) {
    const free = !this.#shelf(tenant, shelf).has(id);
    if (free) this.#shelf(tenant, shelf).set(id, bytes);
    return free;
  }

  get(tenant, shelf, id) {
    return this.#shelf(tenant, shelf).get(id);
  }

  list(tenant, shelf) {
    return [...this.#shelf(tenant, shelf)].filter(([, bytes]) => bytes).map(([id]) => id);
  }

  erase(tenant, shelf, ...ids) {
    for (const id of ids) this.#shelf(tenant, shelf).set(id, undefined);
  }

  readSlot(tenant, name) {
    return this.#slots.get(`${tenant} ${name}`);
  }

  writeSlot(tenant, name, slot) {
    const follows = slot.version === (this.readSlot(tenant, name)?.version ?? 0) + 1;
    if (follows) this.#slots.set(`${tenant} ${name}`, slot);
    return follows;
  }

  watch(tenant, changed) {
    const watcher = { tenant, changed };
    this.#watchers.add(watcher);
    return () => this.#watchers.delete(watcher);
  }
}
