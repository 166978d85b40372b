import type { Progress } from "../../audit/proof/scanner.js";
import { progress } from "../io/output.js";

const pollMs = 500;

/** Shows how far the chassis has come with `work`, by asking it, if a terminal is watching. */
export function withPolledProgress<Answer>(
  label: string,
  ask: (signal: AbortSignal) => Promise<Progress | undefined>,
  work: Promise<Answer>,
): Promise<Answer> {
  if (!process.stderr.isTTY) return work;
  const meter = progress(label);
  const over = new AbortController();
  const show = (found: Progress | undefined): void => found && meter.update(found.done, found.total);
  // Whatever fails here fails the work too, which says why.
  const poll = setInterval(() => ask(over.signal).then(show, () => undefined), pollMs);
  return work.finally(() => {
    clearInterval(poll);
    over.abort();
    meter.end();
  });
}
