const hourMs = 3_600_000;

/** Anyone can send a web request and an event is for ever, so only so many web runs an hour are recorded. */
export class WebAllowance {
  readonly #clock: () => number;
  readonly #perHourMax: number;
  #hour = 0;
  #used = 0;
  #unrecorded = 0;

  constructor(clock: () => number, perHourMax: number) {
    this.#clock = clock;
    this.#perHourMax = perHourMax;
  }

  /** Whether a run that begins now may be recorded. */
  take(): boolean {
    const hour = Math.floor(this.#clock() / hourMs);
    if (hour !== this.#hour) [this.#hour, this.#used] = [hour, 0];
    return ++this.#used <= this.#perHourMax;
  }

  countUnrecorded(): void {
    this.#unrecorded += 1;
  }

  /** How many runs went unrecorded since this was last asked, if any did. */
  takeUnrecorded(): number | undefined {
    const count = this.#unrecorded;
    this.#unrecorded = 0;
    return count || undefined;
  }
}
