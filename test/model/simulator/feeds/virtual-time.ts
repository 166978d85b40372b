import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";

/** Stands in for the process's timers and clocks, so that time passes only when the simulation says so. */
export class VirtualTime {
  elapsedMs = 0;
  #timers = new Set();

  /** Answers what gives the real ones back. */
  takeOver(wallClock) {
    const { setTimeout, clearTimeout, setInterval } = globalThis;
    const [sleep, now] = [timers.setTimeout, Date.now];
    performance.now = () => this.elapsedMs;
    Date.now = wallClock;
    globalThis.setTimeout = (work, ms) => this.after(ms, work);
    globalThis.clearTimeout = (timer) => this.#timers.delete(timer) || clearTimeout(timer);
    globalThis.setInterval = (work) => setInterval(work, 2 ** 31 - 1);
    timers.setTimeout = (ms, value, { signal } = {}) => this.#sleep(ms, value, signal);
    syncBuiltinESMExports();
    return () => {
      delete performance.now;
      Object.assign(globalThis, { setTimeout, clearTimeout, setInterval });
      [timers.setTimeout, Date.now] = [sleep, now];
      syncBuiltinESMExports();
    };
  }

  after(ms, work) {
    const timer = { at: this.elapsedMs + ms, work, unref: () => timer };
    this.#timers.add(timer);
    return timer;
  }

  #sleep(ms, value, signal) {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = () => reject(signal.reason);
      signal?.addEventListener("abort", abort);
      this.after(ms, () => {
        signal?.removeEventListener("abort", abort);
        resolve(value);
      });
    });
  }

  /** Work that is under way does not go on meanwhile, so a long time is as if every process had been paused. */
  pass(ms) {
    this.elapsedMs += ms;
    const due = [...this.#timers].filter(({ at }) => at <= this.elapsedMs).sort((a, b) => a.at - b.at);
    for (const timer of due) if (this.#timers.delete(timer)) timer.work();
  }
}
