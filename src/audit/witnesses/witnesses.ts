import { setTimeout as sleep } from "node:timers/promises";
import { checkpointText } from "../../keys/checkpoint.js";
import type { Head } from "../../ledger/commit-tag.js";
import { holdsHead } from "../../ledger/history.js";
import { cosignatureIn } from "../../notes/cosignature.js";
import type { Reactor } from "../../runtime/reactors.js";
import { perTenant, type Tenant } from "../../runtime/tenant.js";
import { noteKeyOf } from "../../stacks/access/witnesses.js";
import type { WitnessReport } from "../proof/witness-report.js";
import { isRenewing, progressWith } from "./progress.js";
import { type RoundOptions, Rounds } from "./rounds.js";
import { viewOfWitness, type WitnessView } from "./views.js";

const waitMsMax = 10_000;
const pollMs = 100;

/** A committed head, with the cosignatures that could be had for it. */
export interface Witnessed {
  readonly head: Head;
  readonly lines: readonly string[];
  /** Undefined for a tenant that has no witnesses. */
  readonly witnesses?: WitnessReport | undefined;
}

/** This node's dealings with every tenant's witnesses. Nothing that decides a request waits for any of it. */
export class Witnesses {
  readonly #roundsOf: (tenant: Tenant) => Rounds;
  readonly #stopping: AbortSignal;

  readonly reactor: Reactor = {
    name: "witnesses",
    scope: "ledger",
    backlog: (tenant) => this.#roundsOf(tenant).due().length,
    // A tenant whose witness fails or disagrees stays awake, and so stays in the metrics.
    nextJobAt: (tenant, now) => (this.#roundsOf(tenant).settled ? Number.POSITIVE_INFINITY : now),
    work: (tenant) => this.#roundsOf(tenant).start(),
  };

  constructor(options: RoundOptions) {
    this.#roundsOf = perTenant((tenant) => new Rounds(tenant, options));
    this.#stopping = options.stopping;
  }

  /** From what this node last saw, with no call to the store. */
  lastSeen(tenant: Tenant): WitnessView[] {
    const rounds = this.#roundsOf(tenant);
    // A ledger that has folded nothing yet has no origin, and so no progress to read.
    return rounds.declared.map((witness) => viewOfWitness(tenant.ledger, rounds.progress, witness));
  }

  async list(tenant: Tenant): Promise<WitnessView[]> {
    await this.#roundsOf(tenant).refresh();
    return this.lastSeen(tenant);
  }

  /**
   * `head` or a later one, once every witness has cosigned it or said that it will not, or after 10 s with what there
   * is. A witness cannot go back, so a busy ledger's `head` itself may never be cosigned.
   */
  async covering(tenant: Tenant, head: Head): Promise<Witnessed> {
    const rounds = this.#roundsOf(tenant);
    if (rounds.declared.length === 0) return { head, lines: [] };
    const [wantedAt, deadline] = [Date.now(), performance.now() + waitMsMax];
    for (;;) {
      await rounds.start(true);
      const [best = this.#witnessed(tenant, head, [])] = (await this.#cosigned(tenant, head.size)).sort(
        (a, b) => b.lines.length - a.lines.length,
      );
      const awaited = rounds.declared.filter(({ name, key }) => {
        const progress = progressWith(rounds.progress, key);
        if (isRenewing(progress, tenant.ledger.head, Date.now())) return true;
        const { problem, askedAt = 0, busy } = progress;
        // The witness may have been repaired since an earlier request left.
        return !best.witnesses?.cosigned.includes(name) && !(problem?.lasting && !busy && askedAt >= wantedAt);
      });
      if (awaited.length === 0 || performance.now() + pollMs >= deadline || this.#stopping.aborted) return best;
      await sleep(pollMs);
    }
  }

  /** As `covering`, but an older checkpoint will do if no witness has cosigned this head. */
  async newest(tenant: Tenant, head: Head): Promise<Witnessed | undefined> {
    const covering = await this.covering(tenant, head);
    return covering.lines.length > 0 ? covering : (await this.#cosigned(tenant, 1))[0];
  }

  /** The kept checkpoints of at least this size, newest first. The slot may be of another history than the store's. */
  async #cosigned(tenant: Tenant, sizeMin: number): Promise<Witnessed[]> {
    const { ledger } = tenant;
    const { checkpoints } = this.#roundsOf(tenant).progress;
    const found: Witnessed[] = [];
    for (const { cosignatures, ...head } of checkpoints) {
      if (head.size < sizeMin || head.size > ledger.size || !(await holdsHead(ledger, head))) continue;
      found.push(
        this.#witnessed(
          tenant,
          head,
          cosignatures.map(({ line }) => line),
        ),
      );
    }
    return found.filter(({ lines }) => lines.length > 0);
  }

  #witnessed(tenant: Tenant, head: Head, kept: readonly string[]): Witnessed {
    const { declared, progress } = this.#roundsOf(tenant);
    const note = `${checkpointText({ origin: tenant.ledger.origin, ...head })}\n${kept.join("")}`;
    const lines: string[] = [];
    const witnesses: WitnessReport = { cosigned: [], missing: [] };
    for (const witness of declared) {
      const { name, key } = witness;
      const line = cosignatureIn(note, noteKeyOf(witness))?.line;
      if (line === undefined) {
        witnesses.missing.push({
          name,
          why: progressWith(progress, key).problem?.why ?? "it has not answered in time",
        });
      } else {
        lines.push(line);
        witnesses.cosigned.push(name);
      }
    }
    return { head, lines, witnesses };
  }
}
