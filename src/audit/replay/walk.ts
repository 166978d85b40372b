import type { Evidence } from "../../commands/grants/grant-rules.js";
import { recordedSemantics, type Semantics } from "../../commands/semantics.js";
import type { SealedRef } from "../../events/fields.js";
import type { LedgerEvent } from "../../events/index.js";
import { applyEvent, type State } from "../../projections/state.js";
import type { Replayer } from "./replayer.js";
import { isLeading, needsOutcome, ownedCount, replayerOf } from "./replayers.js";
import { ScratchState } from "./scratch-state.js";

const eventsPerStep = 4096;
/** Costly rules make a step long, and a walk can be stopped only where it yields. */
const yieldMsMax = 200;
/** Above the 128 requests and 128 charges of the largest opening. */
const heldEventsMax = 512;

/** A ledger's events from the first, and the sealed evidence that is within reach. */
export interface History {
  readonly pages: AsyncIterable<Iterable<LedgerEvent>>;
  evidence(ref: SealedRef): Promise<Evidence | undefined>;
}

/** One decision as the ledger has it. */
export interface RecordedDecision {
  readonly replayer: Replayer;
  readonly events: readonly LedgerEvent[];
  /** The last of `events`. */
  readonly outcome: LedgerEvent;
  readonly requests: readonly LedgerEvent<"RequestDecided">[];
  /** The rules of decision that it was made by. Undefined if this release does not have them. */
  readonly semantics: Semantics | undefined;
  /** By sealed id. Evidence that is out of reach is there as undefined. */
  readonly evidence: ReadonlyMap<string, Evidence | undefined>;
}

export interface Visitor {
  /** `state` is as it stood just before the decision. */
  decision(recorded: RecordedDecision, state: State): void;
  expired(event: LedgerEvent<"SealedValuesExpired">): void;
  /** An event that no honest node could have written there. */
  stray(event: LedgerEvent, problem: string): void;
}

const noEvidence: RecordedDecision["evidence"] = new Map();

/** Folds a history into temporary tables, stopping before each decision. It yields the count of events so far. */
export async function* walk(history: History, visitor: Visitor): AsyncGenerator<number> {
  const scratch = new ScratchState();
  const { tables } = scratch;
  const held: LedgerEvent[] = [];
  let size = 0;
  let flushed = 0;
  let yieldedAt = performance.now();

  const fold = (event: LedgerEvent): void => {
    try {
      applyEvent(tables, event);
    } catch (error) {
      // A full disk says nothing about the history.
      if (error instanceof Error && "code" in error) throw error;
      visitor.stray(event, `${event.type} refers to something that the events before it do not hold`);
    }
  };
  const foldUnclaimed = (): void => {
    for (const event of held.splice(0)) {
      if (needsOutcome(event)) visitor.stray(event, `${event.type} has no opening or call behind it`);
      fold(event);
    }
  };

  try {
    for await (const page of history.pages) {
      for (const event of page) {
        size += 1;
        if (held.length > 0 && (held[0]?.rid !== event.rid || held.length >= heldEventsMax)) foldUnclaimed();
        const replayer = replayerOf(event);
        if (replayer !== undefined) {
          const events = [...held.splice(held.length - ownedCount(event, held)), event];
          foldUnclaimed();
          const requests = events.filter((each) => each.type === "RequestDecided");
          const sealed = requests.some(({ data }) => data.rules?.evidence !== undefined);
          const evidence = sealed ? await evidenceOf(history, requests) : noEvidence;
          visitor.decision(
            { replayer, events, outcome: event, requests, semantics: recordedSemantics(events), evidence },
            tables,
          );
          events.forEach(fold);
          if (performance.now() - yieldedAt < yieldMsMax) continue;
          yield size;
          yieldedAt = performance.now();
        } else if (isLeading(event)) {
          held.push(event);
        } else {
          foldUnclaimed();
          fold(event);
          if (event.type === "SealedValuesExpired") visitor.expired(event);
        }
      }
      if (size < flushed + eventsPerStep) continue;
      scratch.flush();
      flushed = size;
      yield size;
    }
    foldUnclaimed();
    yield size;
  } finally {
    scratch.close();
  }
}

async function evidenceOf(
  history: History,
  requests: RecordedDecision["requests"],
): Promise<RecordedDecision["evidence"]> {
  const refs = requests.flatMap(({ data }) => data.rules?.evidence ?? []);
  return new Map(await Promise.all(refs.map(async (ref) => [ref.id, await history.evidence(ref)] as const)));
}
