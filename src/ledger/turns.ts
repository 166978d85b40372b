import { randomBytes } from "node:crypto";
import type { TurnRequest } from "./commit-tag.js";

/** How long a node may write without a break, in case it has a rival that never got a commit in. */
const streakMsMax = 400;
/** A turn or a break lasts this many rounds. A node that commits sooner ends it sooner. */
const roundsPerTurn = 3;
const roundMsMax = 120;
/** What a turn takes besides its round: hearing of the commit before it, and reading that. */
const handOverMs = 10;
const waitMsMax = 200;
const rivalsMax = 32;
/** An older request is from a node that has long had its chance. */
const requestLifeMs = 1000;
/** A node whose turns take this many times as long as this one's does not get every other commit. It has to appeal. */
const slowerTimesMax = 3;
/** An appellant may have to read, lose once more and read again before its commit lands. */
const roundsPerAppeal = 8;
export const appealMsMax = 3000;

/** A request for a turn from a node that cannot get a commit in, and so cannot ask in a commit tag. */
export interface Appeal extends TurnRequest {
  /** It holds a revocation. */
  readonly urgent: boolean;
}

/**
 * Shares one ledger among nodes that see nothing of each other but commits. A node that lost a race must first read
 * the winner's commit, so a busy winner would win for ever. Instead, a node that had to wait asks in its commit tag for
 * another turn, and each node lets those who asked go once between two commits of its own. Busy nodes then go round
 * in order, and decide nothing twice. A node that is too far from the store to win at all appeals instead, and the
 * others give way for up to half of their time. Only speed and fairness depend on this.
 */
export class Turns {
  readonly #writer = randomBytes(3).toString("hex");
  /** Who has asked since this node's last commit, by writer. */
  readonly #asking = new Map<string, { readonly ms: number; readonly at: number }>();
  /** The writers that go before this node's next commit. */
  #ahead = new Set<string>();
  /** The time to decide and append one batch. It rises at once and falls slowly. */
  #roundMs = 1;
  #contended = false;
  #streakStart = 0;
  #committedAt = 0;
  #waitUntil = 0;
  #wake: (() => void) | undefined;
  /** The appellant that this node is giving way to, or last did. */
  #yielded = { writer: "", since: 0, until: 0 };
  /** Who has committed since appeals were last heard. Their appeals are already met. */
  readonly #served = new Set<string>();

  /** For the commit tag of the commit that is about to be appended. */
  get request(): TurnRequest | undefined {
    return this.#contended ? { writer: this.#writer, ms: this.#msFor(roundsPerTurn) } : undefined;
  }

  /** The longer a node has been losing, the longer a break it asks for. Its commit ends the break. */
  appeal(urgent: boolean, losingMs: number): Appeal {
    const ms = Math.min(this.#msFor(roundsPerAppeal) + Math.ceil(losingMs), appealMsMax);
    return { writer: this.#writer, ms, urgent };
  }

  /** Takes the appeal that was made since the last call, if any was. */
  hear(appeal: Appeal | undefined): void {
    const met = appeal === undefined || appeal.writer === this.#writer || this.#served.has(appeal.writer);
    this.#served.clear();
    if (met) return;
    const now = performance.now();
    const { since, until } = this.#yielded;
    if (appeal.urgent || now - until >= until - since)
      this.#yielded = { writer: appeal.writer, since: now, until: now + appeal.ms };
  }

  /** Notes another node's commit. One with no request does not say whose it is, and is taken for the next in line. */
  sawCommit(request: TurnRequest | undefined): void {
    const now = performance.now();
    const [next = ""] = this.#ahead;
    if (this.#ahead.delete(request?.writer ?? next) && this.#ahead.size === 0) this.#waitUntil = 0;
    this.#streakStart = now;
    if (request === undefined) return;
    if (request.writer === this.#yielded.writer) this.#yielded.until = Math.min(this.#yielded.until, now);
    if (this.#served.size < rivalsMax) this.#served.add(request.writer);
    this.#asking.delete(request.writer);
    if (this.#asking.size >= rivalsMax) this.#asking.clear();
    if (request.ms <= slowerTimesMax * this.#msFor(roundsPerTurn))
      this.#asking.set(request.writer, { ms: request.ms, at: now });
  }

  /** Notes a commit of this node's, which it began to decide at `startedAt`. */
  won(startedAt: number): void {
    const now = this.#timeRound(startedAt);
    const breakMs = roundsPerTurn * this.#roundMs;
    if (startedAt - this.#committedAt >= breakMs) this.#streakStart = startedAt;
    const asking = [...this.#asking].filter(([, { at }]) => now - at < requestLifeMs);
    const waitMs = now - this.#streakStart > streakMsMax ? breakMs : asking.reduce((sum, [, { ms }]) => sum + ms, 0);
    if (waitMs > 0) this.#streakStart = now + waitMs;
    this.#asking.clear();
    this.#ahead = new Set(asking.map(([writer]) => writer));
    this.#waitUntil = now + Math.min(waitMs, waitMsMax);
    this.#committedAt = now;
    this.#contended = false;
  }

  /** The jitter keeps two losers from colliding in step. It is short, since a loser is the one whose turn it is. */
  lost(startedAt: number): void {
    const now = this.#timeRound(startedAt);
    this.#waitUntil = this.#contended ? now + (Math.random() * this.#roundMs) / 2 : 0;
    this.#ahead.clear();
    this.#contended = true;
  }

  get isOurs(): boolean {
    return this.#waitMs < 1;
  }

  /** Resolves when the wait for a turn runs out, or at `wake`. */
  async wait(): Promise<void> {
    this.#contended ||= this.#ahead.size > 0;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
      timer = setTimeout(resolve, this.#waitMs);
    });
    clearTimeout(timer);
  }

  wake(): void {
    this.#wake?.();
  }

  get #waitMs(): number {
    return Math.max(this.#waitUntil, this.#yielded.until) - performance.now();
  }

  #msFor(rounds: number): number {
    return Math.ceil(rounds * this.#roundMs) + handOverMs;
  }

  #timeRound(startedAt: number): number {
    const now = performance.now();
    this.#roundMs = Math.min(Math.max(now - startedAt, 0.75 * this.#roundMs, 1), roundMsMax);
    return now;
  }
}
