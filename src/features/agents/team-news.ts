import { EventEmitter } from "node:events";
import type { LedgerEvent } from "../../events/index.js";
import type { Ledger } from "../../ledger/ledger.js";
import { nameKey } from "../../projections/agents/teams.js";

/** Tells this node's subscriptions of commits. It listens to the ledger once, however many there are, and only while any is. */
export class TeamNews {
  readonly #ledger: Ledger;
  readonly #teams = new EventEmitter().setMaxListeners(0);
  readonly #exclusive = new Set<string>();
  #followers = 0;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  /** Calls `changed` after each commit about the team, until the answered function is called. */
  follow(team: string, changed: () => void): () => void {
    if (this.#followers++ === 0) this.#ledger.on("commit", this.#announce);
    this.#teams.on(topic(team), changed);
    return () => {
      this.#teams.off(topic(team), changed);
      if (--this.#followers === 0) this.#ledger.off("commit", this.#announce);
    };
  }

  isHeld(team: string, agent: string): boolean {
    return this.#exclusive.has(nameKey(team, agent));
  }

  /** Keeps a name's messages from broad watches, until the answered function is called. */
  hold(team: string, agent: string): () => void {
    this.#exclusive.add(nameKey(team, agent));
    return () => {
      this.#exclusive.delete(nameKey(team, agent));
      this.#teams.emit(topic(team));
    };
  }

  readonly #announce = (events: readonly LedgerEvent[]): void => {
    for (const { data } of events) if ("team" in data) this.#teams.emit(topic(data.team));
  };
}

/** An emitter gives some names, such as `error`, a meaning of its own. */
function topic(team: string): string {
  return `team ${team}`;
}
