/** The sealed values of notebooks and decisions, and which of them a retention has erased. */
export class Retention {
  #kept = new Map();
  erased = new Set();

  constructor(readonly access) {}

  #periodMs(kind) {
    return 1000 * Number.parseInt(this.access.files.tenant.retention?.[kind] ?? "", 10) || Number.POSITIVE_INFINITY;
  }

  keep(id, kind, since) {
    this.#kept.set(id, { kind, since });
  }

  /** Answers false for an erasure that came too early, or twice. */
  notice({ type, at, data }) {
    const now = Date.parse(at);
    if (type === "NotebookAppended" && data.value) this.keep(data.value.id, "notebooks", now);
    if (data.rules?.evidence) this.keep(data.rules.evidence.id, "evidence", now);
    if (type !== "SealedValuesExpired") return true;
    return data.values.every(({ id }) => {
      const value = this.#kept.get(id);
      this.erased.add(id);
      return this.#kept.delete(id) && value.since + this.#periodMs(value.kind) <= now;
    });
  }

  /** The values that have waited longer than they may. */
  overdue(now) {
    return [...this.#kept].filter(([, { kind, since }]) => since + 1.01 * this.#periodMs(kind) < now);
  }
}
