const sealing = ["ApprovalRequested", "ApprovalVoted", "ApprovalDenied", "BreakGlassUsed"];

/** An approval's sealed inputs and reasons are kept while it is open, and are evidence from then on. */
export class ApprovalEvidence {
  #held = new Map();

  constructor(readonly retention) {}

  #keep(values, now) {
    for (const value of values) if (value) this.retention.keep(value.id, "evidence", now);
  }

  /** A person's new vote lets go of the reason for their last. */
  notice({ type, at, data }) {
    if (!sealing.includes(type)) return;
    const held = this.#held.get(data.approval) ?? {};
    const slot = `${type} ${data.person}`;
    this.#keep(held[slot] ?? [], Date.parse(at));
    this.#held.set(data.approval, { ...held, [slot]: [data.reason, data.input] });
  }

  release({ id }, now) {
    this.#keep(Object.values(this.#held.get(id) ?? {}).flat(), now);
    this.#held.delete(id);
  }
}
