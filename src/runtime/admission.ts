export interface AdmissionLimits {
  readonly totalMax: number;
  /** A number, or one that depends on how much is in flight and on how many hold some of it. */
  readonly shareMax: number | ((running: number, holders: number) => number);
}

/** Bounds the work in flight. One holder can take only a share, so it cannot shut the others out. */
export class Admission {
  readonly #limits: AdmissionLimits;
  readonly #byHolder = new Map<string, number>();
  #running = 0;

  constructor(limits: AdmissionLimits) {
    this.#limits = limits;
  }

  /** Answers how to leave again, or undefined if there is no room. */
  enter(holder: string): (() => void) | undefined {
    const { totalMax, shareMax } = this.#limits;
    const share = typeof shareMax === "number" ? shareMax : shareMax(this.#running, this.#byHolder.size);
    if (this.#running >= totalMax || (this.#byHolder.get(holder) ?? 0) >= share) return undefined;
    this.#add(holder, 1);
    return () => this.#add(holder, -1);
  }

  #add(holder: string, change: number): void {
    const count = (this.#byHolder.get(holder) ?? 0) + change;
    if (count === 0) this.#byHolder.delete(holder);
    else this.#byHolder.set(holder, count);
    this.#running += change;
  }
}
