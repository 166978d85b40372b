export const recordedWebRunsPerMinuteMax = 60;
const minuteMs = 60_000;

/** Anyone can send a web request and an event is for ever, so only so many web runs a minute are recorded. */
export class WebAllowance {
  #minute = 0;
  #used = 0;
  #unrecorded = 0;

  /** Whether a run that begins at `now` may be recorded. */
  take(now: number): boolean {
    const minute = Math.floor(now / minuteMs);
    if (minute !== this.#minute) [this.#minute, this.#used] = [minute, 0];
    return ++this.#used <= recordedWebRunsPerMinuteMax;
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
