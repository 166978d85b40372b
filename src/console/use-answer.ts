import { useEffect, useState } from "preact/hooks";
import { type ConsoleOp, call, type OpParams, type OpResult } from "./api.js";

export interface Answer<Data> {
  /** While `busy`, it is the answer to the question before. */
  readonly data?: Data | undefined;
  readonly error?: Error | undefined;
  readonly busy: boolean;
  retry(): void;
}

/** Runs `load` whenever `question` changes. It may `show` any number of answers, until its signal aborts. */
export function useLoaded<Data>(
  question: unknown,
  load: (signal: AbortSignal, show: (data: Data) => void) => Promise<void>,
): Answer<Data> {
  const [attempt, setAttempt] = useState(0);
  const key = JSON.stringify([question, attempt]);
  const [latest, setLatest] = useState<{ key?: string; data?: Data; error?: Error }>({});
  useEffect(() => {
    const asked = new AbortController();
    const settle = (outcome: typeof latest): void => void (asked.signal.aborted || setLatest({ key, ...outcome }));
    load(asked.signal, (data) => settle({ data })).catch((error: Error) => settle({ error }));
    return () => asked.abort();
  }, [key]);
  const busy = latest.key !== key;
  return { data: latest.data, error: busy ? undefined : latest.error, busy, retry: () => setAttempt(attempt + 1) };
}

export function useAnswer<Name extends ConsoleOp>(op: Name, params: OpParams<Name>): Answer<OpResult<Name>> {
  return useLoaded([op, params], async (signal, show) => show(await call(op, params, signal)));
}
