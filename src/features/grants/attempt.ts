import assert from "node:assert";
import { isGrantStack, type PolicyQuery, type RuleRun } from "../../commands/grants/grant-rules.js";
import { type Denied, type GrantUse, useGrant } from "../../commands/grants/grant-use.js";
import type { Opened } from "../../commands/grants/opening.js";
import type { Inputs, Shown } from "../../commands/grants/request.js";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import type { SealedRef } from "../../events/fields.js";
import type { Presentation } from "../../events/grants/requests.js";
import type { Sealed } from "../../keys/sealing.js";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import type { Caller } from "../../ledger/batch.js";
import { Refused } from "../../ledger/errors.js";
import { unreadable } from "../../ledger/sealed-values.js";
import type { JsonObject } from "../../rules/index.js";
import type { Requester } from "../../runtime/op.js";
import { prepareShown, type Showing } from "../approvals/shown.js";
import type { Issuing, Wanting } from "../leases/issuing.js";
import type { EvidenceGatherer, GatheredRun } from "./evidence.js";

const ruleRunsPerRequestMax = 4;
const leaseRoundsMax = 6;

interface Asked extends GatheredRun {
  readonly signature: string;
  readonly times: number;
}

/** Takes one use of a grant through the writer, fetching values and running rules outside it whenever it asks. */
export class Attempt implements Inputs {
  readonly catalogue = catalogueOf;
  shown: Shown | undefined;
  #sealedToShow: Sealed[] = [];
  readonly #requester: Requester;
  readonly #gatherer: EvidenceGatherer;
  readonly #input: JsonObject | undefined;
  readonly #values = new Map<string, SecretBytes | undefined>();
  readonly #asked = new Map<string, Asked>();
  #leasing: { readonly issuing: Issuing; readonly made: string[]; rounds: number } | undefined;

  constructor(requester: Requester, gatherer: EvidenceGatherer, input?: JsonObject) {
    this.#requester = requester;
    this.#gatherer = gatherer;
    this.#input = input;
  }

  /** As `carryThrough`, for an opening, which may need leases. Those that it then does not hand over are given up. */
  async open(use: GrantUse<Opened>, issuing: Issuing, showing: Showing): Promise<Opened | Denied> {
    const made: string[] = [];
    this.#leasing = { issuing, made, rounds: 0 };
    const { tenant } = this.#requester;
    try {
      return await tenant.ledger.awakeFor(() => this.carryThrough(use, showing));
    } finally {
      if (made.length > 0) await issuing.giveUp(tenant, this.#requester.caller, made);
    }
  }

  async carryThrough<Granted extends { readonly status: "opened" | "called" | "used" }>(
    use: GrantUse<Granted>,
    showing: Showing,
  ): Promise<Granted | Denied> {
    const {
      tenant,
      caller: { actor, rid },
    } = this.#requester;
    const caller: Caller = { actor, rid, purpose: { verb: "use" } };
    const decide = useGrant(use, this);
    for (;;) {
      const sealed = [...this.#asked.values()].flatMap((asked) => asked.sealed ?? []);
      const outcome = await tenant.ledger.submit(caller, decide, [...sealed, ...this.#sealedToShow]);
      if (outcome.status === "needs_values") await this.#fetch(outcome.values);
      else if (outcome.status === "needs_leases")
        await this.#lease({ tenant, caller, grant: use.presentation.grant, opening: decide }, outcome.sources);
      else if (outcome.status === "needs_rules") await this.#ask(use.presentation, outcome.query);
      else if (outcome.status === "needs_shown")
        ({ shown: this.shown, sealed: this.#sealedToShow } = await prepareShown(tenant, showing));
      else return outcome;
    }
  }

  holds(ref: SealedRef): boolean {
    const value = this.#values.get(ref.id) ?? this.#requester.tenant.values.cached(ref);
    if (value !== undefined) this.#values.set(ref.id, value);
    return value !== undefined;
  }

  ruleRun(query: PolicyQuery): RuleRun | undefined {
    const asked = this.#asked.get(query.slot);
    if (asked === undefined) return undefined;
    return asked.run.failure !== undefined || asked.signature === signatureOf(query) ? asked.run : undefined;
  }

  value(ref: SealedRef): SecretBytes {
    const value = this.#values.get(ref.id);
    if (value === undefined) throw unreadable(ref);
    return value;
  }

  /** A value that is gone may just have been revoked, which the next decision shows. Twice means that it is lost. */
  async #fetch(refs: readonly SealedRef[]): Promise<void> {
    const lost = refs.find(({ id }) => this.#values.has(id));
    if (lost !== undefined) throw unreadable(lost);
    for (const ref of refs) this.#values.set(ref.id, await this.#requester.tenant.values.find(ref));
  }

  async #lease(wanting: Omit<Wanting, "made">, sources: readonly string[]): Promise<void> {
    const leasing = this.#leasing;
    assert(leasing, "only an opening needs leases");
    if (++leasing.rounds > leaseRoundsMax) throw new Refused("unavailable", "its leases kept changing; try again");
    await leasing.issuing.obtain({ ...wanting, made: leasing.made }, sources);
  }

  async #ask(presentation: Presentation, query: PolicyQuery): Promise<void> {
    const before = this.#asked.get(query.slot);
    const times = (before?.times ?? 0) + 1;
    if (times > ruleRunsPerRequestMax) {
      throw new Refused("unavailable", "what the _grant stack decides on kept changing; try again");
    }
    const signature = signatureOf(query);
    const earlier = before?.signature === signature ? before.run : undefined;
    const gathered = await this.#gatherer.gather(this.#requester, { presentation, query, input: this.#input, earlier });
    this.#asked.set(query.slot, { ...gathered, signature, times });
  }
}

/** Leaves out what was spent. So when many requests share a grant, each still finishes, and no op is called twice. */
function signatureOf({ catalogue, facts }: PolicyQuery): string {
  const rules = catalogue.stacks.filter(({ name }) => isGrantStack(name)).map(({ name, version }) => [name, version]);
  return JSON.stringify([rules, { ...facts, budget: null }]);
}
