import type { Actor } from "../events/fields.js";
import type { NewEvent } from "../events/index.js";
import type { State } from "../projections/state.js";

export type RefusalCode =
  | "invalid_arg"
  | "unauthorized"
  | "forbidden"
  | "not_found"
  | "not_owner"
  | "not_live"
  | "user_disabled"
  | "too_many"
  | "no_sandbox"
  | "exceeds_standing"
  | "exceeds_parent"
  | "parent_not_live"
  | "depth"
  | "stale_generation"
  | "conflict"
  | "run_failed"
  | "no_tenant"
  | "no_stack"
  | "disabled"
  | "store"
  | "unavailable";

export interface Refusal {
  readonly code: RefusalCode;
  readonly message: string;
}

/** All that a decider knows besides state: deciders read no clock and no random source. */
export interface Context {
  readonly now: number;
  readonly actor: Actor;
  readonly newId: (prefix: string) => string;
}

export interface Accepted<Answer> {
  readonly events: readonly NewEvent[];
  /** Reads the answer from the state that the events lead to. */
  readonly answer: (state: State) => Answer;
  readonly refusal?: undefined;
}

/** A refusal may still have something to record, such as the attempt or an expiry. */
export interface Declined {
  readonly events: readonly NewEvent[];
  readonly refusal: Refusal;
}

export type Decision<Answer> = Accepted<Answer> | Declined;

/** A decider may be called again after a conflict, so it must have no effect of its own. */
export type Decider<Answer> = (state: State, context: Context) => Decision<Answer>;

export function accept<Answer>(events: readonly NewEvent[], answer: (state: State) => Answer): Accepted<Answer> {
  return { events, answer };
}

/** An answer that appends nothing. */
export function reply<Answer>(answer: Answer): Accepted<Answer> {
  return { events: [], answer: () => answer };
}

export function refuse(code: RefusalCode, message: string, events: readonly NewEvent[] = []): Declined {
  return { events, refusal: { code, message } };
}

export function isDeclined<Value extends object>(value: Value | Declined): value is Declined {
  return "refusal" in value && value.refusal !== undefined;
}

export function isoTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}
