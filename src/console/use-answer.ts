import { useEffect, useState } from "preact/hooks";
import { type ConsoleOp, call, type OpParams, type OpResult, Outage, SignedOut } from "./api.js";
import { delay, nextChange } from "./changes.js";
import { askedAgain } from "./route.js";

export interface Answer<Data> {
  /** While `busy`, it is the answer to the question before. */
  readonly data?: Data | undefined;
  /** With `data`, the chassis is away, and that is the last answer that it gave. */
  readonly error?: Error | undefined;
  readonly busy: boolean;
  retry(): void;
}

/** The ledger records each of these questions, so they are asked again only when the reader wants it. */
const recordedOps: readonly ConsoleOp[] = [
  "audit/explain",
  "audit/exposure",
  "audit/findings",
  "audit/holdings",
  "audit/people",
  "audit/timeline",
];
/** A follower rests this many times as long as its answer took, so that a slow question cannot hog the chassis. */
const restFactor = 5;

/** Runs `load` when `question` changes, when the reader asks again and, with `follow`, whenever that resolves. */
export function useLoaded<Data>(
  question: unknown,
  load: (signal: AbortSignal) => Promise<Data>,
  follow?: () => Promise<void>,
): Answer<Data> {
  const [attempt, setAttempt] = useState(0);
  const retry = (): void => setAttempt((count) => count + 1);
  const key = JSON.stringify([question, attempt]);
  const [latest, setLatest] = useState<{ key?: string; data?: Data | undefined; error?: Error }>({});
  const busy = latest.key !== key;

  async function ask(signal: AbortSignal): Promise<void> {
    do {
      const [changed, began] = [follow?.(), performance.now()];
      let rest = 0;
      try {
        const data = await load(signal);
        if (!signal.aborted) setLatest({ key, data });
        rest = restFactor * (performance.now() - began);
      } catch (error) {
        if (signal.aborted || error instanceof SignedOut) return;
        const keeps = follow !== undefined && error instanceof Outage;
        setLatest((last) => ({ key, error: error as Error, data: keeps && last.key === key ? last.data : undefined }));
      }
      await Promise.all([changed, delay(rest)]);
    } while (follow && !signal.aborted);
  }

  useEffect(() => {
    const asked = new AbortController();
    askedAgain.addEventListener("asked", retry, asked);
    // An answer that stops following holds still.
    if (busy || follow) void ask(asked.signal);
    return () => asked.abort();
  }, [key, follow]);
  return { data: latest.data, error: busy ? undefined : latest.error, busy, retry };
}

export function useAnswer<Name extends ConsoleOp>(op: Name, params: OpParams<Name>): Answer<OpResult<Name>> {
  return useLoaded(
    [op, params],
    (signal) => call(op, params, signal),
    recordedOps.includes(op) ? undefined : nextChange,
  );
}
