const hourMs = 3_600_000;

/** Anyone can send a web request and an event is for ever, so only so many web runs an hour are recorded. */
export class WebAllowance {
  #hour = 0;
  #used = 0;
  #unrecorded = 0;

  /** Whether a run that begins at `now` may be recorded. */
  take(now: number, perHourMax: number): boolean {
    const hour = Math.floor(now / hourMs);
    if (hour !== this.#hour) [this.#hour, this.#used] = [hour, 0];
    return ++this.#used <= perHourMax;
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
