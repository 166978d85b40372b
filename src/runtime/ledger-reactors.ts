import type { Ledger } from "../ledger/ledger.js";
import type { Reactor } from "./reactors.js";

/** Writes the counts of the refusal windows that have closed by `now`. */
export async function countRepeats(ledger: Ledger, now: number): Promise<void> {
  const counts = ledger.refusals.close(now).map(({ actor, event }) => {
    const node = ledger.ownCaller();
    // A refused credential is found by the actor. Work is found by its grant.
    return ledger.record(event.type === "OpRefusalsRepeated" ? { ...node, actor } : node, event);
  });
  await Promise.all(counts);
}

/** What every ledger needs done, whatever features use it. */
export const ledgerReactors: readonly Reactor[] = [
  {
    name: "heads",
    scope: "node",
    // A node that cannot remember heads would not notice a store that is rolled back.
    vital: true,
    backlog: ({ ledger }) => ledger.unremembered,
    work: ({ ledger }) => ledger.rememberHead(),
  },
  {
    name: "state_file",
    scope: "node",
    backlog: ({ ledger }) => ledger.unflushed,
    work: async ({ ledger }) => ledger.flushState(),
  },
  {
    name: "refusal_counts",
    scope: "node",
    backlog: ({ ledger }, now) => Number(ledger.refusals.closingIsDue(now)),
    work: ({ ledger, clock }) => countRepeats(ledger, clock()),
  },
];
