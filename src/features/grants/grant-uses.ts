import { accept, type Decider } from "../../commands/decision.js";
import { type Called, callCapability } from "../../commands/grants/capability-call.js";
import { isGrantStack, type RuleRun } from "../../commands/grants/grant-rules.js";
import { type Opened, type Opening, openSandboxes } from "../../commands/grants/opening.js";
import type { Inputs, Question, Setback } from "../../commands/grants/request.js";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import type { SealedRef } from "../../events/fields.js";
import type { Presentation, RefusalReason } from "../../events/grants/requests.js";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import type { Caller } from "../../ledger/batch.js";
import { Refused } from "../../ledger/errors.js";
import type { Window } from "../../ledger/refusal-windows.js";
import { unreadable } from "../../ledger/sealed-values.js";
import type { State } from "../../projections/state.js";
import type { JsonObject } from "../../rules/index.js";
import type { Chassis } from "../../runtime/chassis.js";
import type { Tenant } from "../../runtime/tenant.js";
import { type GatheredRun, gatherEvidence } from "./evidence.js";

const ruleRunsPerRequestMax = 4;

export interface Presenter {
  readonly chassis: Chassis;
  readonly tenant: Tenant;
  readonly caller: Caller;
}

/** `reason` is for the chassis: work is told that it was refused, and never why. `rid` is where the trace says why. */
export interface Denied {
  readonly status: "denied";
  readonly reason: RefusalReason;
  readonly sandbox: string | undefined;
  readonly rid: string;
}

export interface Released {
  readonly status: "released";
  readonly env: ReadonlyMap<string, SecretBytes>;
}

/** Opens sandboxes. The values are in the answer only once the events that release them are durable. */
export async function open(presenter: Presenter, opening: Opening): Promise<Released | Denied> {
  const attempt = new Attempt(presenter, opening.presentation.grant);
  const outcome = await attempt.carryThrough(openSandboxes(opening, attempt));
  if (outcome.status === "denied") return outcome;
  const env = new Map(outcome.variables.map(({ variable, value }) => [variable, attempt.value(value)]));
  presenter.chassis.workspaces.opened(opening.presentation.token_id, env.values());
  return { status: "released", env };
}

/** Decides and charges a capability call. The caller then runs the stack that answers it. */
export function admitCall(
  presenter: Presenter,
  presentation: Presentation,
  name: string,
  input: JsonObject,
): Promise<Called | Denied> {
  const attempt = new Attempt(presenter, presentation.grant, input);
  return attempt.carryThrough(callCapability(presentation, name, attempt));
}

interface Asked extends GatheredRun {
  readonly signature: string;
  readonly times: number;
}

/** Takes one presentation through the writer, fetching values and running rules outside it whenever it asks. */
class Attempt implements Inputs {
  readonly #presenter: Presenter;
  readonly #grant: string;
  readonly #input: JsonObject | undefined;
  readonly #values = new Map<string, SecretBytes | undefined>();
  readonly #asked = new Map<string, Asked>();
  #now = 0;
  #opened: Window | undefined;
  #hit: Window | undefined;

  constructor(presenter: Presenter, grant: string, input?: JsonObject) {
    this.#presenter = presenter;
    this.#grant = grant;
    this.#input = input;
  }

  async carryThrough<Success extends Opened | Called>(decide: Decider<Success | Setback>): Promise<Success | Denied> {
    const { tenant, caller } = this.#presenter;
    try {
      for (;;) {
        const sealed = [...this.#asked.values()].flatMap((asked) => asked.sealed ?? []);
        const outcome = await tenant.ledger.submit(caller, this.#windowed(decide), sealed);
        if (outcome.status === "needs_values") await this.#fetch(outcome.values);
        else if (outcome.status === "needs_rules") await this.#ask(outcome.question);
        else if (outcome.status === "refused" || outcome.status === "repeated") return this.#denied(outcome.sandbox);
        else return outcome;
      }
    } catch (error) {
      // An outage is not remembered.
      this.#withdraw();
      throw error;
    }
  }

  catalogue(state: State): Question["catalogue"] {
    return catalogueOf(state);
  }

  remembers(key: string): boolean {
    this.#hit = this.#presenter.tenant.refusals.find(key, this.#now);
    return this.#hit !== undefined;
  }

  holds(ref: SealedRef): boolean {
    const value = this.#values.get(ref.id) ?? this.#presenter.tenant.values.cached(ref);
    if (value !== undefined) this.#values.set(ref.id, value);
    return value !== undefined;
  }

  ruleRun(question: Question): RuleRun | undefined {
    const asked = this.#asked.get(question.slot);
    if (asked === undefined) return undefined;
    return asked.run.failure !== undefined || asked.signature === this.#signature(question) ? asked.run : undefined;
  }

  value(ref: SealedRef): SecretBytes {
    const value = this.#values.get(ref.id);
    if (value === undefined) throw unreadable(ref);
    return value;
  }

  /** The window opens as the refusal is decided, so that repeats in the very same batch are counted and not recorded. */
  #windowed<Success extends Opened | Called>(decide: Decider<Success | Setback>): Decider<Success | Setback> {
    return (state, context) => {
      this.#withdraw();
      this.#now = context.now;
      const decision = decide(state, context);
      if (decision.refusal !== undefined) return decision;
      return accept(decision.events, (after) => {
        const outcome = decision.answer(after);
        const { tenant, caller } = this.#presenter;
        if (outcome.status === "refused") this.#opened = tenant.refusals.open(outcome.memo, caller.rid, context.now);
        return outcome;
      });
    };
  }

  #withdraw(): void {
    if (this.#opened !== undefined) this.#presenter.tenant.refusals.forget(this.#opened);
    this.#opened = undefined;
  }

  #denied(sandbox: string | undefined): Denied {
    const window = this.#opened ?? (this.#hit as Window);
    const { refusals } = this.#presenter.tenant;
    if (window === this.#opened) refusals.confirm(window);
    else refusals.countRepeat(window);
    return { status: "denied", reason: window.memo.about.reason, sandbox, rid: window.rid };
  }

  /** A value that is gone may just have been revoked, which the next decision shows. Twice means that it is lost. */
  async #fetch(refs: readonly SealedRef[]): Promise<void> {
    const lost = refs.find(({ id }) => this.#values.has(id));
    if (lost !== undefined) throw unreadable(lost);
    for (const ref of refs) this.#values.set(ref.id, await this.#presenter.tenant.values.find(ref));
  }

  async #ask(question: Question): Promise<void> {
    const { chassis, tenant, caller } = this.#presenter;
    const before = this.#asked.get(question.slot);
    const times = (before?.times ?? 0) + 1;
    if (times > ruleRunsPerRequestMax) {
      throw new Refused("unavailable", "what the _grant stack decides on kept changing; try again");
    }
    const signature = this.#signature(question);
    const earlier = before?.signature === signature ? before.run : undefined;
    const request = { grant: this.#grant, question, input: this.#input, earlier };
    const gathered = await gatherEvidence({ chassis, tenant, rid: caller.rid }, request);
    this.#asked.set(question.slot, { ...gathered, signature, times });
  }

  /** Leaves out what was spent, so that a hot grant neither starves nor repeats its rules' effects. */
  #signature({ catalogue, facts }: Question): string {
    const rules = catalogue.stacks.filter(({ name }) => isGrantStack(name)).map(({ name, version }) => [name, version]);
    return JSON.stringify([rules, { ...facts, budget: null }]);
  }
}
