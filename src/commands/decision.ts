import type { Actor } from "../events/fields.js";
import type { DenialCause } from "../events/identity/credentials.js";
import type { EventData, NewEvent } from "../events/index.js";
import type { State } from "../projections/state.js";
import type { Semantics } from "./semantics.js";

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
  | "approval_required"
  | "run_failed"
  | "rate_limited"
  | "no_tenant"
  | "no_stack"
  | "disabled"
  | "store"
  | "unavailable";

export interface Refusal {
  readonly code: RefusalCode;
  readonly message: string;
  /** Given when it is the caller's authority that falls short. */
  readonly cause?: DenialCause;
  /** With `approval_required`: the approval to wait for. */
  readonly approval?: string;
  /** The approval on which a vote was refused, for the record alone. */
  readonly ballot?: string;
}

type Uncounted<Type extends "RefusalsRepeated" | "OpRefusalsRepeated"> = {
  readonly type: Type;
  readonly data: Omit<EventData<Type>, "first_rid" | "count">;
};

/** A refusal as its window remembers it: what makes another one the same, and the event that will count those. */
export type RefusalMemo = { readonly key: string } & (Uncounted<"RefusalsRepeated"> | Uncounted<"OpRefusalsRepeated">);

/** A refusal whose window is open. `rid` is the request that recorded it. */
export interface RecentRefusal {
  readonly memo: RefusalMemo;
  readonly rid: string;
}

/** All that a decider knows besides state: deciders read no clock and no random source. */
export interface Context {
  readonly now: number;
  readonly actor: Actor;
  readonly rid: string;
  readonly newId: (prefix: string) => string;
  readonly semantics: Semantics;
  readonly recentRefusal: (key: string) => RecentRefusal | undefined;
}

interface Decided {
  readonly events: readonly NewEvent[];
  /** The events record a refusal, and its repeats are only to be counted for a while. */
  readonly remember?: RefusalMemo;
  /** This is such a repeat. */
  readonly repeats?: RecentRefusal;
}

export interface Accepted<Answer> extends Decided {
  /** Reads the answer from the state that the events lead to. */
  readonly answer: (state: State) => Answer;
  readonly refusal?: undefined;
}

/** A refusal may still have something to record, such as the attempt or an expiry. */
export interface Declined extends Decided {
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

/** A command that appends these events, whatever the state. */
export function appending(...events: NewEvent[]): Decider<void> {
  return () => accept(events, () => undefined);
}

/** Both commands or neither, with the first's answer. Each is decided on the same state, so they must not overlap. */
export function together<Answer>(first: Decider<Answer>, second: Decider<unknown>): Decider<Answer> {
  return (state, context) => {
    const [one, other] = [first(state, context), second(state, context)];
    if (one.refusal !== undefined) return one;
    return other.refusal === undefined ? { ...one, events: [...one.events, ...other.events] } : other;
  };
}

/** Records the attempt that was declined, unless one like it was recorded a moment ago. */
export function recordOnce(declined: Declined, attempt: NewEvent, memo: RefusalMemo, context: Context): Declined {
  const repeats = context.recentRefusal(memo.key);
  return repeats ? { ...declined, repeats } : { ...declined, events: [...declined.events, attempt], remember: memo };
}

export function isDeclined<Value extends object>(value: Value | Declined): value is Declined {
  return "refusal" in value && value.refusal !== undefined;
}

export function isoTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}
