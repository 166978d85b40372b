import type { Logger } from "pino";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import { recordDisagreement } from "../../commands/witnesses.js";
import { tenantStackName } from "../../events/names.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { Slot } from "../../ledger/slot.js";
import type { Egress } from "../../runtime/egress.js";
import type { Tenant } from "../../runtime/tenant.js";
import type { DeclaredWitness } from "../../stacks/access/witnesses.js";
import { disagreementInWords } from "../story/proof.js";
import {
  isDue,
  type Occasion,
  type Progress,
  progressOf,
  progressSchema,
  progressSlot,
  progressWith,
  roundMayStart,
  sameHead,
  type WitnessProgress,
  withCheckpoint,
} from "./progress.js";
import { Offer, type Submitted, submit, trustedAfter } from "./submission.js";
import { WitnessLink } from "./witness-link.js";

export interface RoundOptions {
  readonly egress: Egress;
  readonly stopping: AbortSignal;
  readonly log: Logger;
}

/**
 * Sends one tenant's heads to its witnesses. In a round, one node offers one head to every witness that is due, and
 * waits for none: a slow one misses some rounds, but always cosigns a head that the others got too.
 */
export class Rounds {
  readonly #ledger: Ledger;
  readonly #slot: Slot<Progress>;
  readonly #options: RoundOptions;
  readonly #startedAt = Date.now();
  /** By key. One request to each at a time is what bounds memory. */
  readonly #asking = new Set<string>();
  readonly #links = new WeakMap<DeclaredWitness, { byOperator: boolean; link: WitnessLink }>();
  #seen: Progress | undefined;

  constructor({ ledger, slots }: Tenant, options: RoundOptions) {
    this.#ledger = ledger;
    this.#slot = slots.slot(progressSlot, progressSchema);
    this.#options = options;
  }

  get declared(): readonly DeclaredWitness[] {
    return catalogueOf(this.#ledger.state).access.witnesses;
  }

  /** As this node last saw it. */
  get progress(): Progress {
    return progressOf(this.#ledger.origin, this.#seen);
  }

  /** Whether every witness has cosigned the head, so that nothing needs doing until the ledger grows. */
  get settled(): boolean {
    const isCurrent = ({ key }: DeclaredWitness): boolean => {
      const { failures, cosigned, triedAt } = progressWith(this.progress, key);
      return failures === 0 && triedAt >= this.#startedAt && sameHead(cosigned, this.#ledger.head);
    };
    return this.#asking.size === 0 && this.declared.every(isCurrent);
  }

  async refresh(): Promise<Progress> {
    this.#seen = (await this.#slot.read()).value;
    return this.progress;
  }

  /** The witnesses that a round would ask now, as far as this node knows. */
  due(hurried = false): DeclaredWitness[] {
    const { declared } = this;
    if (declared.length === 0 || this.#options.stopping.aborted) return [];
    const { progress } = this;
    const occasion: Occasion = { head: this.#ledger.head, now: Date.now(), startedAt: this.#startedAt, hurried };
    if (!roundMayStart(progress, occasion)) return [];
    return declared.filter(({ key }) => !this.#asking.has(key) && isDue(progressWith(progress, key), occasion));
  }

  /** Starts a round, unless none is due or another node gets there first. */
  async start(hurried = false): Promise<void> {
    const seen = await this.#slot.read();
    // In this order, the head is at least any that the slot speaks of.
    await this.#ledger.sync();
    this.#seen = seen.value;
    const due = this.due(hurried);
    if (due.length === 0) return;

    const [offer, now, { progress }] = [new Offer(this.#ledger), Date.now(), this];
    const witnesses = this.declared.map((witness) => ({
      ...progressWith(progress, witness.key),
      ...(due.includes(witness) && { busy: true, triedAt: now }),
    }));
    const written = await this.#slot.write(seen, { ...progress, roundAt: now, witnesses });
    if (written === undefined) return;
    this.#seen = written.value;
    for (const witness of due) void this.#ask(witness, offer, progressWith(progress, witness.key));
  }

  async #ask(witness: DeclaredWitness, offer: Offer, before: WitnessProgress): Promise<void> {
    const { stopping, log } = this.#options;
    const about = { tenant: this.#ledger.tenant, witness: witness.name };
    this.#asking.add(witness.key);
    try {
      const [link, askedAt] = [this.#linkTo(witness), Date.now()];
      const result = await submit(link, offer, before);
      if (stopping.aborted) return;
      const problem = await this.#problemIn(result, witness, offer);
      if (problem !== undefined && before.problem?.why !== problem.why) {
        log.warn({ ...about, why: problem.why }, "a witness did not cosign, and will be asked again");
      }
      const after = {
        askedAt,
        holds: result.holds,
        trusts: result.trusts,
        problem,
        failures: problem === undefined ? 0 : before.failures + 1,
      };
      // What a witness that disagrees once cosigned is not this history.
      const disowned = result.kind === "fork" || result.kind === "rollback";
      if (result.kind !== "cosigned")
        return await this.#keep(witness, offer, disowned ? { ...after, cosigned: undefined } : after);

      offer.cosignatures.set(witness.name, result.cosignature.line);
      await this.#keep(witness, offer, { ...after, cosigned: { ...offer.head, seconds: result.cosignature.seconds } });
      const trusts = await trustedAfter(link, offer, result);
      if (trusts !== result.trusts) await this.#keep(witness, offer, { trusts });
    } catch (error) {
      if (!stopping.aborted) log.warn({ ...about, err: error }, "a witness's answer could not be kept");
    } finally {
      this.#asking.delete(witness.key);
    }
  }

  /** A fork or a rollback is recorded in the ledger, so that it outlasts this node and the slot. */
  async #problemIn(result: Submitted, { name }: DeclaredWitness, offer: Offer): Promise<WitnessProgress["problem"]> {
    if (result.kind === "cosigned" || result.kind === "overtaken") return undefined;
    if ("why" in result) return { why: result.why, lasting: result.kind === "refused" };
    const data = {
      witness: name,
      origin: offer.origin,
      kind: result.kind,
      size: offer.head.size,
      witness_size: result.holds,
    };
    const ledger = this.#ledger;
    if (await ledger.submit(ledger.ownCaller(), recordDisagreement(data))) {
      this.#options.log.error({ tenant: ledger.tenant, ...data }, "a witness reports a fork or a rollback");
    }
    return { why: disagreementInWords(data), lasting: true };
  }

  async #keep({ key }: DeclaredWitness, offer: Offer, change: Partial<WitnessProgress>): Promise<void> {
    const { value } = await this.#slot.update((seen) => {
      const progress = progressOf(offer.origin, seen.value);
      const row = { ...progressWith(progress, key), ...change, busy: false, triedAt: Date.now() };
      const witnesses = [...progress.witnesses.filter((each) => each.key !== key), row];
      if (change.cosigned === undefined) return { ...progress, witnesses };
      const cosignatures = [...offer.cosignatures].map(([name, line]) => ({ name, line }));
      const names = this.declared.map(({ name }) => name);
      return {
        ...progress,
        witnesses,
        checkpoints: withCheckpoint(progress.checkpoints, { ...offer.head, cosignatures }, names),
      };
    });
    this.#seen = value;
  }

  #linkTo(witness: DeclaredWitness): WitnessLink {
    const { egress, stopping } = this.#options;
    const byOperator = catalogueOf(this.#ledger.state).stack(tenantStackName)?.byOperator ?? false;
    const kept = this.#links.get(witness);
    if (kept?.byOperator === byOperator) return kept.link;
    const link = new WitnessLink(witness, byOperator ? egress : undefined, stopping);
    this.#links.set(witness, { byOperator, link });
    return link;
  }
}
