import { setTimeout as sleep } from "node:timers/promises";

/** For this long after another node's commit, it is taken to have more to write. */
const rivalryMs = 250;
/** How long a node may write without a break, when it has seen no rival. */
const streakMsMax = 400;
const breakRounds = 3;
const roundMsMin = 1;
const roundMsMax = 50;

/**
 * Shares one ledger among nodes that cannot see each other. A node that lost a race must first read the winner's
 * commit, so a busy winner would win for ever. Instead it stands back: after each commit while it has rivals, and
 * now and then in case it has one that never got a commit in. Only fairness depends on this.
 */
export class Turns {
  /** A running average of the time that this node takes to decide and append one batch. */
  #roundMs = roundMsMin;
  #rivalAt = Number.NEGATIVE_INFINITY;
  #streakStart = 0;
  #committedAt = 0;
  #nextTurnAt = 0;

  sawRival(): void {
    this.#rivalAt = performance.now();
  }

  /** Notes a commit of this node's, which it began to decide at `startedAt`. */
  committed(startedAt: number): void {
    const now = performance.now();
    const tookMs = Math.min(Math.max(now - startedAt, roundMsMin), roundMsMax);
    this.#roundMs += (tookMs - this.#roundMs) / 4;
    const breakMs = breakRounds * this.#roundMs;
    if (startedAt - this.#committedAt >= breakMs) this.#streakStart = startedAt;
    this.#committedAt = now;

    if (now - this.#streakStart > streakMsMax) {
      this.#nextTurnAt = now + breakMs;
      this.#streakStart = this.#nextTurnAt;
    } else if (now - this.#rivalAt < rivalryMs) {
      this.#nextTurnAt = now + (1 + Math.random()) * this.#roundMs;
    }
  }

  /** Keeps two losers from colliding in step. It is short, since a loser is the one whose turn it is. */
  lost(): void {
    this.#nextTurnAt = performance.now() + (Math.random() * this.#roundMs) / 2;
  }

  async wait(): Promise<void> {
    const waitMs = this.#nextTurnAt - performance.now();
    if (waitMs >= 1) await sleep(waitMs);
  }
}
